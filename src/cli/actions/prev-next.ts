import type { Cairn, Checkpoint, Volume } from "../../client/index.js";
import { isEmptyOrAbsent, realPath } from "../base/disk.js";
import { CliError, undefinedOn } from "../base/errors.js";
import { describeCheckpoint, isOutOfScope } from "../base/refs.js";
import { firstLook, isOwnFolder } from "../workspace/local/look.js";
import { readJournal } from "../workspace/restore/journal.js";
import { areSeparateProjects } from "../workspace/restore/related.js";
import { SAFETY_TAG } from "../workspace/save/save.js";
import type { ActionContext } from "./context.js";
import { folderScope } from "./folder-scope.js";
import { type RestoreRequest, sendQueuedFirst } from "./restore.js";
import { currentFolder } from "./restore-targets.js";

export type Neighbour = (cairn: Cairn, checkpoint: Checkpoint) => Promise<Checkpoint>;

/**
 * The checkpoint that `prev` or `next` restores. It steps from the one that the folder was restored to look at, or else
 * from the head, and passes over those of another project that shares the session.
 */
export async function findStep(
  context: ActionContext,
  request: RestoreRequest,
  neighbour: Neighbour,
): Promise<Checkpoint> {
  const [cairn, session] = [await context.client(), await context.session()];
  await sendQueuedFirst(context, request);
  const folders = request.workspace?.map(({ folder }) => folder) ?? [
    request.out === undefined ? currentFolder(session) : realPath(request.out),
  ];
  const filled = folders.filter((folder) => !isEmptyOrAbsent(folder));
  const look = request.conversationOnly ? undefined : firstLook(filled, session);
  const looked = look && (await undefinedOn(cairn.checkpoints.get(look.checkpoint), "NOT_FOUND"));

  const own = folders.filter((folder) => isOwnFolder(folder, session));
  const scope = request.workspace ? undefined : await folderScope(cairn.url, session);
  const isOtherFolder = ({ mountPath }: Volume): boolean =>
    own.length > 0 && own.every((folder) => areSeparateProjects(folder, mountPath, session));
  const isForeign = (one: Checkpoint): boolean =>
    !looked && (isOutOfScope(one, scope) || (one.volumes.length > 0 && one.volumes.every(isOtherFolder)));
  let checkpoint = looked ?? (await (scope ? context.resolve("latest") : cairn.sessions.latest(session)));
  while (isForeign(checkpoint)) checkpoint = await checkpointBefore(cairn, checkpoint);
  do checkpoint = await neighbour(cairn, checkpoint);
  while (isForeign(checkpoint));
  return checkpoint;
}

/** The parent of the head, if that is in the same session. */
export async function checkpointBefore(cairn: Cairn, head: Checkpoint): Promise<Checkpoint> {
  const parent = head.parent && (await undefinedOn(cairn.checkpoints.get(head.parent), "NOT_FOUND"));
  if (parent && parent.session === head.session) return parent;
  const why = head.parent && !parent ? "its parent was deleted or has expired" : "it is the first";
  throw new CliError("NOT_FOUND", `There is nothing before ${describeCheckpoint(head)}: ${why}`, "See `cairn log`.");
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
  // A restore may have made the head as a copy. What came after it then hangs on its original.
  const original = !newest && head.replayOf && (await undefinedOn(cairn.checkpoints.get(head.replayOf), "NOT_FOUND"));
  if (original && original.session === head.session) return checkpointAfter(cairn, original);
  if (!newest)
    throw new CliError("NOT_FOUND", `There is nothing after ${describeCheckpoint(head)}`, "See `cairn log`.");
  const { undo } = await readJournal(cairn.url, head.session);
  const left = undo.findLast((entry) => children.some(({ id }) => id === entry.head));
  return children.find(({ id }) => id === left?.head) ?? newest;
}
