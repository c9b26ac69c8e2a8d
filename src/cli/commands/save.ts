import { type SaveOptions, saveCheckpoint } from "../actions/save.js";

import { CliError } from "../base/errors.js";
import { describeCheckpoint } from "../base/refs.js";
import type { Context } from "./shared/context.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { describeCapture } from "./shared/describe-workspace.js";
import { parseJsonObject } from "./shared/json-option.js";
import {
  dryRunOption,
  parseCount,
  parseDuration,
  repeatable,
  repeatablePair,
  sessionOption,
} from "./shared/options.js";
import { addRuleOptions, noRedactOption } from "./shared/rule-options.js";
import { workspaceOption } from "./shared/workspace-options.js";

export const save: Definition = (command) => {
  command
    .description(
      "Save a checkpoint. Only what changed is uploaded. Parts that are not named are kept, and volumes are captured again.",
    )
    .addOption(sessionOption())
    .option("-n, --name <name>", "its name (default: a readable one, such as misty-ridge-42)")
    .option("-p, --part <name=file>", "save a file as a part, or standard input with -; repeatable", repeatablePair)
    .addOption(workspaceOption("save a folder as a volume; repeatable"))
    .option("--push", "also push each workspace to a new branch on its remote");
  addRuleOptions(command)
    .addOption(noRedactOption())
    .option("--notes <text>", "notes about it")
    .option("--tag <tag>", "a tag; repeatable", repeatable)
    .option("--step <number>", "the agent's step", parseCount)
    .option("--message-id <id>", "the message that it follows")
    .option("--metadata <json|@file>", "a JSON object to find it by", parseJsonObject)
    .option("--pin", "never let it expire")
    .option("--ttl <duration>", "let it expire after this long, such as 12h or 30d", parseDuration)
    .option("--parent <ref>", "branch from this checkpoint (default: the head)")
    .option("--replace", "keep none of the parent's parts")
    .addOption(dryRunOption())
    .action(withContext(run));
  addExamples(command, [
    "cairn save --session run-42 --workspace . --part history=transcript.jsonl",
    "cairn save --name before-refactor --workspace api=./api --workspace web=./web --push",
    "cairn save --workspace . --max-file-size 1GiB --dry-run",
  ]);
};

async function run(context: Context, options: SaveOptions): Promise<void> {
  const { out } = context;
  const { checkpoint, captures, pushFailures } = await saveCheckpoint(context, options);
  const described = (): string[] => captures.flatMap(describeCapture);
  const workspaces = captures.map(({ digest, hold, volume, ...report }) => report);
  if (!checkpoint) return out.result({ dryRun: true, workspaces }, () => ["Nothing was saved.", ...described()]);
  out.result({ ...checkpoint, workspaces }, () => [`Saved ${describeCheckpoint(checkpoint)}`, ...described()]);
  if (pushFailures.length > 0) {
    const hint = `The checkpoint ${checkpoint.id} was saved, without that pushed branch.`;
    throw new CliError("FAILED", pushFailures.join("\n"), hint);
  }
}
