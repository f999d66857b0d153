// Stands between a stdio client and its server, and writes down each line: `FILE COMMAND...`.
import { spawn } from "node:child_process";
import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";

const [file, command, ...args] = process.argv.slice(2);
const server = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });

const pass = (sender, input, output) =>
  createInterface({ input }).on("line", (text) => {
    appendFileSync(file, `${JSON.stringify({ sender, text })}\n`);
    output.write(`${text}\n`);
  });

pass("Client", process.stdin, server.stdin).on("close", () => server.stdin.end());
pass("Server", server.stdout, process.stdout);
// A client that is closing may stop reading before the server has said its last.
process.stdout.on("error", () => {});
