import { hasCode } from "./frame/errors.js";
import { runProgram } from "./program.js";

// `cairn cat … | head` closes the pipe early, which is no failure. A command that fails right after printing still must.
process.stdout.on("error", (error) => (hasCode(error, "EPIPE") ? setImmediate(() => process.exit()) : process.exit(1)));
// A remark that nobody reads must not stop a command midway.
process.stderr.on("error", () => {});

void runProgram(process.argv.slice(2)).then((code) => {
  process.exitCode = code;
});
