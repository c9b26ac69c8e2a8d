import { type Command, Option } from "commander";
import type { Checkpoint } from "../../../client/index.js";
import type { RestoreResult } from "../../actions/restore-with-undo.js";
import { CliError } from "../../base/errors.js";
import { describeCheckpoint } from "../../base/refs.js";
import { whatIsNotBack } from "../../workspace/restore/target.js";
import { describeRestore } from "./describe-workspace.js";
import { dryRunOption, sessionOption } from "./options.js";
import type { Output } from "./output.js";
import { addRuleOptions } from "./rule-options.js";
import { remoteOption, workspaceOption } from "./workspace-options.js";

const MOST_NAMED = 10;

export const forceOption = (): Option =>
  new Option("--force", "replace the files of a --workspace that has nothing to do with the checkpoint");

export function addRestoreOptions(command: Command): Command {
  command
    .addOption(sessionOption())
    .addOption(workspaceOption("restore a volume here; repeatable (default: this folder, if it is empty or related)"))
    .addOption(forceOption())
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
  const hasLocalCopies = !dryRun && volumes.some(({ keptLocally }) => keptLocally.length > 0);
  return [
    ...volumes.flatMap((volume) => describeRestore(volume, dryRun)),
    ...(safety ? [`What was there is in ${describeCheckpoint(safety)}: \`cairn ${undoCommand}\` returns to it.`] : []),
    ...(hasLocalCopies ? [`Those old files were not uploaded: \`cairn ${undoCommand}\` here brings them back.`] : []),
  ];
}

const notBack = ({ volumes }: RestoreResult): string[] =>
  volumes.flatMap((volume) =>
    whatIsNotBack(volume).map((what) => (volumes.length > 1 ? `${what} (${volume.name})` : what)),
  );

/** The first words of a restore's output, from its verb's plain and past forms. */
export function outcome(result: RestoreResult, dryRun: boolean, verb: string, past: string): string {
  const partly = notBack(result).length > 0;
  if (dryRun) return `Would ${partly ? "partly " : ""}${verb}`;
  return partly ? `Partly ${past.toLowerCase()}` : past;
}

/** Throws if something is not back. Call it after the result is printed. */
export function checkAllIsBack(result: RestoreResult, dryRun: boolean): void {
  const all = notBack(result);
  if (dryRun || all.length === 0) return;
  const more = all.length > MOST_NAMED ? `, and ${all.length - MOST_NAMED} more` : "";
  const canRetry = result.volumes.some((volume) => whatIsNotBack({ ...volume, missing: [] }).length > 0);
  const hint = canRetry
    ? "The rest is restored. If a file is in the way or the remote is out of reach, mend that and run it again."
    : "The rest is restored. The checkpoint never held these, so it cannot bring them back.";
  throw new CliError("INCOMPLETE", `Not back: ${all.slice(0, MOST_NAMED).join(", ")}${more}`, hint);
}

/** What `--json` prints for a restore, before any fields of the command's own. */
export function restoreJson(checkpoint: Checkpoint, result: RestoreResult): object {
  const { volumes, safety, head } = result;
  const complete = notBack(result).length === 0;
  return { ...checkpoint, workspaces: volumes, safety: safety?.id ?? null, headMoved: head !== undefined, complete };
}

/** Prints the result, and then throws if something is not back. */
export function printRestore(out: Output, checkpoint: Checkpoint, result: RestoreResult, dryRun = false): void {
  out.result({ ...restoreJson(result.head ?? checkpoint, result), dryRun }, () => [
    `${outcome(result, dryRun, "restore", "Restored")} ${describeCheckpoint(checkpoint)}`,
    ...describeRestoreResult(result, dryRun),
  ]);
  checkAllIsBack(result, dryRun);
}
