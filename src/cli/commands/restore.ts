import { type Command, Option } from "commander";
import type { Checkpoint } from "../../client/index.js";
import { isWorkspacePart } from "../../formats/workspace/parts.js";
import { action, type Definition, examples } from "../frame/command.js";
import type { Context } from "../frame/context.js";
import { CliError } from "../frame/errors.js";
import { dryRunOption, REF_HELP, sessionOption } from "../frame/options.js";
import { describeCheckpoint } from "../frame/refs.js";
import { realFolder } from "../workspace/disk.js";
import type { RestoreTarget } from "../workspace/folder-restore.js";
import { linkedVolume } from "../workspace/link.js";
import { addRuleOptions, type RuleOptions, remoteOption, rulesOf, workspaceOption } from "../workspace/options.js";
import { describeRestore, warnByVolume } from "../workspace/report.js";
import { pathsOfParts } from "../workspace/sources.js";
import { type FolderArgument, nameForRestore, remotesFor, restorableVolumes } from "../workspace/volumes.js";
import { type Travelled, travel } from "./travel.js";

/** In a safety checkpoint, the volume of the files that `--out` replaced. */
const OUT_VOLUME = "--out";

export interface RestoreFlags extends RuleOptions {
  workspace?: FolderArgument[];
  out?: string;
  remote?: [string, string][];
  filesOnly?: boolean;
  conversationOnly?: boolean;
  dryRun?: boolean;
}

export const restore: Definition = (command) => {
  addRestoreOptions(command.argument("<ref>", REF_HELP))
    .description(
      "Bring back a checkpoint's files and git state, write its other parts, and move the head to it. " +
        "A folder that is not empty is first saved as a safety checkpoint, which `cairn undo` returns to.",
    )
    .action(
      action(async (context, flags: RestoreFlags, ref: string) =>
        restoreTo(context, await context.resolve(ref), flags),
      ),
    );
  examples(command, [
    "cairn restore latest --session run-42 --workspace ./run-42 --out ./run-42-parts",
    "cairn restore before-refactor --workspace . --files-only --dry-run",
    "cairn restore 12 --workspace api=./api --workspace web=./web",
  ]);
};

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

export async function restoreTo(context: Context, checkpoint: Checkpoint, flags: RestoreFlags): Promise<void> {
  const { out } = context;
  const targets = [...workspaceTargets(context, checkpoint, flags), ...outTargets(checkpoint, flags)];
  const head = flags.filesOnly ? undefined : checkpoint.id;
  const options = { ...rulesOf(flags), head, dryRun: flags.dryRun, progress: (label: string) => out.progress(label) };
  const done = await travel(await context.client(), checkpoint, targets, options);
  printTravel(
    context,
    `${flags.dryRun ? "Would restore" : "Restored"} ${describeCheckpoint(checkpoint)}`,
    done.head ?? checkpoint,
    done,
    flags.dryRun,
  );
}

export function printTravel(
  { out }: Context,
  title: string,
  checkpoint: Checkpoint,
  done: Travelled,
  dryRun = false,
  back = "undo",
): void {
  const { volumes, safety, warnings } = done;
  warnByVolume(out, volumes);
  for (const warning of warnings) out.warn(warning);
  out.result({ ...checkpoint, workspaces: volumes, safety: safety?.id ?? null, dryRun }, () => [
    title,
    ...volumes.flatMap((volume) => describeRestore(volume, dryRun)),
    ...(safety ? [`What was there is in ${describeCheckpoint(safety)}: \`cairn ${back}\` returns to it.`] : []),
  ]);
}

function workspaceTargets({ out }: Context, checkpoint: Checkpoint, flags: RestoreFlags): RestoreTarget[] {
  if (flags.conversationOnly) return [];
  const remotes = remotesFor(checkpoint, flags.remote);
  const volumes = restorableVolumes(checkpoint);

  const here = realFolder(".");
  const linked = flags.out === undefined || flags.filesOnly ? linkedVolume(here, checkpoint.session) : undefined;
  const folders =
    flags.workspace ?? (linked !== undefined && volumes.includes(linked) ? [{ name: linked, folder: here }] : []);
  if (folders.length === 0 && flags.filesOnly)
    throw new CliError("USAGE", "--files-only needs a folder", "Add --workspace DIR.");
  if (folders.length === 0 && volumes.length > 0)
    out.note("Its workspace is not restored: that needs --workspace DIR.");
  return nameForRestore(folders, checkpoint).map((volume) => ({ ...volume, remote: remotes.get(volume.name) }));
}

function outTargets(checkpoint: Checkpoint, { out, filesOnly }: RestoreFlags): RestoreTarget[] {
  if (out === "") throw new CliError("USAGE", "--out is empty");
  if (out === undefined || filesOnly) return [];
  const names = Object.keys(checkpoint.parts).filter((name) => !isWorkspacePart(checkpoint, name));
  return [{ name: OUT_VOLUME, folder: out, parts: pathsOfParts(names) }];
}
