import type { Cairn, Checkpoint, Volume } from "../../client/index.js";
import { readPosition } from "../agents/queue/position.js";
import { Queue } from "../agents/queue/queue.js";
import { pathWithin, realPath } from "../base/disk.js";
import { CliError, undefinedOn } from "../base/errors.js";
import { describeCheckpoint } from "../base/refs.js";
import { type RuleOptions, scanRulesOf } from "../workspace/capture/rules.js";
import { type Direction, foldersOf, type JournalEntry, readJournals } from "../workspace/restore/journal.js";
import type { ActionContext } from "./context.js";
import { sendQueuedFirst } from "./restore.js";
import { isNamedOutright, type WorkspaceRequest, workspaceAround } from "./restore-targets.js";
import { type RestoreResult, restoreWithUndo } from "./restore-with-undo.js";
import { warnOfRestore } from "./warnings.js";

export interface UndoOptions extends RuleOptions, Omit<WorkspaceRequest, "remote"> {
  dryRun?: boolean;
}

export interface Reverted {
  /** The checkpoint that it returned to or, if `returned` is false, the one whose restore it took back. */
  checkpoint: Checkpoint;
  returned: boolean;
  result: RestoreResult;
}

/** Takes back this folder's last restore or, with `redo`, its last undo. */
export async function revertLastRestore(
  context: ActionContext,
  direction: Direction,
  options: UndoOptions,
): Promise<Reverted> {
  const cairn = await context.client();
  const { session, entry } = await lastEntry(context, cairn.url, direction, options);
  await sendQueuedFirst(context, options, session);
  const checkpoint = await checkpointOf(cairn, session, entry, direction);
  const foreignHead = entry.head === undefined ? undefined : await headMovedByOthers(cairn, session, entry);

  const targets = entry.targets.map((target) => {
    const named = options.workspace?.find(({ folder }) => folder === target.folder);
    return {
      ...target,
      namedOutright: target.namedOutright || isNamedOutright(named?.given),
      force: named && options.force,
    };
  });
  const result = await restoreWithUndo(cairn, checkpoint, targets, {
    ...scanRulesOf(options),
    dryRun: options.dryRun,
    head: entry.head && !foreignHead ? { id: entry.head, namespace: entry.namespace ?? "" } : undefined,
    reverts: { direction, entry },
    progress: (label) => context.reporter.progress(label),
  });
  if (foreignHead)
    result.warnings.push(`the head stays at ${describeCheckpoint(foreignHead)}, where other work has moved it since`);
  for (const folder of entry.filled ?? [])
    result.warnings.push(`nothing in ${folder} had been replaced, so its files stay`);
  warnOfRestore(context.reporter, result);
  return { checkpoint, returned: checkpoint.id === entry.safety || checkpoint.id === result.head?.id, result };
}

/**
 * The newest journal entry that changed a `--workspace`. Without any, the newest that changed the workspace around the
 * current folder, or whose command was run here. Those of other folders never count, even in the same session.
 */
async function lastEntry(
  context: ActionContext,
  url: string,
  direction: Direction,
  { workspace }: UndoOptions,
): Promise<{ session: string; entry: JournalEntry }> {
  const here = realPath(".");
  const folders = workspace?.map(({ folder }) => folder) ?? [here, workspaceAround(here)];
  const named = context.selection.session === undefined ? undefined : await context.session();
  const all = (await readJournals(url))
    .filter(({ session }) => named === undefined || session === named)
    .flatMap((journal) => journal[direction].map((entry) => ({ session: journal.session, entry })))
    .sort((a, b) => a.entry.at - b.entry.at);
  const found = all.findLast(
    ({ entry }) =>
      foldersOf(entry).some((folder) => folders.includes(folder)) ||
      ((!workspace || foldersOf(entry).length === 0) && folders.includes(entry.ranIn ?? "")),
  );
  if (found) return found;
  const hint =
    all.length > 0
      ? "For a restore in another folder, run it there or add --workspace DIR."
      : "`cairn list --tag safety` shows what restores have replaced, on any machine.";
  throw new CliError("NOT_FOUND", `There is nothing to ${direction} in ${folders[0]}`, hint);
}

/** The entry's safety checkpoint. An entry without one needs no stored files, so any checkpoint of its session does. */
async function checkpointOf(
  cairn: Cairn,
  session: string,
  { safety, head, restored }: JournalEntry,
  direction: Direction,
): Promise<Checkpoint> {
  const id = safety ?? head ?? restored;
  const checkpoint =
    (await undefinedOn(cairn.checkpoints.get(id), "NOT_FOUND")) ??
    (safety ? undefined : await undefinedOn(cairn.sessions.latest(session), "NOT_FOUND"));
  if (checkpoint) return checkpoint;
  const message = `The checkpoint ${id} that ${direction} returns to was deleted or has expired`;
  throw new CliError("NOT_FOUND", message, "See `cairn log`.");
}

/** The head, if another project or sandbox has moved it since the entry's restore. Moving it back would rewind them. */
async function headMovedByOthers(cairn: Cairn, session: string, entry: JournalEntry): Promise<Checkpoint | undefined> {
  const head = await undefinedOn(cairn.sessions.latest(session, { namespace: entry.namespace }), "NOT_FOUND");
  if (!head || [entry.newHead ?? entry.restored, entry.head].includes(head.id)) return undefined;
  const { sandbox } = head.metadata;
  const isThisMachine =
    sandbox === undefined || sandbox === (await readPosition(new Queue(cairn.url), session))?.sandbox;
  const workspaces = entry.targets.filter(({ only }) => !only).map(({ folder }) => folder);
  const isOurs = ({ mountPath }: Volume): boolean =>
    workspaces.length > 0
      ? workspaces.some((folder) => folder === mountPath)
      : mountPath !== undefined && pathWithin(mountPath, entry.ranIn ?? realPath(".")) !== undefined;
  const isThisFolder = head.volumes.length === 0 || head.volumes.some(isOurs);
  return isThisMachine && isThisFolder ? undefined : head;
}
