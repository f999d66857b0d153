// Finds the definition in a revision's schema that a message must fit, and validates it there.
// The schema's own unions would not do: they accept nearly any result, and any unknown method.
import { readFileSync } from "node:fs";
import Ajv07 from "ajv";
import addFormats from "ajv-formats";
import Ajv2020 from "ajv/dist/2020.js";

export const MODERN = "2026-07-28";

const ERRORS = {
  [-32700]: "ParseError",
  [-32600]: "InvalidRequestError",
  [-32601]: "MethodNotFoundError",
  [-32602]: "InvalidParamsError",
  [-32603]: "InternalError",
  [-32020]: "HeaderMismatchError",
  [-32021]: "MissingRequiredClientCapabilityError",
  [-32022]: "UnsupportedProtocolVersionError",
  [-32042]: "URLElicitationRequiredError",
};

export class Definitions {
  /** The definitions that some message has been held to. */
  used = new Set();

  constructor(folder, revision) {
    const schema = JSON.parse(readFileSync(`${folder}/${revision}.json`, "utf8"));
    this.revision = revision;
    this.place = schema.$defs ? "$defs" : "definitions";
    this.all = schema[this.place];
    this.ajv = addFormats(new (schema.$defs ? Ajv2020 : Ajv07)({ strict: false }));
    this.ajv.addSchema(schema, "mcp");
  }

  /** The names in a union. A union of one is written out, so it is found by its method. */
  members(union) {
    const { anyOf, properties } = this.all[union] ?? {};
    if (anyOf) return anyOf.map(({ $ref }) => $ref.split("/").pop());
    const same = (name) => name !== union && this.methodOf(name) === properties.method.const;
    return properties ? Object.keys(this.all).filter(same) : [];
  }

  methodOf(name) {
    return this.all[name].properties?.method?.const;
  }

  /** Throws unless `sender` ("Client" or "Server") may send this. `request` is what it answers. */
  check(sender, message, request) {
    if ("method" in message) {
      const kind = "id" in message ? "Request" : "Notification";
      this.#fit(`JSONRPC${kind}`, message);
      this.#fit(this.#named(sender + kind, message.method), message);
    } else if ("error" in message) {
      this.#error(message);
    } else {
      if (!request) throw new Error("it answers no request");
      this.#fit(this.all.JSONRPCResultResponse ? "JSONRPCResultResponse" : "JSONRPCResponse", message);
      this.#result(sender === "Client" ? "ServerRequest" : "ClientRequest", request.method, message.result);
    }
  }

  /** Throws unless this revision has batches. */
  checkBatch(messages) {
    this.#fit("JSONRPCMessage", messages);
  }

  /** Throws unless a modern client's `answer` fits the input request that it answers. */
  checkAnswer(question, answer) {
    this.#fit(this.#named("InputRequest", question.method).replace(/Request$/, "Result"), answer);
  }

  #result(union, method, result) {
    if (this.revision !== MODERN) {
      // Objects are open in every schema, so it would let these through.
      const stray = ["resultType", "ttlMs", "cacheScope", "io.modelcontextprotocol/serverInfo"];
      const found = stray.find((key) => key in result || key in (result._meta ?? {}));
      if (found) throw new Error(`${found} belongs to ${MODERN}`);
    } else if (result.resultType === "input_required") {
      for (const question of Object.values(result.inputRequests ?? {})) {
        this.#fit(this.#named("InputRequest", question.method), question);
      }
      return this.#fit("InputRequiredResult", result);
    }
    const name = this.#named(union, method).replace(/Request$/, "Result");
    this.#fit(name in this.all ? name : "EmptyResult", result);
  }

  #error(message) {
    // Before 2025-11-25 the schema allows no reply to a message whose id cannot be read. We leave
    // the id out, as later revisions do, and the rest of the reply is checked.
    if (this.all.JSONRPCError) return this.#fit("JSONRPCError", { id: 0, ...message });
    this.#fit("JSONRPCErrorResponse", message);
    const name = ERRORS[message.error.code];
    if (name in this.all) this.#fit(name, this.all[name].properties.error ? message : message.error);
  }

  #named(union, method) {
    const name = this.members(union).find((name) => this.methodOf(name) === method);
    if (!name) throw new Error(`${method} is no ${union} of this revision`);
    return name;
  }

  #fit(name, value) {
    const validate = this.ajv.getSchema(`mcp#/${this.place}/${name}`);
    if (!validate(value)) throw new Error(this.ajv.errorsText(validate.errors, { dataVar: name }));
    this.used.add(name);
  }
}
