import type { Cairn, Checkpoint } from "../../client/index.js";
import { followHead } from "../agents/queue/position.js";
import { realPath } from "../base/disk.js";
import { hasCode, undefinedOn } from "../base/errors.js";
import type { RestoreTarget } from "../workspace/restore/folder-restore.js";
import {
  type Direction,
  foldersOf,
  type JournalEntry,
  readJournal,
  writeJournal,
} from "../workspace/restore/journal.js";
import { type Restored, type RestoreOptions, restoreWorkspaces } from "../workspace/restore/restore.js";

export interface RestoreWithUndoOptions extends Omit<RestoreOptions, "beforeChange"> {
  /** The id of the checkpoint that the head moves to. Without it, the head stays where it is. */
  head?: string;
  /** Set by `undo` and `redo`: the journal entry that this restore takes back, identified by its list and its time. */
  reverts?: { direction: Direction; at: number };
}

export interface RestoreResult extends Restored {
  /** The session's new head, if it was moved. */
  head?: Checkpoint;
  warnings: string[];
}

/**
 * Restores the folders and then moves the head. It writes an entry to the journal before the first change, so that
 * `undo` can take the restore back even if it was killed midway.
 */
export async function restoreWithUndo(
  cairn: Cairn,
  checkpoint: Checkpoint,
  targets: RestoreTarget[],
  options: RestoreWithUndoOptions = {},
): Promise<RestoreResult> {
  if (options.dryRun) return { ...(await restoreWorkspaces(cairn, checkpoint, targets, options)), warnings: [] };
  const { session, namespace } = checkpoint;
  const { reverts } = options;
  const journal = await readJournal(cairn.url, session);
  const entries = journal[reverts?.direction === "undo" ? "redo" : "undo"];
  const folders = targets.map(({ folder }) => realPath(folder));
  const before = options.head
    ? await undefinedOn(cairn.sessions.latest(session, { namespace }), "NOT_FOUND")
    : undefined;

  // If a restore of the same checkpoint was killed, the folders now hold a mixture of old and new files. Its unfinished
  // entry is used again, so that `undo` returns to the state before that first attempt and not to the mixture.
  let entry = entries.findLast((entry) => foldersOf(entry).some((folder) => folders.includes(folder)));
  if (entry?.finished || entry?.restored !== checkpoint.id) entry = undefined;
  const beforeChange: RestoreOptions["beforeChange"] = async (safety, saved) => {
    if (entry) return;
    const undoTargets = targets
      .filter(({ name }) => saved.includes(name))
      .map(({ name, folder, parts, only }) => ({
        name,
        folder: realPath(folder),
        only: parts ? [...parts.values()] : only,
      }));
    const filled = folders.filter((folder) => !undoTargets.some((target) => target.folder === folder));
    entry = {
      at: Date.now(),
      restored: checkpoint.id,
      safety: safety?.id,
      targets: undoTargets,
      filled,
      head: before?.id,
      finished: false,
    } satisfies JournalEntry;
    entries.push(entry);
    if (!reverts) journal.redo = [];
    await writeJournal(cairn.url, journal);
  };
  const restored = await restoreWorkspaces(cairn, checkpoint, targets, { ...options, beforeChange });
  for (const target of entry?.targets ?? [])
    target.moveBack ??= restored.volumes.find(({ name }) => name === target.name)?.moved;

  // Files were written synchronously, so the server may have closed the idle connection unnoticed. Awaiting this write
  // also lets the client see that, which matters because the call that moves the head is not retried.
  await writeJournal(cairn.url, journal);

  const warnings: string[] = [];
  let head: Checkpoint | undefined;
  try {
    head = options.head ? await cairn.checkpoints.restore(options.head) : undefined;
    if (head) await followHead(cairn.url, head);
  } catch (error) {
    // If folders were restored, failing to move the head is only a warning. A read-only token can still restore into an
    // empty folder, and the checkpoint that `undo` wants as the head may have expired.
    if (targets.length === 0 || !hasCode(error, "FORBIDDEN", "NOT_FOUND")) throw error;
    warnings.push(`the head was not moved: ${(error as Error).message}`);
  }
  if (entry) entry.finished = true;
  if (reverts) journal[reverts.direction] = journal[reverts.direction].filter(({ at }) => at !== reverts.at);
  await writeJournal(cairn.url, journal);
  return { ...restored, head, warnings };
}
