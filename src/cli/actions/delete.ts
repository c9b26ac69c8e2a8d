import type { Checkpoint, CheckpointDeletion } from "../../client/index.js";
import { CliError } from "../base/errors.js";
import { describeCheckpoint } from "../base/refs.js";
import type { ActionContext } from "./context.js";

/** Deletes checkpoints one by one, and yields each as it goes, so that the caller knows how far a failed run came. */
export async function* deleteCheckpoints(
  context: ActionContext,
  refs: string[],
  { force, dryRun }: { force?: boolean; dryRun?: boolean },
): AsyncGenerator<{ checkpoint: Checkpoint; deletion: CheckpointDeletion }, void> {
  // Every REF is resolved before the first delete. So a mistake in one deletes nothing, and `latest` means the same
  // checkpoint throughout.
  const toDelete = new Map<string, Checkpoint>();
  for (const ref of refs) {
    const checkpoint = await context.resolve(ref, { exact: true });
    if (checkpoint.pinned && !force) {
      throw new CliError("CONFLICT", `${describeCheckpoint(checkpoint)} is pinned`, "Add --force to delete it.");
    }
    toDelete.set(checkpoint.id, checkpoint);
  }
  const cairn = await context.client();
  for (const checkpoint of toDelete.values()) {
    yield { checkpoint, deletion: await cairn.checkpoints.delete(checkpoint.id, { dryRun, force }) };
  }
}
