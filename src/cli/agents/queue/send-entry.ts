import { type Cairn, type Checkpoint, isCairnError } from "../../../client/index.js";
import { workspacePartNames } from "../../../formats/workspace/parts.js";
import { failureOf, hasCode, LocalDamageError, undefinedOn } from "../../base/errors.js";
import { type Look, readLook, setLook } from "../../workspace/local/look.js";
import { saveWithWorkspaces } from "../../workspace/save/save.js";
import { wasSavedAfter } from "./clock.js";
import type { SentParts } from "./conversation-folder.js";
import { encodeParts } from "./encode.js";
import { planInheritance } from "./inherit.js";
import { lookOfEntry } from "./look.js";
import { isNamedByHook, nameInSession, settleName } from "./names.js";
import { findPosition, type Position, writePosition } from "./position.js";
import type { Entry, Queue, Snapshot } from "./queue.js";
import { redactEntry } from "./redact-entry.js";

/**
 * The limit of attempts at one save. A save is planned again if the head moves, or its parent or base is deleted,
 * meanwhile.
 */
const MOST_PLANS = 5;

/**
 * The HTTP statuses that refuse one request for what it holds, so that sending it again cannot help. Any other failure,
 * such as a bad token or a quota, would meet the later entries too, and leaves them all in the queue.
 */
const REFUSALS = [400, 409, 413, 422];

export interface SentCheckpoint {
  checkpoint: Checkpoint;
  /** Saved to a side branch, because another sandbox has the head or later checkpoints were sent first. */
  onSideBranch: boolean;
}

export interface SendTarget {
  cairn: Cairn;
  queue: Queue;
  session: string;
}

interface Plan {
  parent: Checkpoint | undefined;
  /** The head that the save expects to find and then moves. If undefined, the save leaves the head where it is. */
  expectedHead: string | null | undefined;
}

/** What became of an entry. It has neither field if there was no checkpoint to save. */
export interface Outcome {
  sent?: SentCheckpoint;
  setAside?: { entry: Entry; cause: "refused" | "damaged"; message: string };
}

/**
 * Sends one entry and removes it from the queue, or sets it aside if it can never be sent. The caller must hold the
 * session's lock. It is safe to call again after any failure, because a checkpoint with the entry's key is found and
 * not saved twice. `waited` is false only for an entry that this process has just queued.
 */
export async function sendEntry(target: SendTarget, entry: Entry, waited: boolean): Promise<Outcome> {
  const { cairn, queue, session } = target;
  let position = await findPosition(cairn, queue, session, entry.conversation);
  const look = await lookOfEntry(queue, entry, session);
  const outcome: Outcome = {};
  try {
    await redactEntry(queue, entry);
    outcome.sent = entry.snapshot && (await save(target, entry, entry.snapshot, position, waited, look));
  } catch (error) {
    const { message } = failureOf(error);
    if (isLocalDamage(error)) {
      queue.setAsideDamaged(entry);
      outcome.setAside = { entry, cause: "damaged", message };
    } else if (isRefusal(error)) {
      await queue.setAsideRefused(entry, { parent: position.base?.id, ...entry.refusal, message });
      outcome.setAside = { entry, cause: "refused", message };
    } else throw error;
  }
  // A refused entry that is accepted later is older than the position, so it leaves that as it is.
  if (entry.snapshot && outcome.sent && !entry.refusal) {
    const { checkpoint, onSideBranch } = outcome.sent;
    // A look's side branch belongs to its folder. The position stays, since other folders of this machine share it.
    if (look) setLook(look.folder, session, onSideBranch ? { checkpoint: checkpoint.id, aside: true } : undefined);
    if (!(look && onSideBranch))
      position = { sandbox: String(checkpoint.metadata.sandbox), base: checkpoint, aside: onSideBranch };
    await Promise.all([writePosition(queue, session, position), writeSent(queue, entry, entry.snapshot, checkpoint)]);
  }
  if (outcome.sent && isNamedByHook(entry.snapshot?.fields.metadata))
    outcome.sent.checkpoint = await settleName(cairn, outcome.sent.checkpoint, outcome.sent.onSideBranch);
  try {
    const isOnlyLooking = look && readLook(look.folder, session) && (look.aside || !look.wasHead);
    if (entry.status && !isOnlyLooking) await setStatus(target, entry, position, waited);
  } catch (error) {
    // A status holds no work, so one that is refused is dropped.
    if (!isRefusal(error)) throw error;
  }
  if (!outcome.setAside) queue.remove(entry);
  return outcome;
}

