import { action, type Definition, examples } from "../frame/command.js";
import { CliError } from "../frame/errors.js";
import { dryRunOption, REF_HELP, sessionOption } from "../frame/options.js";
import { describeCheckpoint } from "../frame/refs.js";
import { formatExpiry } from "../frame/text.js";

export const pin: Definition = (command) => {
  command
    .argument("<ref>", REF_HELP)
    .addOption(sessionOption())
    .option("--remove", "unpin it; a checkpoint past its window then expires at once")
    .addOption(dryRunOption())
    .action(
      action(async (context, { remove, dryRun }: { remove?: boolean; dryRun?: boolean }, ref: string) => {
        const { id } = await context.resolve(ref);
        const checkpoint = await (await context.client()).checkpoints.update(id, { pinned: !remove }, { dryRun });
        const verb = dryRun ? `Would ${remove ? "unpin" : "pin"}` : remove ? "Unpinned" : "Pinned";
        const expiry = formatExpiry(checkpoint.expiresAt);
        context.out.result(checkpoint, () => [`${verb} ${describeCheckpoint(checkpoint)}. Expiry: ${expiry}.`]);
      }),
    );
  examples(command, ["cairn pin latest --session run-42", "cairn pin 12 --session run-42 --remove --dry-run"]);
};

interface TagOptions {
  remove?: boolean;
  name?: string;
  notes?: string;
}

export const tag: Definition = (command) => {
  command
    .argument("<ref>", REF_HELP)
    .argument("[tags...]", "the tags to add")
    .addOption(sessionOption())
    .option("--remove", "take the tags off instead")
    .option("--name <name>", "rename the checkpoint")
    .option("--notes <notes>", "replace its notes; an empty text clears them")
    .action(
      action(async (context, { remove, name, notes }: TagOptions, ref: string, given: string[]) => {
        if (given.length === 0 && name === undefined && notes === undefined) {
          throw new CliError("USAGE", "There is nothing to change", "Give a tag, --name or --notes.");
        }
        const before = await context.resolve(ref);
        const tags = remove ? before.tags.filter((tag) => !given.includes(tag)) : [...before.tags, ...given];
        const checkpoint = await (await context.client()).checkpoints.update(before.id, {
          tags: given.length > 0 ? [...new Set(tags)] : undefined,
          name: name === "" ? null : name,
          notes: notes === "" ? null : notes,
        });
        context.out.result(checkpoint, () => [
          `${describeCheckpoint(checkpoint)}: ${checkpoint.tags.join(", ") || "no tags"}`,
        ]);
      }),
    );
  examples(command, [
    "cairn tag latest reviewed release --session run-42",
    "cairn tag 12 reviewed --remove",
    'cairn tag 12 --name before-refactor --notes "All tests pass"',
  ]);
};
