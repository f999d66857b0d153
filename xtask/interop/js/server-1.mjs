// The interop server on version 1 of the TypeScript SDK: `stdio`, `stateful PORT` or `stateless PORT`.
import { McpServer, ResourceTemplate } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";
import { listen, stateful, stateless } from "./listen.mjs";

const say = (text) => ({ content: [{ type: "text", text }] });

function newServer() {
  const server = new McpServer({ name: "typescript-1", version: "1.0.0" });
  server.registerTool("echo", { inputSchema: { text: z.string() } }, ({ text }) => say(text));
  server.registerTool("count", {}, async ({ _meta, sendNotification }) => {
    for (const progress of [1, 2, 3]) {
      const params = { progressToken: _meta.progressToken, progress, total: 3 };
      await sendNotification({ method: "notifications/progress", params });
    }
    return say("counted");
  });
  server.registerTool("welcome", {}, async ({ requestId }) => {
    const requestedSchema = { type: "object", properties: { name: { type: "string" } }, required: ["name"] };
    const question = { message: "Who are you?", requestedSchema };
    const answer = await server.server.elicitInput(question, { relatedRequestId: requestId });
    return say(`Welcome, ${answer.content.name}`);
  });
  server.registerResource("note", new ResourceTemplate("note://notes/{id}", {}), {}, (uri, { id }) => ({
    contents: [{ uri: uri.href, text: `Note ${id}` }],
  }));
  server.registerPrompt("greet", { argsSchema: { name: z.string() } }, ({ name }) => ({
    messages: [{ role: "user", content: { type: "text", text: `Greet ${name}` } }],
  }));
  return server;
}

const [mode, port] = process.argv.slice(2);
if (mode === "stdio") await newServer().connect(new StdioServerTransport());
else listen(port, { stateful, stateless }[mode](StreamableHTTPServerTransport, newServer));
