import { type ForkOptions, forkCheckpoint } from "../actions/fork.js";
import { describeCheckpoint } from "../base/refs.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { atMessageOption } from "./shared/hook-options.js";
import { repeatableJsonPair } from "./shared/json-option.js";
import { REF_HELP, repeatablePair, sessionOption } from "./shared/options.js";
import { noRedactOption } from "./shared/rule-options.js";

interface Options extends Omit<ForkOptions, "patch"> {
  patch?: [part: string, patch: unknown][];
}

export const fork: Definition = (command) => {
  command
    .description("Start a new session from a checkpoint. No bytes are copied, and it outlives its source.")
    .argument("<ref>", REF_HELP)
    .argument("[new-session]", "the new session (default: the source's, with a readable name added)")
    .addOption(sessionOption())
    .addOption(atMessageOption())
    .option("--name <name>", "the name of the new session's first checkpoint")
    .option("--patch <part=json|@file>", "change a JSON part by a merge patch; repeatable", repeatableJsonPair)
    .option("--part <name=file>", "set a part from a file, or from standard input with -; repeatable", repeatablePair)
    .option(
      "--parent-session <session>",
      "make it a sub-session (default: of the session that the token is limited to)",
    )
    .addOption(noRedactOption())
    .action(
      withContext(async (context, options: Options, ref: string, target: string | undefined) => {
        const patch = Object.fromEntries(options.patch ?? []);
        const { source, checkpoint } = await forkCheckpoint(context, ref, target, { ...options, patch });
        context.out.result(checkpoint, () => [
          `Forked ${describeCheckpoint(source)} into session ${checkpoint.session}, as ${checkpoint.id}`,
        ]);
      }),
    );
  addExamples(command, [
    "cairn fork 12 run-42-retry --session run-42",
    `cairn fork latest colder --session run-42 --patch 'state={"temperature":0}'`,
  ]);
};
