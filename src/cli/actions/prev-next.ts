import type { Cairn, Checkpoint } from "../../client/index.js";
import { CliError, undefinedOn } from "../base/errors.js";
import { describeCheckpoint, type FolderScope, isOutOfScope } from "../base/refs.js";
import { readJournal } from "../workspace/restore/journal.js";
import { SAFETY_TAG } from "../workspace/save/save.js";

/** The parent of the head, if that is in the same session. */
export async function checkpointBefore(cairn: Cairn, head: Checkpoint): Promise<Checkpoint> {
  const parent = head.parent && (await undefinedOn(cairn.checkpoints.get(head.parent), "NOT_FOUND"));
  if (parent && parent.session === head.session) return parent;
  const why = head.parent && !parent ? "its parent was deleted or has expired" : "it is the first";
  throw new CliError("NOT_FOUND", `There is nothing before ${describeCheckpoint(head)}: ${why}`, "See `cairn log`.");
}

/**
 * Steps from the head until it reaches a checkpoint that is no other project's. Projects that share a session have
 * their checkpoints on one line.
 */
export async function nearestInScope(
  cairn: Cairn,
  head: Checkpoint,
  step: (cairn: Cairn, from: Checkpoint) => Promise<Checkpoint>,
  scope: FolderScope,
): Promise<Checkpoint> {
  const next = await step(cairn, head);
  return isOutOfScope(next, scope) ? nearestInScope(cairn, next, step, scope) : next;
}

/**
 * The child of the head that a restore on this machine last moved away from, else the newest. Never a safety
 * checkpoint.
 */
export async function checkpointAfter(cairn: Cairn, head: Checkpoint): Promise<Checkpoint> {
  const children: Checkpoint[] = [];
  for await (const child of cairn.checkpoints.children(head.id)) {
    if (child.session === head.session && !child.tags.includes(SAFETY_TAG)) children.push(child);
  }
  const [newest] = children;
  if (!newest)
    throw new CliError("NOT_FOUND", `There is nothing after ${describeCheckpoint(head)}`, "See `cairn log`.");
  const { undo } = await readJournal(cairn.url, head.session);
  const left = undo.findLast((entry) => children.some(({ id }) => id === entry.head));
  return children.find(({ id }) => id === left?.head) ?? newest;
}
