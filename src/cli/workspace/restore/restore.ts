import { sep } from "node:path";
import type { Cairn, Checkpoint } from "../../../client/index.js";
import { workspaceVolumes } from "../../../formats/workspace/parts.js";
import { quote } from "../../../protocol/errors.js";
import { realPath } from "../../base/disk.js";
import { CliError, failureOf, undefinedOn } from "../../base/errors.js";
import type { Progress } from "../../base/reporter.js";
import type { Capture } from "../capture/capture.js";
import type { ScanRules } from "../capture/rules.js";
import { withVolumeInErrors } from "../local/volume-error.js";
import { SAFETY_TAG, saveWithWorkspaces } from "../save/save.js";
import { FolderRestore } from "./folder-restore.js";
import { type GitChanges, pathsOfTarget, type RestoreReport, type RestoreTarget } from "./target.js";

export interface RestoreOptions extends ScanRules {
  /** Only report what would be done. */
  dryRun?: boolean;
  progress?: (label: string) => Progress;
  /**
   * Called just before the first change, when all is downloaded and any safety checkpoint is acknowledged. `undoTargets`
   * makes the targets that put the folders back.
   */
  beforeChange?: (safety: Checkpoint | undefined, undoTargets: () => RestoreTarget[]) => Promise<void>;
  /** Called if the restore failed after that, and has put every folder back as it was. */
  afterRollback?: () => Promise<void>;
}

export interface Restored {
  /** Holds all that was replaced or removed in the workspaces. Absent if they were empty. */
  safety?: Checkpoint;
  volumes: RestoreReport[];
  /** By the name of the volume. Absent after a dry run. */
  gitChanges?: Map<string, GitChanges>;
}

/**
 * Restores volumes into folders. It does not move the head.
 *
 * Nothing changes until every folder's content is downloaded and verified, and the server has acknowledged a safety
 * checkpoint of what the folders hold now. After that, only what that checkpoint holds is replaced or removed, and
 * if a step fails, all are taken back.
 */
export async function restoreWorkspaces(
  cairn: Cairn,
  checkpoint: Checkpoint,
  targets: RestoreTarget[],
  options: RestoreOptions = {},
): Promise<Restored> {
  checkNotNested(targets);
  const restores: FolderRestore[] = [];
  const each = async (step: (restore: FolderRestore) => Promise<void>): Promise<void> => {
    for (const restore of restores) await withVolumeInErrors(restore.report.name, () => step(restore));
  };
  try {
    for (const target of targets)
      restores.push(await withVolumeInErrors(target.name, async () => new FolderRestore(target)));
    const written = targets.flatMap((target) =>
      (pathsOfTarget(target) ?? []).map((path) => `${realPath(target.folder)}/${path}`),
    );
    await each((restore) =>
      restore.plan(
        cairn,
        checkpoint,
        { ...options, writtenByOthers: new Set(written) },
        options.progress?.(`Downloading ${restore.report.name}`),
      ),
    );
    const volumes = restores.map(({ report }) => report);
    if (options.dryRun) return { volumes };

    await each((restore) => restore.download());
    const captures = restores.flatMap(({ safetyCapture }) => safetyCapture ?? []);
    const safety = captures.length > 0 ? await saveSafety(cairn, checkpoint, captures, options) : undefined;
    await each((restore) => restore.fetchCommit());
    await options.beforeChange?.(safety, () => restores.map((restore) => restore.undoTarget()));
    await each((restore) => restore.apply()).catch(async (error) => {
      const { code, message } = failureOf(error);
      let isAsBefore = true;
      for (const { rollback } of restores.toReversed()) isAsBefore = (await rollback.run()) && isAsBefore;
      if (isAsBefore) {
        await options.afterRollback?.();
        throw new CliError(code, message, "Nothing was changed: mend that, and run it again.", error);
      }
      const saved = safety ? ` What was there before is in the checkpoint ${safety.id}.` : "";
      throw new CliError(code, message, `The restore stopped midway: mend that, and run it again.${saved}`, error);
    });
    const gitChanges = new Map(restores.map(({ report, gitChanges }) => [report.name, gitChanges]));
    return { safety, volumes, gitChanges };
  } finally {
    for (const restore of restores) restore.close();
  }
}

/**
 * Throws if one target's folder lies inside another's, because restoring the outer one would remove the inner one's
 * files.
 */
function checkNotNested(targets: RestoreTarget[]): void {
  const whole = targets
    .filter((target) => !pathsOfTarget(target))
    .map(({ name, folder }) => ({ name, path: realPath(folder) + sep }));
  for (const one of whole) {
    const other = whole.find((other) => other !== one && other.path.startsWith(one.path));
    if (other) {
      const message = `The folder of volume ${quote(other.name)} lies in that of ${quote(one.name)}`;
      throw new CliError("USAGE", message, "Restore the outer one first, and then the inner one.");
    }
  }
}

/**
 * Saves the safety checkpoint. It is a child of the head, so it inherits the head's other parts, and it does not move
 * the head.
 */
async function saveSafety(
  cairn: Cairn,
  target: Checkpoint,
  captures: Capture[],
  options: RestoreOptions,
): Promise<Checkpoint> {
  const { session } = target;
  const progress = options.progress?.("Saving a safety checkpoint");
  try {
    const head = await undefinedOn(cairn.sessions.latest(session), "NOT_FOUND");
    const request = {
      session,
      name: `before-restoring-${target.sequence}`,
      tags: [SAFETY_TAG],
      parent: head?.id ?? null,
      moveHead: false,
      volumes: head?.volumes,
      metadata: { restored: target.id },
    };
    return await saveWithWorkspaces(cairn, request, captures, {
      base: head && workspaceVolumes(head).length > 0 ? head : target,
      onProgress: ({ bytes, total }) => progress?.(bytes, total),
    });
  } catch (error) {
    const { code, message } = failureOf(error);
    const hint = "Nothing was changed. An empty folder needs no safety checkpoint.";
    throw new CliError(code, `The safety checkpoint could not be saved: ${message}`, hint, error);
  }
}
