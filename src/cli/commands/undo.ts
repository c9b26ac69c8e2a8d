import { revertLastRestore, type UndoOptions } from "../actions/undo.js";
import { describeCheckpoint } from "../base/refs.js";
import type { Direction } from "../workspace/restore/journal.js";
import type { Context } from "./shared/context.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { dryRunOption, sessionOption } from "./shared/options.js";
import { checkAllIsBack, describeRestoreResult, forceOption, outcome, restoreJson } from "./shared/restore.js";
import { addRuleOptions } from "./shared/rule-options.js";
import { workspaceOption } from "./shared/workspace-options.js";

function defineRevert(direction: Direction, description: string): Definition {
  return (command) => {
    command
      .description(description)
      .addOption(sessionOption())
      .addOption(workspaceOption("the last one that changed this folder (default: the current one)"))
      .addOption(forceOption());
    addRuleOptions(command)
      .addOption(dryRunOption())
      .action(withContext((context, options: UndoOptions) => run(context, direction, options)));
    addExamples(command, [`cairn ${direction}`, `cairn ${direction} --workspace ./run-42 --dry-run`]);
  };
}

export const undo = defineRevert(
  "undo",
  "Take back this folder's last restore or resume: its files, git state, transcript and head.",
);
export const redo = defineRevert("redo", "Take back this folder's last undo.");

async function run(context: Context, direction: Direction, options: UndoOptions): Promise<void> {
  const { dryRun = false } = options;
  const { checkpoint, returned, result } = await revertLastRestore(context, direction, options);
  context.out.result({ ...restoreJson(checkpoint, result), dryRun }, () => [
    `${outcome(result, dryRun, "return", "Returned")} to ${returned ? describeCheckpoint(checkpoint) : "what was there before"}`,
    ...describeRestoreResult(result, dryRun, direction === "undo" ? "redo" : "undo"),
  ]);
  checkAllIsBack(result, dryRun);
}
