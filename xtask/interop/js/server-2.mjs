// The interop server on version 2 of the TypeScript SDK: `stdio`, `stateful PORT` or `stateless PORT`.
import { NodeStreamableHTTPServerTransport, toNodeHandler, toWebRequest } from "@modelcontextprotocol/node";
import * as mcp from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";
import { listen, stateful } from "./listen.mjs";

const say = (text) => ({ content: [{ type: "text", text }] });
const Person = z.object({ name: z.string() });

function newServer() {
  const server = new mcp.McpServer({ name: "typescript-2", version: "1.0.0" });
  server.registerTool("echo", { inputSchema: z.object({ text: z.string() }) }, ({ text }) => say(text));
  server.registerTool("count", {}, async ({ mcpReq }) => {
    for (const progress of [1, 2, 3]) {
      const params = { progressToken: mcpReq._meta.progressToken, progress, total: 3 };
      await mcpReq.notify({ method: "notifications/progress", params });
    }
    return say("counted");
  });
  server.registerTool("welcome", {}, ({ mcpReq }) => {
    const person = mcp.acceptedContent(mcpReq.inputResponses, "who", Person);
    if (person) return say(`Welcome, ${person.name}`);
    const who = mcp.inputRequired.elicit({ message: "Who are you?", requestedSchema: Person });
    return mcp.inputRequired({ inputRequests: { who } });
  });
  server.registerResource("note", new mcp.ResourceTemplate("note://notes/{id}", {}), {}, (uri, { id }) => ({
    contents: [{ uri: uri.href, text: `Note ${id}` }],
  }));
  server.registerPrompt("greet", { argsSchema: Person }, ({ name }) => ({
    messages: [{ role: "user", content: { type: "text", text: `Greet ${name}` } }],
  }));
  return server;
}

const [mode, port] = process.argv.slice(2);
if (mode === "stdio") {
  serveStdio(newServer);
} else {
  // The SDK's handler keeps no sessions, so legacy clients that should get one go around it.
  const handler = toNodeHandler(mcp.createMcpHandler(newServer));
  const sessions = stateful(NodeStreamableHTTPServerTransport, newServer);
  listen(port, async (request, response, body) => {
    const inSession = mode === "stateful" && (await mcp.isLegacyRequest(await toWebRequest(request, body), body));
    await (inSession ? sessions : handler)(request, response, body);
  });
}
