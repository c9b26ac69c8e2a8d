import { type TagOptions, tagCheckpoint } from "../actions/tag.js";
import { describeCheckpoint } from "../base/refs.js";
import { formatExpiry } from "../base/text.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { dryRunOption, REF_HELP, sessionOption } from "./shared/options.js";
import { noRedactOption } from "./shared/rule-options.js";

interface PinOptions {
  remove?: boolean;
  force?: boolean;
  dryRun?: boolean;
}

export const pin: Definition = (command) => {
  command
    .argument("<ref>", REF_HELP)
    .addOption(sessionOption())
    .option("--remove", "unpin it")
    .option("--force", "unpin it even if it is past its window, and so expires at once")
    .addOption(dryRunOption())
    .action(
      withContext(async (context, { remove, force, dryRun }: PinOptions, ref: string) => {
        const { id } = await context.resolve(ref, { exact: remove });
        const checkpoint = await (await context.client()).checkpoints.update(
          id,
          { pinned: !remove },
          { dryRun, force },
        );
        const verb = dryRun ? `Would ${remove ? "unpin" : "pin"}` : remove ? "Unpinned" : "Pinned";
        const expiry = formatExpiry(checkpoint.expiresAt);
        context.out.result(checkpoint, () => [`${verb} ${describeCheckpoint(checkpoint)}. Expiry: ${expiry}.`]);
      }),
    );
  addExamples(command, ["cairn pin latest --session run-42", "cairn pin 12 --session run-42 --remove --dry-run"]);
};

export const tag: Definition = (command) => {
  command
    .argument("<ref>", REF_HELP)
    .argument("[tags...]", "the tags to add")
    .addOption(sessionOption())
    .option("--remove", "take the tags off instead")
    .option("--name <name>", "rename the checkpoint")
    .option("--notes <notes>", "replace its notes; an empty text clears them")
    .addOption(noRedactOption())
    .action(
      withContext(async (context, options: TagOptions, ref: string, given: string[]) => {
        const checkpoint = await tagCheckpoint(context, ref, given, options);
        context.out.result(checkpoint, () => [
          `${describeCheckpoint(checkpoint)}: ${checkpoint.tags.join(", ") || "no tags"}`,
        ]);
      }),
    );
  addExamples(command, [
    "cairn tag latest reviewed release --session run-42",
    "cairn tag 12 reviewed --remove",
    'cairn tag 12 --name before-refactor --notes "All tests pass"',
  ]);
};
