import type { PartInput } from "../../client/index.js";
import { LIMITS } from "../../protocol/limits.js";
import { action, type Definition, examples } from "../frame/command.js";
import { CliError } from "../frame/errors.js";
import { readableName } from "../frame/names.js";
import { REF_HELP, repeatablePair, sessionOption } from "../frame/options.js";
import { describeCheckpoint } from "../frame/refs.js";
import { readPartFiles } from "../workspace/part-files.js";

interface Options {
  name?: string;
  parentSession?: string;
  patch?: [string, string][];
  part?: [string, string][];
}

export const fork: Definition = (command) => {
  command
    .description("Start a new session from a checkpoint. No bytes are copied, and it outlives its source.")
    .argument("<ref>", REF_HELP)
    .argument("[new-session]", "the new session (default: the source's, with a readable name added)")
    .addOption(sessionOption())
    .option("--name <name>", "the name of the new session's first checkpoint")
    .option("--patch <part=json>", "change a JSON part by a merge patch; repeatable", repeatablePair)
    .option("--part <name=file>", "set a part from a file, or from standard input with -; repeatable", repeatablePair)
    .option(
      "--parent-session <session>",
      "make it a sub-session (default: of the session that the token is limited to)",
    )
    .action(
      action(async (context, options: Options, ref: string, target: string | undefined) => {
        const patch = Object.fromEntries((options.patch ?? []).map(([part, text]) => [part, parsePatch(part, text)]));
        const cairn = await context.client();
        const source = await context.resolve(ref);
        const parts = new Map<string, PartInput>();
        const budget = { bytes: LIMITS.inlineBytes };
        for (const [name, content] of (await readPartFiles(options.part ?? [], undefined)).contents) {
          const contentType = source.parts[name]?.contentType ?? content.contentType;
          parts.set(name, await cairn.content.encode(name, { ...content, contentType }, undefined, {}, budget));
        }
        const checkpoint = await cairn.checkpoints.fork(source.id, {
          session: target ?? `${source.session}-${readableName()}`,
          parentSession: options.parentSession ?? (await cairn.me()).token.session ?? undefined,
          name: options.name ?? source.name ?? readableName(),
          parts: Object.fromEntries(parts),
          patch,
        });
        context.out.result(checkpoint, () => [
          `Forked ${describeCheckpoint(source)} into session ${checkpoint.session}, as ${checkpoint.id}`,
        ]);
      }),
    );
  examples(command, [
    "cairn fork 12 run-42-retry --session run-42",
    `cairn fork latest colder --session run-42 --patch 'state={"temperature":0}'`,
  ]);
};

function parsePatch(part: string, text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new CliError("USAGE", `The patch for "${part}" is not JSON`, `Write it like '${part}={"key":1}'.`, error);
  }
}
