import { type Command, Option } from "commander";
import type { Checkpoint } from "../../../client/index.js";
import type { RestoreResult } from "../../actions/restore-with-undo.js";
import { describeCheckpoint } from "../../base/refs.js";
import { describeRestore } from "./describe-workspace.js";
import { dryRunOption, sessionOption } from "./options.js";
import type { Output } from "./output.js";
import { addRuleOptions } from "./rule-options.js";
import { remoteOption, workspaceOption } from "./workspace-options.js";

export function addRestoreOptions(command: Command): Command {
  command
    .addOption(sessionOption())
    .addOption(
      workspaceOption("restore a volume here; repeatable (default: this folder, if it belongs to the session)"),
    )
    .option("-o, --out <dir>", "write the other parts here, as files")
    .addOption(remoteOption())
    .addOption(
      new Option("--files-only", "restore the workspaces, and leave the head and the other parts").conflicts(
        "conversationOnly",
      ),
    )
    .option("--conversation-only", "move the head and write --out, and leave the workspaces");
  return addRuleOptions(command).addOption(dryRunOption());
}

/** The lines that say what a restore did to each folder. `undoCommand` is the command that takes the restore back. */
export function describeRestoreResult(
  { volumes, safety }: RestoreResult,
  dryRun: boolean,
  undoCommand = "undo",
): string[] {
  return [
    ...volumes.flatMap((volume) => describeRestore(volume, dryRun)),
    ...(safety ? [`What was there is in ${describeCheckpoint(safety)}: \`cairn ${undoCommand}\` returns to it.`] : []),
  ];
}

/** What `--json` prints for a restore, before any fields of the command's own. */
export function restoreJson(checkpoint: Checkpoint, { volumes, safety }: RestoreResult): object {
  return { ...checkpoint, workspaces: volumes, safety: safety?.id ?? null };
}

export function printRestore(out: Output, checkpoint: Checkpoint, result: RestoreResult, dryRun = false): void {
  out.result({ ...restoreJson(result.head ?? checkpoint, result), dryRun }, () => [
    `${dryRun ? "Would restore" : "Restored"} ${describeCheckpoint(checkpoint)}`,
    ...describeRestoreResult(result, dryRun),
  ]);
}
