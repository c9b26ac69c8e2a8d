import type { Checkpoint } from "../../client/index.js";
import { realPath } from "../base/disk.js";
import { CliError, undefinedOn } from "../base/errors.js";
import { type RuleOptions, scanRulesOf } from "../workspace/capture/rules.js";
import type { FolderArgument } from "../workspace/capture/volume-names.js";
import {
  type Direction,
  foldersOf,
  type JournalEntry,
  readJournal,
  readJournals,
} from "../workspace/restore/journal.js";
import type { ActionContext } from "./context.js";
import { type RestoreResult, restoreWithUndo } from "./restore-with-undo.js";
import { warnOfRestore } from "./warnings.js";

export interface UndoOptions extends RuleOptions {
  workspace?: FolderArgument[];
  dryRun?: boolean;
}

/** Takes back the last restore or, with `redo`, the last undo. `checkpoint` is the one that it returned to. */
export async function revertLastRestore(
  context: ActionContext,
  direction: Direction,
  options: UndoOptions,
): Promise<{ checkpoint: Checkpoint; result: RestoreResult }> {
  const cairn = await context.client();
  const entry = await lastEntry(
    context,
    cairn.url,
    direction,
    options.workspace?.map(({ folder }) => folder),
  );
  const id = entry?.safety ?? entry?.head;
  if (!entry || !id) {
    const hint = "`cairn list --tag safety` shows what restores have replaced, on any machine.";
    throw new CliError("NOT_FOUND", `There is nothing to ${direction}`, hint);
  }
  const checkpoint = await undefinedOn(cairn.checkpoints.get(id), "NOT_FOUND");
  if (!checkpoint)
    throw new CliError(
      "NOT_FOUND",
      `The checkpoint ${id} that ${direction} returns to was deleted or has expired`,
      "See `cairn log`.",
    );

  const { dryRun } = options;
  const result = await restoreWithUndo(cairn, checkpoint, entry.targets, {
    ...scanRulesOf(options),
    dryRun,
    head: entry.head,
    reverts: { direction, at: entry.at },
    progress: (label) => context.reporter.progress(label),
  });
  for (const folder of entry.filled) result.warnings.push(`nothing in ${folder} had been replaced, so its files stay`);
  warnOfRestore(context.reporter, result);
  return { checkpoint, result };
}

/**
 * The newest journal entry that changed one of `folders`. Without folders, the newest entry of the selected session.
 */
async function lastEntry(
  context: ActionContext,
  url: string,
  direction: Direction,
  folders?: string[],
): Promise<JournalEntry | undefined> {
  const session = await context.optionalSession();
  const journals = session === undefined ? await readJournals(url) : [await readJournal(url, session)];
  const wanted = folders ?? [realPath(".")];
  const touches = (entry: JournalEntry): boolean => foldersOf(entry).some((folder) => wanted.includes(folder));
  // If no session is selected, only the sessions that have restored into these folders count, provided that there are
  // any.
  const local = journals.filter(({ undo, redo }) => [...undo, ...redo].some(touches));
  const entries = (local.length > 0 ? local : journals).flatMap((journal) => journal[direction]);
  return entries
    .filter((entry) => !folders || touches(entry))
    .sort((a, b) => a.at - b.at)
    .at(-1);
}
