import type { Cairn, Checkpoint } from "../../client/index.js";
import { folderScope } from "../actions/folder-scope.js";
import { checkpointAfter, checkpointBefore, nearestInScope } from "../actions/prev-next.js";
import { type RestoreRequest, restoreCheckpoint } from "../actions/restore.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { addRestoreOptions, printRestore } from "./shared/restore.js";

function defineNeighbourRestore(
  description: string,
  neighbour: (cairn: Cairn, head: Checkpoint) => Promise<Checkpoint>,
): Definition {
  return (command) => {
    addRestoreOptions(command.description(description)).action(
      withContext(async (context, request: RestoreRequest) => {
        const cairn = await context.client();
        const scope = await folderScope(cairn.url, await context.session());
        const checkpoint = await nearestInScope(cairn, await context.resolve("latest"), neighbour, scope);
        printRestore(context.out, checkpoint, await restoreCheckpoint(context, checkpoint, request), request.dryRun);
      }),
    );
    const name = command.name();
    addExamples(command, [
      `cairn ${name} --session run-42 --workspace .`,
      `cairn ${name} --conversation-only --out ./parts`,
    ]);
  };
}

export const prev = defineNeighbourRestore("Restore the parent of the head.", checkpointBefore);
export const next = defineNeighbourRestore(
  "Restore a child of the head: the one that was last left, else the newest.",
  checkpointAfter,
);
