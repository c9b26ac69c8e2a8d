import type { Checkpoint } from "../../client/index.js";
import { isWorkspacePart } from "../../formats/workspace/parts.js";
import { realPath } from "../base/disk.js";
import { CliError } from "../base/errors.js";
import type { Reporter } from "../base/reporter.js";
import { type RuleOptions, scanRulesOf } from "../workspace/capture/rules.js";
import {
  type FolderArgument,
  nameForRestore,
  remotesFor,
  restorableVolumes,
} from "../workspace/capture/volume-names.js";
import { lastSavedVolume } from "../workspace/local/last-saved.js";
import type { RestoreTarget } from "../workspace/restore/folder-restore.js";
import { pathsOfParts } from "../workspace/restore/sources.js";
import type { ActionContext } from "./context.js";
import { type RestoreResult, restoreWithUndo } from "./restore-with-undo.js";
import { warnOfRestore } from "./warnings.js";

/** The name of the volume under which a safety checkpoint stores the files that `--out` replaced. */
const OUT_VOLUME = "--out";

export interface RestoreRequest extends RuleOptions {
  workspace?: FolderArgument[];
  out?: string;
  remote?: [string, string][];
  filesOnly?: boolean;
  conversationOnly?: boolean;
  dryRun?: boolean;
}

/** Restores a checkpoint's workspaces, writes its other parts to `out`, and moves the head to it. */
export async function restoreCheckpoint(
  context: ActionContext,
  checkpoint: Checkpoint,
  request: RestoreRequest,
): Promise<RestoreResult> {
  const { reporter } = context;
  const targets = [...workspaceTargets(reporter, checkpoint, request), ...outTargets(checkpoint, request)];
  const result = await restoreWithUndo(await context.client(), checkpoint, targets, {
    ...scanRulesOf(request),
    head: request.filesOnly ? undefined : checkpoint.id,
    dryRun: request.dryRun,
    progress: (label) => reporter.progress(label),
  });
  warnOfRestore(reporter, result);
  return result;
}

function workspaceTargets(reporter: Reporter, checkpoint: Checkpoint, request: RestoreRequest): RestoreTarget[] {
  if (request.conversationOnly) return [];
  const remotes = remotesFor(checkpoint, request.remote);
  const volumes = restorableVolumes(checkpoint);

  const here = realPath(".");
  const lastSaved =
    request.out === undefined || request.filesOnly ? lastSavedVolume(here, checkpoint.session) : undefined;
  const folders =
    request.workspace ??
    (lastSaved !== undefined && volumes.includes(lastSaved) ? [{ name: lastSaved, folder: here }] : []);
  if (folders.length === 0 && request.filesOnly)
    throw new CliError("USAGE", "--files-only needs a folder", "Add --workspace DIR.");
  if (folders.length === 0 && volumes.length > 0)
    reporter.note("Its workspace is not restored: that needs --workspace DIR.");
  return nameForRestore(folders, checkpoint).map((volume) => ({ ...volume, remote: remotes.get(volume.name) }));
}

function outTargets(checkpoint: Checkpoint, { out, filesOnly }: RestoreRequest): RestoreTarget[] {
  if (out === "") throw new CliError("USAGE", "--out is empty");
  if (out === undefined || filesOnly) return [];
  const names = Object.keys(checkpoint.parts).filter((name) => !isWorkspacePart(checkpoint, name));
  return [{ name: OUT_VOLUME, folder: out, parts: pathsOfParts(names) }];
}
