// Records what passes between a client and a server. A transcript is a list of `{sender, text}`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer, request as send } from "node:http";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text as readAll } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

/** `client` is given the words of a command that starts the server. */
export async function stdio(server, client) {
  const folder = mkdtempSync(join(tmpdir(), "mcp-transcript-"));
  const file = join(folder, "lines");
  try {
    await client([process.execPath, join(import.meta.dirname, "tap.mjs"), file, ...server, "stdio"]);
    return readFileSync(file, "utf8").trimEnd().split("\n").map((line) => JSON.parse(line));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** `client` is given the server's URL, as a list of one word. */
export async function http([command, ...args], client) {
  const transcript = [];
  const note = (sender, text) => text.trim() && transcript.push({ sender, text });
  const port = await freePort();
  const proxy = await listening(async (request, response) => {
    const body = await readAll(request);
    note("Client", body);
    const { method, url: path, headers } = request;
    const onward = send({ host: "127.0.0.1", port, method, path, headers }, (reply) => {
      response.writeHead(reply.statusCode, reply.headers).flushHeaders();
      const isStream = reply.headers["content-type"]?.startsWith("text/event-stream");
      const isJson = reply.headers["content-type"]?.startsWith("application/json");
      // Either side may hang up on a stream, which is how a modern request is cancelled.
      createInterface({ input: reply })
        .on("line", (line) => (isStream ? line.startsWith("data:") && note("Server", line.slice(5)) : isJson && note("Server", line)))
        .on("error", () => response.destroy());
      reply.pipe(response);
    });
    onward.on("error", () => response.destroy()).end(body);
    response.on("close", () => response.writableEnded || onward.destroy());
  });
  const server = spawn(command, [...args, "stateful", port], { stdio: "inherit" });
  try {
    await ready(port);
    await client([`http://127.0.0.1:${proxy.address().port}/mcp`]);
    return transcript;
  } finally {
    server.kill("SIGKILL");
    proxy.close().closeAllConnections();
  }
}

async function listening(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  return server;
}

async function freePort() {
  const server = await listening();
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

async function ready(port) {
  for (let tries = 1; ; tries++) {
    const socket = connect(port, "127.0.0.1");
    try {
      await once(socket, "connect");
      return socket.destroy();
    } catch (error) {
      if (tries === 500) throw error;
      await sleep(20);
    }
  }
}