/** A head that keeps moving is also answered with 409, but the next attempt may succeed. */
const isRefusal = (error: unknown): boolean =>
  isCairnError(error) && REFUSALS.includes(error.status) && error.code !== "HEAD_MOVED";

/** The SDK wraps an error that the source of an upload throws. */
const isLocalDamage = (error: unknown): boolean =>
  error instanceof LocalDamageError || (error instanceof Error && isLocalDamage(error.cause));

function writeSent(queue: Queue, entry: Entry, snapshot: Snapshot, checkpoint: Checkpoint): Promise<void> {
  // A checkpoint that an earlier attempt saved may differ from the entry, if that was redacted since.
  const parts = Object.entries(snapshot.parts).flatMap(([name, part]) =>
    part && part.copy.sha256 === checkpoint.parts[name]?.sha256 ? [[name, part.copy]] : [],
  );
  const sent: SentParts = { checkpoint: checkpoint.id, entry: entry.id, parts: Object.fromEntries(parts) };
  return queue.conversation(entry.conversation).write("sent", sent);
}

async function save(
  target: SendTarget,
  entry: Entry,
  snapshot: Snapshot,
  position: Position,
  waited: boolean,
  look: Look | undefined,
): Promise<SentCheckpoint | undefined> {
  const { cairn, queue, session } = target;
  const folder = queue.conversation(entry.conversation);
  let whole = snapshot.whole === true;
  let sent = whole ? undefined : await folder.read<SentParts>("sent");
  // The head is nearly always still this machine's last save. So the first attempt assumes that, and needs no look-up.
  // If an earlier attempt was saved, the head has moved or the key is taken, and the second plan finds that checkpoint.
  let plan: Plan | undefined =
    position.base && !position.aside && !entry.refusal && !whole && !look
      ? { parent: position.base, expectedHead: position.base.id }
      : undefined;

  const unreadable: Record<string, null> = {};
  let { name } = snapshot.fields;
  if (name && isNamedByHook(snapshot.fields.metadata))
    name = await nameInSession(cairn, session, name, entry.conversation);

  for (let plans = 1; ; plans++) {
    if (!plan) {
      const [head, earlier] = await Promise.all([
        undefinedOn(cairn.sessions.latest(session), "NOT_FOUND"),
        undefinedOn(cairn.checkpoints.list({ session, namespace: "", key: entry.id }).first(), "NOT_FOUND"),
      ]);
      if (earlier) return { checkpoint: earlier, onSideBranch: earlier.id !== head?.id };
      const baseId = entry.refusal ? entry.refusal.parent : (look?.checkpoint ?? position.base?.id);
      const base = baseId === undefined ? undefined : await undefinedOn(cairn.checkpoints.get(baseId), "NOT_FOUND");
      plan =
        head &&
        (entry.refusal ||
          (look
            ? look.aside || look.checkpoint !== head.id
            : await hasLostHead(cairn, head, position, base !== undefined, waited ? entry : undefined)))
          ? { parent: base, expectedHead: undefined }
          : { parent: head ?? base, expectedHead: head?.id ?? null };
    }
    const { parent, expectedHead } = plan;
    const { removed, conversation } = await planInheritance(queue, entry, snapshot, parent);
    if (parent && !whole && addsNothing(snapshot, parent)) {
      if (!entry.refusal) await writeSent(queue, entry, snapshot, parent);
      return undefined;
    }
    try {
      const request = {
        ...snapshot.fields,
        name,
        metadata: { ...snapshot.fields.metadata, ...conversation, sandbox: position.sandbox },
        parts: { ...unreadable, ...removed, ...(await encodeParts(cairn, folder.copies, snapshot.parts, sent)) },
        session,
        key: entry.id,
        parent: parent?.id ?? null,
        expectedHead,
        moveHead: expectedHead !== undefined,
      };
      const checkpoint = await saveWithWorkspaces(cairn, request, snapshot.captures, { base: whole ? null : parent });
      return { checkpoint, onSideBranch: !request.moveHead };
    } catch (error) {
      const hasBadBase = isCairnError(error, "BASE_GONE", "OFFSET_MISMATCH", "DATA_CORRUPT");
      if (!(hasBadBase || isCairnError(error, "HEAD_MOVED", "CONFLICT", "NOT_FOUND")) || plans === MOST_PLANS)
        throw error;
      // A part of the parent that is damaged, and of which this snapshot has no copy, must not block every later save.
      for (const name of sent ? [] : refusedParts(error)) unreadable[name] = null;
      if (hasBadBase) sent = undefined;
      if (hasCode(error, "DATA_CORRUPT")) whole = true;
      plan = undefined;
    }
  }
}

