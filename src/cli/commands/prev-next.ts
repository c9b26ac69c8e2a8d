import { checkpointAfter, checkpointBefore, findStep, type Neighbour } from "../actions/prev-next.js";
import { type RestoreRequest, restoreCheckpoint } from "../actions/restore.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { addRestoreOptions, printRestore } from "./shared/restore.js";

function defineNeighbourRestore(description: string, neighbour: Neighbour): Definition {
  return (command) => {
    addRestoreOptions(command.description(description)).action(
      withContext(async (context, request: RestoreRequest) => {
        const checkpoint = await findStep(context, request, neighbour);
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

export const prev = defineNeighbourRestore(
  "Restore the parent of the head, or of the checkpoint that this folder was restored to look at.",
  checkpointBefore,
);
export const next = defineNeighbourRestore(
  "Restore a child of the head: the one that was last left, else the newest.",
  checkpointAfter,
);
