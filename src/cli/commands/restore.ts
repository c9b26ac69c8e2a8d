import { type RestoreRequest, restoreCheckpoint, sendQueuedFirst } from "../actions/restore.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { REF_HELP } from "./shared/options.js";
import { addRestoreOptions, printRestore } from "./shared/restore.js";

export const restore: Definition = (command) => {
  addRestoreOptions(command.argument("<ref>", REF_HELP))
    .description(
      "Bring back a checkpoint's files and git state, and write its other parts. In the session's own folder, the head moves too. " +
        "A folder that is not empty is first saved as a safety checkpoint, which `cairn undo` returns to.",
    )
    .action(
      withContext(async (context, request: RestoreRequest, ref: string) => {
        await sendQueuedFirst(context, request);
        const checkpoint = await context.resolve(ref);
        printRestore(context.out, checkpoint, await restoreCheckpoint(context, checkpoint, request), request.dryRun);
      }),
    );
  addExamples(command, [
    "cairn restore latest --session run-42 --workspace ./run-42 --out ./run-42-parts",
    "cairn restore before-refactor --workspace . --files-only --dry-run",
    "cairn restore 12 --workspace api=./api --workspace web=./web",
  ]);
};
