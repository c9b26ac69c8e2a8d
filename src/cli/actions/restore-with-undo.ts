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
  /** Where the head goes. Without it, the head stays. */
  head?: string;
  /** Set when this takes back a step of the journal, given by its time. */
  reverts?: { direction: Direction; at: number };
}

export interface RestoreResult extends Restored {
  /** The session's new head, if it was moved. */
  head?: Checkpoint;
  warnings: string[];
}

/** A whole restore: the folders, then the head, recorded so that `undo` can take it back. */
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

  // After a restore that was killed, the folders hold a mixture. `undo` must lead to how they were before that one.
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

  // This also lets the client notice a connection that closed while files were written: the next call is not retried.
  await writeJournal(cairn.url, journal);

  const warnings: string[] = [];
  let head: Checkpoint | undefined;
  try {
    head = options.head ? await cairn.checkpoints.restore(options.head) : undefined;
    if (head) await followHead(cairn.url, head);
  } catch (error) {
    // A token that may only read can still fill an empty folder, and the head that `undo` wants may have expired.
    if (targets.length === 0 || !hasCode(error, "FORBIDDEN", "NOT_FOUND")) throw error;
    warnings.push(`the head was not moved: ${(error as Error).message}`);
  }
  if (entry) entry.finished = true;
  if (reverts) journal[reverts.direction] = journal[reverts.direction].filter(({ at }) => at !== reverts.at);
  await writeJournal(cairn.url, journal);
  return { ...restored, head, warnings };
}
