import type { Checkpoint, CheckpointDeletion } from "../../client/index.js";
import { action, type Definition, examples } from "../frame/command.js";
import { CliError } from "../frame/errors.js";
import { dryRunOption, REF_HELP, sessionOption } from "../frame/options.js";
import { describeCheckpoint } from "../frame/refs.js";

export const remove: Definition = (command) => {
  command
    .description("Delete checkpoints for good. Their children and forks stay readable.")
    .argument("<refs...>", REF_HELP)
    .addOption(sessionOption())
    .option("--force", "delete pinned checkpoints too")
    .addOption(dryRunOption())
    .action(
      action(async (context, { force, dryRun }: { force?: boolean; dryRun?: boolean }, refs: string[]) => {
        // All are resolved first: a slip in one deletes nothing, and `latest` does not move meanwhile.
        const doomed = new Map<string, Checkpoint>();
        for (const ref of refs) {
          const checkpoint = await context.resolve(ref);
          if (checkpoint.pinned && !force) {
            throw new CliError("CONFLICT", `${describeCheckpoint(checkpoint)} is pinned`, "Add --force to delete it.");
          }
          doomed.set(checkpoint.id, checkpoint);
        }
        const cairn = await context.client();
        const deletions: CheckpointDeletion[] = [];
        for (const checkpoint of doomed.values()) {
          deletions.push(await cairn.checkpoints.delete(checkpoint.id, { dryRun }));
          const line = `${dryRun ? "Would delete" : "Deleted"} ${describeCheckpoint(checkpoint)}`;
          if (!context.out.json) context.out.lines([line]);
        }
        context.out.result(deletions, () => []);
      }),
    );
  examples(command, ["cairn delete 3 4 --session run-42 --dry-run", "cairn sessions delete run-42"]);
};
