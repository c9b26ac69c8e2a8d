import type { CheckpointDeletion } from "../../client/index.js";
import { deleteCheckpoints } from "../actions/delete.js";
import { describeCheckpoint } from "../base/refs.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { dryRunOption, REF_HELP, sessionOption } from "./shared/options.js";

export const remove: Definition = (command) => {
  command
    .description("Delete checkpoints for good. Their children and forks stay readable.")
    .argument("<refs...>", REF_HELP)
    .addOption(sessionOption())
    .option("--force", "delete pinned checkpoints too")
    .addOption(dryRunOption())
    .action(
      withContext(async (context, { force, dryRun }: { force?: boolean; dryRun?: boolean }, refs: string[]) => {
        const deletions: CheckpointDeletion[] = [];
        for await (const { checkpoint, deletion } of deleteCheckpoints(context, refs, { force, dryRun })) {
          deletions.push(deletion);
          const line = `${dryRun ? "Would delete" : "Deleted"} ${describeCheckpoint(checkpoint)}`;
          if (!context.out.json) context.out.lines([line]);
        }
        context.out.result(deletions, () => []);
      }),
    );
  addExamples(command, ["cairn delete 3 4 --session run-42 --dry-run", "cairn sessions delete run-42"]);
};
