import { EXIT, hasCode } from "./base/errors.js";
import { runProgram } from "./program.js";

/** Runs a command as this whole process. `hookInput` is a hook's standard input, if the launcher has read it. */
export async function main(args: string[], hookInput?: string): Promise<void> {
  // `cairn cat … | head` closes the pipe early, which is not a failure. The exit is put off by one turn of the event
  // loop, so that a command which fails just after printing still sets its exit code.
  process.stdout.on("error", (error) =>
    hasCode(error, "EPIPE") ? setImmediate(() => process.exit()) : process.exit(1),
  );
  // Errors on standard error are ignored, so that a closed pipe there does not stop a command midway.
  process.stderr.on("error", () => {});

  process.once("beforeExit", reportUnfinished);
  process.exitCode = await runProgram(args, hookInput);
  process.off("beforeExit", reportUnfinished);
}

/**
 * Node exits with 0 when its event loop is empty, even if the command has not finished. People delete a sandbox after
 * exit code 0, so that case is turned into a failure.
 */
function reportUnfinished(): void {
  process.stderr.write("error: The command stopped before it had finished\n");
  process.exitCode = EXIT.failed;
}