/**
 * Whether a snapshot has no parts, and only workspaces that the parent already has. This happens at a conversation's
 * first hook, which has no last snapshot to compare with.
 */
function addsNothing({ parts, captures }: Snapshot, parent: Checkpoint): boolean {
  const same = captures.every(({ name, digest }) => parent.parts[workspacePartNames(name).index]?.sha256 === digest);
  return same && Object.keys(parts).length === 0;
}

/**
 * Whether another sandbox has taken the session's head from this machine. `waiting` is the entry that is being sent, if
 * it had to wait in the queue.
 */
async function hasLostHead(
  cairn: Cairn,
  head: Checkpoint,
  position: Position,
  baseExists: boolean,
  waiting: Entry | undefined,
): Promise<boolean> {
  // A machine that is new to the session takes the head, unless another saved that head while this entry was waiting.
  if (!position.base) return waiting !== undefined && !isOwn(head, position) && wasSavedAfter(cairn, head, waiting);
  // A machine on a side branch gets the head back only if someone moves the head to that machine's last checkpoint.
  if (position.aside) return !(head.id === position.base.id && isOwn(head, position));
  // Deleting this machine's last checkpoint moves the head back to its parent. That is not a takeover.
  if (!baseExists) return !(isOwn(head, position) || head.id === position.base.parent);
  return head.id !== position.base.id;
}

const isOwn = (head: Checkpoint, position: Position): boolean => head.metadata.sandbox === position.sandbox;

/**
 * Sets the session's status, unless another sandbox has the head. An old sandbox that exits must not mark as completed
 * a session that now runs elsewhere.
 */
async function setStatus(
  { cairn, session }: SendTarget,
  entry: Entry,
  position: Position,
  waited: boolean,
): Promise<void> {
  const present = await undefinedOn(cairn.sessions.get(session), "NOT_FOUND");
  if (present?.head && (position.aside || present.head !== position.base?.id)) {
    const head = await cairn.checkpoints.get(present.head);
    const base = position.base && (await undefinedOn(cairn.checkpoints.get(position.base.id), "NOT_FOUND"));
    if (await hasLostHead(cairn, head, position, base !== undefined, waited ? entry : undefined)) return;
  }
  if (present?.status === entry.status && present?.agent) return;
  await cairn.sessions.put(session, { status: entry.status, agent: present?.agent ?? entry.agent });
}

/** The parts that a `BASE_GONE` names, if it refused to keep some of the parent's. */
function refusedParts(error: unknown): string[] {
  return isCairnError(error, "BASE_GONE") && error.details.keptFrom ? (error.details.parts as string[]) : [];
}
