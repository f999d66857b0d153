// Validates all that our client and server send, on each revision: `FOLDER CLIENT SERVER`.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { Definitions, MODERN } from "./definitions.mjs";
import { rawClient } from "./raw-client.mjs";
import * as record from "./record.mjs";

const REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", MODERN];

/**
 * What the SDK never sends: the experimental tasks of 2025-11-25, and its optional notice that a URL
 * elicitation is over. Every other message that a revision defines must be in the transcripts.
 */
const NEVER_SENT = /Task|ElicitationComplete/;

const [folder, client, server] = process.argv.slice(2);

/** Returns a line for each message from one of `senders` that breaks the schema. */
function faultsIn(transcript, senders, definitions) {
  const faults = [];
  const requests = { Client: new Map(), Server: new Map() };
  let questions;
  const check = (sender, message) => {
    const peer = sender === "Client" ? "Server" : "Client";
    definitions.check(sender, message, requests[peer].get(message.id));
    questions = message.result?.inputRequests ?? questions;
    for (const [key, answer] of Object.entries(message.params?.inputResponses ?? {})) {
      definitions.checkAnswer(questions[key], answer);
    }
  };
  for (const { sender, text } of transcript) {
    try {
      const parsed = JSON.parse(text);
      for (const message of [parsed].flat()) {
        if (message.method) requests[sender].set(message.id, message);
      }
      if (!senders.includes(sender)) continue;
      if (Array.isArray(parsed)) definitions.checkBatch(parsed);
      for (const message of [parsed].flat()) check(sender, message);
    } catch (error) {
      if (senders.includes(sender)) faults.push(`${sender}: ${error.message.slice(0, 400)}\n    ${text.slice(0, 600)}`);
    }
  }
  return faults;
}

/** The definitions that no message was held to, although the SDK can send them. */
function notCovered(definitions) {
  const unions = ["ClientRequest", "ClientNotification", "ServerRequest", "ServerNotification", "InputRequest"];
  const messages = unions.flatMap((union) => definitions.members(union));
  const results = messages.map((name) => name.replace(/Request$/, "Result")).filter((name) => name in definitions.all);
  const errors = definitions.revision === MODERN ? Object.keys(definitions.all).filter((name) => /.Error$/.test(name)) : [];
  const wanted = new Set([...messages, ...results, ...errors]);
  return [...wanted].filter((name) => !definitions.used.has(name) && !NEVER_SENT.test(name));
}

/** Shows that the check can fail: each of these replies has one fault. */
function selfTest() {
  const audio = { type: "audio", data: "AAAA", mimeType: "audio/wav" };
  const faults = (revision, method, reply) => {
    const line = (sender, message) => ({ sender, text: JSON.stringify({ jsonrpc: "2.0", id: 1, ...message }) });
    return faultsIn([line("Client", { method }), line("Server", reply)], ["Server"], new Definitions(folder, revision)).join();
  };
  assert.equal(faults("2025-03-26", "tools/call", { result: { content: [audio] } }), "");
  assert.match(faults("2024-11-05", "tools/call", { result: { content: [audio] } }), /CallToolResult\/content\/0/);
  assert.match(faults("2025-03-26", "tools/call", { method: "elicitation/create" }), /no ServerRequest/);
  assert.match(faults("2025-06-18", "tools/list", { result: { content: [] } }), /'tools'/);
  assert.match(faults("2025-11-25", "ping", { result: { resultType: "complete" } }), /resultType belongs/);
  assert.match(faults(MODERN, "tools/call", { result: { resultType: "complete" } }), /'content'/);
  assert.match(faults(MODERN, "tools/call", { error: { code: -32022, message: "" } }), /'data'/);
}

selfTest();
for (const revision of REVISIONS) {
  const definitions = new Definitions(folder, revision);
  const tour = (target) => promisify(execFile)(client, ["tour", revision, ...target], { timeout: 60_000 });
  const raw = (target) => rawClient(revision, target);
  const faults = [];
  let messages = 0;
  for (const transport of ["stdio", "http"]) {
    for (const [drive, senders] of [[tour, ["Client", "Server"]], [raw, ["Server"]]]) {
      const transcript = await record[transport]([server, "tour"], drive);
      messages += transcript.filter(({ sender }) => senders.includes(sender)).length;
      faults.push(...faultsIn(transcript, senders, definitions).map((fault) => `on ${transport}, ${fault}`));
    }
  }
  faults.push(...notCovered(definitions).map((name) => `no valid ${name} was sent`));
  console.log(`${revision}: ${messages} messages against ${definitions.used.size} definitions, ${faults.length} faults`);
  for (const fault of faults) console.log(`  ${fault}`);
  if (faults.length > 0) process.exitCode = 1;
}
