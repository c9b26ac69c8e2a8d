import { EXIT, hasCode } from "./base/errors.js";
import { runProgram } from "./program.js";

// `cairn cat … | head` closes the pipe early, which is no failure. A command that fails right after printing still must.
process.stdout.on("error", (error) => (hasCode(error, "EPIPE") ? setImmediate(() => process.exit()) : process.exit(1)));
// A remark that nobody reads must not stop a command midway.
process.stderr.on("error", () => {});

// Node exits with 0 when nothing is left to wait for, even midway, and people delete a sandbox on that 0.
function reportUnfinished(): void {
  process.stderr.write("error: The command stopped before it had finished\n");
  process.exitCode = EXIT.failed;
}
process.once("beforeExit", reportUnfinished);

void runProgram(process.argv.slice(2)).then((code) => {
  process.off("beforeExit", reportUnfinished);
  process.exitCode = code;
});
