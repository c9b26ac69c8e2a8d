import type { Context } from "../platform/context.js";
import { checkAndRaiseEpochs } from "./logs.js";
import { type FlatRevision, loadFlatRevision, type RevisionRef, setFlat } from "./revisions.js";

/**
 * Replaces a revision's recipe by a flat one with the same content, so that reads of it and of its descendants need not
 * go further back. No bytes move. Returns the flat form, with the log's epoch after this change, or undefined if the
 * revision has been collected.
 */
export async function flatten(context: Context, owner: number, ref: RevisionRef): Promise<FlatRevision | undefined> {
  const flatRevision = await loadFlatRevision(context, owner, ref);
  if (!flatRevision || flatRevision.isStoredFlat) return flatRevision;
  await context.db.write([
    ...checkAndRaiseEpochs([{ id: ref.log, epoch: flatRevision.epoch }]),
    setFlat(ref, flatRevision.flat),
  ]);
  return { ...flatRevision, epoch: flatRevision.epoch + 1 };
}
