import { action, type Definition, examples } from "../frame/command.js";
import { CliError, unless } from "../frame/errors.js";
import { parseCount, REF_HELP, repeatable, sessionOption } from "../frame/options.js";
import { describeCheckpoint } from "../frame/refs.js";
import { type CompareOptions, compare, describeComparison } from "./comparison.js";

export const diff: Definition = (command) => {
  command
    .description("Show what differs between two checkpoints, or between one and its parent: fields, parts and files.")
    .argument("[ref]", REF_HELP, "latest")
    .argument("[later-ref]", "the checkpoint to compare it with")
    .addOption(sessionOption())
    .option("--part <name>", "give detail for only this part; repeatable", repeatable)
    .option("--summary", "only name the parts and files that differ")
    .option("-n, --limit <count>", "list at most this many changes for each part (default: 200)", parseCount)
    .action(
      action(async (context, options: CompareOptions, ref: string, laterRef: string | undefined) => {
        const cairn = await context.client();
        const first = await context.resolve(ref);
        const after = laterRef === undefined ? first : await context.resolve(laterRef);
        const before =
          laterRef === undefined
            ? first.parent && (await unless(cairn.checkpoints.get(first.parent), "NOT_FOUND"))
            : first;
        if (!before) {
          throw new CliError(
            "NOT_FOUND",
            `${describeCheckpoint(first)} has no parent to compare with`,
            "Name a second checkpoint.",
          );
        }
        const comparison = await compare(cairn, before, after, options);
        context.out.result(comparison, () => [
          `From ${describeCheckpoint(before)} to ${describeCheckpoint(after)}`,
          ...describeComparison(comparison),
          ...(comparison.identical ? ["Their parts, vars and volumes are identical."] : []),
        ]);
      }),
    );
  examples(command, [
    "cairn diff --session run-42",
    "cairn diff turn-3 turn-12 --session run-42 --summary",
    "cairn diff 4 latest --part state --json",
  ]);
};
