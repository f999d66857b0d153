// Plays host to the Apps example with the official package: `apps.mjs SERVER`.
import assert from "node:assert/strict";
import { runInNewContext } from "node:vm";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import * as host from "@modelcontextprotocol/ext-apps/app-bridge";
import schema from "@modelcontextprotocol/ext-apps/schema.json" with { type: "json" };
import { EXTENSION_ID, RESOURCE_MIME_TYPE, RESOURCE_URI_META_KEY } from "@modelcontextprotocol/ext-apps/server";
import Ajv from "ajv/dist/2020.js";

const identity = { name: "interop-host", version: "1.0.0" };
const ajv = new Ajv({ strict: false });
setTimeout(() => assert.fail("the check did not end in 60 s"), 60_000).unref();

function conforms(type, value) {
  assert(ajv.validate(schema.$defs[type], value), `${JSON.stringify(value)} is no ${type}: ${ajv.errorsText()}`);
}

async function connect(mode, capabilities) {
  const client = new Client(identity, { capabilities, versionNegotiation: { mode } });
  await client.connect(new StdioClientTransport({ command: process.argv[2] }));
  return client;
}

// Runs the page's script with the few parts of a browser that it uses, wired to the bridge.
async function show(html, bridge) {
  const drawn = [];
  const nextDrawing = () => new Promise((resolve) => drawn.push(resolve));
  const elements = { face: { set textContent(text) { drawn.shift()(text); } }, again: {} };
  const sent = [];
  let listener;
  const parent = {
    postMessage(message) {
      sent.push(structuredClone(message));
      queueMicrotask(() => transport.onmessage(structuredClone(message)));
    },
  };
  const transport = {
    start: async () => {},
    close: async () => transport.onclose?.(),
    send: async (data) => listener({ source: parent, data }),
  };
  const initialized = new Promise((resolve) => (bridge.oninitialized = resolve));
  await bridge.connect(transport);
  runInNewContext(html.match(/<script>(.*)<\/script>/s)[1], {
    parent,
    document: { getElementById: (id) => elements[id] },
    addEventListener: (_, added) => (listener = added),
  });
  await initialized;
  return { sent, nextDrawing, click: () => elements.again.onclick() };
}

async function withApps(mode) {
  const client = await connect(mode, { extensions: { [EXTENSION_ID]: { mimeTypes: [RESOURCE_MIME_TYPE] } } });
  const { tools } = await client.listTools();
  tools.forEach((tool) => conforms("McpUiToolMeta", tool._meta.ui));
  assert.deepEqual(tools.map(host.isToolVisibilityAppOnly), [false, true]);
  const uri = host.getToolUiResourceUri(tools[0]);
  assert.equal(uri, tools[0]._meta[RESOURCE_URI_META_KEY]);

  const [listed] = (await client.listResources()).resources;
  const [page] = (await client.readResource({ uri })).contents;
  for (const view of [listed, page]) {
    assert.deepEqual([view.uri, view.mimeType, view._meta.ui.prefersBorder], [uri, RESOURCE_MIME_TYPE, true]);
    conforms("McpUiResourceMeta", view._meta.ui);
  }

  const bridge = new host.AppBridge(client, identity, { serverTools: {} });
  const view = await show(page.text, bridge);
  const result = await client.callTool({ name: "roll", arguments: { sides: 6 } });
  const [first, second] = [view.nextDrawing(), view.nextDrawing()];
  await bridge.sendToolInput({ arguments: { sides: 6 } });
  await bridge.sendToolResult(result);
  assert.equal(await first, `${result.structuredContent.value} of 6`);
  await view.click();
  assert.match(await second, /^[1-6] of 6$/);
  await bridge.teardownResource({});

  const [initialize, initialized] = view.sent.map(({ jsonrpc, id, ...message }) => message);
  conforms("McpUiInitializeRequest", initialize);
  conforms("McpUiInitializedNotification", initialized);
  assert(host.SUPPORTED_PROTOCOL_VERSIONS.includes(initialize.params.protocolVersion));
  const revision = client.getNegotiatedProtocolVersion();
  await client.close();
  return revision;
}

async function withoutApps(mode) {
  const client = await connect(mode, {});
  assert.deepEqual((await client.listTools()).tools.map((tool) => tool.name), ["roll"]);
  const { content } = await client.callTool({ name: "roll", arguments: { sides: 6 } });
  assert.equal(JSON.parse(content[0].text).sides, 6);
  await client.close();
}

for (const mode of ["auto", "legacy"]) {
  const revision = await withApps(mode);
  await withoutApps(mode);
  console.log(`apps: the example and its view work with the official host bridge on ${revision}`);
}
