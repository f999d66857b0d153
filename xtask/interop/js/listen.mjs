// Serves MCP on loopback, with a session for each client or with none. Both SDK versions use it.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

/** Calls `handle(request, response, body)` for each request. */
export function listen(port, handle) {
  createServer(async (request, response) => {
    await handle(request, response, request.method === "POST" ? await json(request) : undefined);
  }).listen(Number(port), "127.0.0.1");
}

export function stateful(Transport, newServer) {
  const sessions = new Map();
  return async (request, response, body) => {
    let transport = sessions.get(request.headers["mcp-session-id"]);
    if (!transport) {
      transport = new Transport({
        sessionIdGenerator: randomUUID,
        onsessioninitialized: (id) => sessions.set(id, transport),
      });
      await newServer().connect(transport);
    }
    await transport.handleRequest(request, response, body);
  };
}

export function stateless(Transport, newServer) {
  return async (request, response, body) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const transport = new Transport({ sessionIdGenerator: undefined });
    await newServer().connect(transport);
    await transport.handleRequest(request, response, body);
  };
}
