import { Command, CommanderError } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { CliError, EXIT, exitCodeOf, failureOf } from "./base/errors.js";
import { safeJson, safeText } from "./base/text.js";
import { COMMANDS } from "./commands/index.js";
import { addExamples } from "./commands/shared/definition.js";
import { Output } from "./commands/shared/output.js";

/** Runs one command line and gives its exit code. */
export async function runProgram(argv: string[], hookInput?: string): Promise<number> {
  const program = new Command("cairn")
    .description("Checkpoints for AI agents: save what changed, resume anywhere.")
    .version(manifest.version)
    .option("--json", "print the result, or the error, as JSON")
    .option("--url <url>", "the server (default: CAIRN_URL, else the last login)")
    .setOptionValue("hookInput", hookInput)
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: () => {} })
    .exitOverride();
  addExamples(program, [
    "cairn login --url https://cairn.example.com",
    "cairn save --session run-42 --workspace . --part history=transcript.jsonl",
    "cairn restore latest --session run-42 --workspace ./run-42",
    "cairn init claude",
  ]);

  try {
    for (const [name, summary, load] of COMMANDS) {
      const command = program.command(name).summary(summary).description(summary);
      // A command's code is loaded only if its name is among the arguments. This keeps the start fast.
      if (argv.includes(name)) (await load())(command);
    }
    if (argv.length === 0) program.help();
    await program.parseAsync(argv, { from: "user" });
    return Number(process.exitCode ?? EXIT.ok);
  } catch (error) {
    if (!(error instanceof CommanderError)) return report(error, argv);
    if (error.exitCode === 0) return EXIT.ok;
    const name = argv.find((word) => COMMANDS.some(([known]) => known === word));
    const message = error.code === "commander.help" ? "A command is missing" : error.message.replace(/^error: /, "");
    const hint = `See \`cairn ${name ? `${name} ` : ""}--help\`.`;
    return report(new CliError("USAGE", message.replace("\n(", " ("), hint), argv);
  }
}

function report(error: unknown, argv: string[]): number {
  const failure = failureOf(error);
  const out = new Output(false);
  if (argv.includes("--json")) {
    process.stderr.write(`${safeJson({ error: failure })}\n`);
  } else {
    for (const line of `error: ${failure.message}`.trimEnd().split("\n")) out.note(line);
    if (failure.hint) out.note(`hint: ${failure.hint}`);
    if (failure.requestId && failure.code === "INTERNAL_SERVER_ERROR") out.note(`request: ${failure.requestId}`);
  }
  if (process.env.CAIRN_DEBUG && error instanceof Error) process.stderr.write(`${safeText(error.stack ?? "")}\n`);
  return exitCodeOf(failure);
}
