import type { Cairn, Checkpoint } from "../../client/index.js";
import { type HookState, putBackHookState, readHookState } from "../agents/core/take-over.js";
import { followHead } from "../agents/queue/position.js";
import { Queue } from "../agents/queue/queue.js";
import { realPath } from "../base/disk.js";
import { hasCode, undefinedOn } from "../base/errors.js";
import {
  type Direction,
  foldersOf,
  type Journal,
  type JournalEntry,
  readJournal,
  removeEntry,
  sharePlace,
  takeJournalDamage,
  writeJournal,
} from "../workspace/restore/journal.js";
import { type Restored, type RestoreOptions, restoreWorkspaces } from "../workspace/restore/restore.js";
import type { RestoreTarget } from "../workspace/restore/target.js";

export interface RestoreWithUndoOptions extends Omit<RestoreOptions, "beforeChange" | "afterRollback"> {
  /** The checkpoint that the head moves to. Without it, the head stays where it is. */
  head?: Pick<Checkpoint, "id" | "namespace">;
  /** Set by `undo` and `redo`: the journal entry that this restore takes back, and the list that it is in. */
  reverts?: { direction: Direction; entry: JournalEntry };
  /** Set by `resume`, whose own changes belong to the same journal entry. */
  resume?: {
    conversation: string;
    /** Copies the files that `finish` will write, and returns the target that puts them back. */
    undoTarget(): RestoreTarget;
    /** Called once the folders are restored and the head is moved. Returns the head, if it moves that again. */
    finish(head: Checkpoint | undefined): Promise<Checkpoint | undefined>;
  };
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
  const { session } = checkpoint;
  const { reverts, resume } = options;
  const queue = new Queue(cairn.url);
  const journal = await readJournal(cairn.url, session);
  const earlierHooks = reverts?.entry.hooks as HookState | undefined;
  const namespace = options.head?.namespace;
  const before = options.head && (await undefinedOn(cairn.sessions.latest(session, { namespace }), "NOT_FOUND"));
  const conversation = resume?.conversation ?? earlierHooks?.conversation?.id;

  const journalBefore = structuredClone(journal);
  const afterRollback = (): Promise<void> => writeJournal(cairn.url, journalBefore);
  let entry = unfinishedEntry(journal[listOf(reverts)], checkpoint, targets);
  const beforeChange: RestoreOptions["beforeChange"] = async (safety, undoTargets) => {
    if (entry) return;
    const added: JournalEntry = {
      at: Date.now(),
      restored: checkpoint.id,
      safety: safety?.id,
      ranIn: reverts?.entry.ranIn ?? realPath("."),
      targets: [...undoTargets(), ...(resume ? [resume.undoTarget()] : [])],
      head: before?.id,
      newHead: options.head?.id,
      namespace,
      hooks: options.head || conversation ? await readHookState(queue, session, conversation) : undefined,
      finished: false,
    };
    entry = added;
    journal[listOf(reverts)].push(added);
    if (!reverts) journal.redo = journal.redo.filter((other) => !sharePlace(added, other));
    await writeJournal(cairn.url, journal);
  };
  const { gitChanges, ...restored } = await restoreWorkspaces(cairn, checkpoint, targets, {
    ...options,
    beforeChange,
    afterRollback,
  });
  for (const target of entry?.targets ?? []) Object.assign(target, { ...gitChanges?.get(target.name), ...target });

  // Files were written synchronously, so the server may have closed the idle connection unnoticed. Awaiting this write
  // also lets the client see that, which matters because the call that moves the head is not retried.
  await writeJournal(cairn.url, journal);

  const warnings = await takeJournalDamage(cairn.url, session);
  let head: Checkpoint | undefined;
  try {
    head = options.head && (await cairn.checkpoints.restore(options.head.id));
    if (head) await followHead(cairn.url, head);
  } catch (error) {
    // If folders were restored, failing to move the head is only a warning. A read-only token can still restore into an
    // empty folder, and the checkpoint that `undo` wants as the head may have expired.
    if (targets.length === 0 || !hasCode(error, "FORBIDDEN", "NOT_FOUND")) throw error;
    warnings.push(`the head was not moved: ${(error as Error).message}`);
  }
  if (earlierHooks) await putBackHookState(queue, session, earlierHooks, head !== undefined);
  const takenOver = await resume?.finish(head);
  if (entry) Object.assign(entry, { finished: true, newHead: (takenOver ?? head)?.id });
  if (reverts) removeEntry(journal, reverts.direction, reverts.entry);
  await writeJournal(cairn.url, journal);
  return { ...restored, head, warnings };
}

const listOf = (reverts: RestoreWithUndoOptions["reverts"]): Direction =>
  reverts?.direction === "undo" ? "redo" : "undo";

/**
 * If a restore of the same checkpoint was killed, the folders now hold a mixture of old and new files. Its entry is used
 * again, so that `undo` returns to the state before that first attempt and not to the mixture.
 */
function unfinishedEntry(
  entries: Journal[Direction],
  checkpoint: Checkpoint,
  targets: RestoreTarget[],
): JournalEntry | undefined {
  const folders = targets.map(({ folder }) => realPath(folder));
  const entry = entries.findLast((entry) => foldersOf(entry).some((folder) => folders.includes(folder)));
  const isSame = entry?.restored === checkpoint.id && folders.every((folder) => foldersOf(entry).includes(folder));
  return isSame && !entry.finished ? entry : undefined;
}
