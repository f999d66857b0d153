// The interop client on version 1 of the TypeScript SDK.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema, ProgressNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import * as steps from "./steps.mjs";

const client = new Client(steps.identity, { capabilities: steps.capabilities });
client.setRequestHandler(ElicitRequestSchema, steps.answer);
client.setNotificationHandler(ProgressNotificationSchema, steps.onProgress);

// This version tells only its transport what was negotiated, and only the HTTP one listens.
const transport = steps.transport(StreamableHTTPClientTransport, StdioClientTransport);
transport.setProtocolVersion ??= (revision) => (transport.protocolVersion = revision);
await client.connect(transport);
await steps.run(client, transport.protocolVersion);
