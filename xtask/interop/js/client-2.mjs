// The interop client on version 2 of the TypeScript SDK.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import * as steps from "./steps.mjs";

const versionNegotiation = { mode: steps.pinned ? "legacy" : "auto" };
const client = new Client(steps.identity, { capabilities: steps.capabilities, versionNegotiation });
client.setRequestHandler("elicitation/create", steps.answer);
client.setNotificationHandler("notifications/progress", steps.onProgress);
await client.connect(steps.transport(StreamableHTTPClientTransport, StdioClientTransport));
await steps.run(client, client.getNegotiatedProtocolVersion());
