// Runs server-everything on loopback: `stdio`, `streamableHttp PORT` or `sse PORT`.
// It has no setting for its address, and would listen on all of them.
import { Server } from "node:net";

process.env.PORT = process.argv[3];
const listen = Server.prototype.listen;
Server.prototype.listen = function (port, onListening) {
  return listen.call(this, Number(port), "127.0.0.1", onListening);
};
await import("@modelcontextprotocol/server-everything/dist/index.js");
