// Sends what our own client never would, to draw the server's errors and its rarer replies.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { MODERN } from "./definitions.mjs";

const clientInfo = { name: "raw", version: "1.0.0" };

function messages(revision, onStdio) {
  let id = 0;
  const meta = (protocolVersion) => ({
    "io.modelcontextprotocol/protocolVersion": protocolVersion,
    "io.modelcontextprotocol/clientCapabilities": {},
  });
  const request = (method, params) => {
    return { jsonrpc: "2.0", id: ++id, method, params: { ...(revision === MODERN && { _meta: meta(MODERN) }), ...params } };
  };
  const opening =
    revision === MODERN
      ? [request("server/discover"), request("tools/list", { _meta: meta("2099-01-01") })]
      : [
          request("initialize", { protocolVersion: revision, capabilities: {}, clientInfo }),
          { jsonrpc: "2.0", method: "notifications/initialized" },
          request("ping"),
        ];
  // Only on stdio can we make the server end a listen, by closing its input.
  const listen = request("subscriptions/listen", { notifications: { toolsListChanged: true } });
  return [
    ...opening,
    request("no/such/method"),
    request("tools/call", { name: 7 }),
    request("tools/call", { name: "ask_form" }),
    request("tools/list", { cursor: "no such cursor" }),
    { jsonrpc: "2.0", id: ++id, method: 7 },
    [request("tools/list"), request("prompts/list")],
    '{"jsonrpc":',
    ...(revision === MODERN && onStdio ? [listen] : []),
  ];
}

const encode = (message) => (typeof message === "string" ? message : JSON.stringify(message));

export async function rawClient(revision, [server, ...args]) {
  if (!server.startsWith("http://")) {
    const child = spawn(server, args, { stdio: ["pipe", "ignore", "inherit"], timeout: 30_000 });
    child.stdin.end(messages(revision, true).map((message) => `${encode(message)}\n`).join(""));
    return once(child, "exit");
  }
  let session;
  const post = async (message, method) => {
    const headers = {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": message.params?._meta?.["io.modelcontextprotocol/protocolVersion"] ?? revision,
      ...(session && { "mcp-session-id": session }),
      ...(revision === MODERN && method && { "mcp-method": method }),
      ...(revision === MODERN && message.params?.name && { "mcp-name": message.params.name }),
    };
    const reply = await fetch(server, { method: "POST", headers, body: encode(message), signal: AbortSignal.timeout(30_000) });
    session ??= reply.headers.get("mcp-session-id");
    await reply.text();
  };
  const all = messages(revision, false);
  for (const message of all) await post(message, message.method);
  if (revision === MODERN) await post(all[0], "tools/list");
}
