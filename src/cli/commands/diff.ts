import { diffConversations } from "../actions/conversation-diff.js";
import { type CompareOptions, diffCheckpoints } from "../actions/diff.js";
import { describeCheckpoint } from "../base/refs.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { describeComparison } from "./shared/describe-comparison.js";
import { parseCount, REF_HELP, repeatable, sessionOption } from "./shared/options.js";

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
      withContext(async (context, options: CompareOptions, ref: string, laterRef: string | undefined) => {
        const { before, after, comparison } = await diffCheckpoints(context, ref, laterRef, options);
        const conversations = context.out.json
          ? undefined
          : await diffConversations(await context.client(), comparison);
        context.out.result(comparison, () => [
          `From ${describeCheckpoint(before)} to ${describeCheckpoint(after)}`,
          ...describeComparison(comparison, conversations),
          ...(comparison.identical ? ["Their parts, vars and volumes are identical."] : []),
        ]);
      }),
    );
  addExamples(command, [
    "cairn diff --session run-42",
    "cairn diff turn-3 turn-12 --session run-42 --summary",
    "cairn diff 4 latest --part state --json",
  ]);
};
