import { type Cairn, type Checkpoint, isCairnError } from "../../../client/index.js";
import { workspacePartNames } from "../../../formats/workspace/parts.js";
import { hasCode, undefinedOn } from "../../base/errors.js";
import { saveWithWorkspaces } from "../../workspace/save/save.js";
import type { SentParts } from "./conversation-folder.js";
import { encodeParts } from "./encode.js";
import { newPosition, type Position, readPosition, writePosition } from "./position.js";
import type { Entry, Queue, Snapshot } from "./queue.js";

/**
 * The limit of attempts at one save. A save is planned again if the head moves, or its parent or base is deleted,
 * meanwhile.
 */
const MOST_PLANS = 5;

export interface SentCheckpoint {
  checkpoint: Checkpoint;
  /** Saved to a side branch, because another sandbox has the head. */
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

/**
 * Sends one entry, and removes it from the queue. The caller must hold the session's lock. It is safe to call again
 * after any failure, because a checkpoint with the entry's key is found and not saved twice. `waited` is false only for
 * an entry that this process has just queued, of which no earlier attempt can have reached the server.
 */
export async function sendEntry(
  target: SendTarget,
  entry: Entry,
  waited: boolean,
): Promise<SentCheckpoint | undefined> {
  const { queue, session } = target;
  let position = (await readPosition(queue, session)) ?? newPosition();
  const saved = entry.snapshot && (await save(target, entry, entry.snapshot, position, waited));
  if (entry.snapshot && saved) {
    const { checkpoint, onSideBranch } = saved;
    position = { sandbox: String(checkpoint.metadata.sandbox), base: checkpoint, aside: onSideBranch };
    const parts = Object.entries(entry.snapshot.parts).flatMap(([name, part]) => (part ? [[name, part.copy]] : []));
    const sent: SentParts = { checkpoint: checkpoint.id, parts: Object.fromEntries(parts) };
    await Promise.all([
      writePosition(queue, session, position),
      queue.conversation(entry.conversation).write("sent", sent),
    ]);
  }
  if (entry.status) await setStatus(target, entry, position, waited);
  queue.remove(entry);
  return saved;
}

async function save(
  target: SendTarget,
  entry: Entry,
  snapshot: Snapshot,
  position: Position,
  waited: boolean,
): Promise<SentCheckpoint | undefined> {
  const { cairn, queue, session } = target;
  const folder = queue.conversation(entry.conversation);
  let sent = await folder.read<SentParts>("sent");
  // The head is nearly always still this machine's last save. So the first attempt assumes that, and needs no look-up.
  let plan: Plan | undefined =
    position.base && !position.aside && !waited ? { parent: position.base, expectedHead: position.base.id } : undefined;

  for (let plans = 1; ; plans++) {
    if (!plan) {
      const [head, earlier] = await Promise.all([
        undefinedOn(cairn.sessions.latest(session), "NOT_FOUND"),
        undefinedOn(cairn.checkpoints.list({ session, namespace: "", key: entry.id }).first(), "NOT_FOUND"),
      ]);
      if (earlier) return { checkpoint: earlier, onSideBranch: earlier.id !== head?.id };
      const base = position.base && (await undefinedOn(cairn.checkpoints.get(position.base.id), "NOT_FOUND"));
      plan =
        head && hasLostHead(head, position, base !== undefined, waited ? entry : undefined)
          ? { parent: base, expectedHead: undefined }
          : { parent: head ?? base, expectedHead: head?.id ?? null };
    }
    const { parent, expectedHead } = plan;
    if (parent && addsNothing(snapshot, parent)) return undefined;
    try {
      const dropped = Object.keys(snapshot.parts).filter((name) => snapshot.parts[name] === null);
      const request = {
        ...snapshot.fields,
        metadata: { ...snapshot.fields.metadata, sandbox: position.sandbox },
        // The parent's volumes are kept, as their parts are, unless this snapshot drops them. `cairn save` may have
        // added some.
        volumes: parent?.volumes.filter(({ name }) => !dropped.includes(workspacePartNames(name).tar)),
        parts: await encodeParts(cairn, folder.copies, snapshot.parts, sent),
        session,
        key: entry.id,
        parent: parent?.id ?? null,
        expectedHead,
        moveHead: expectedHead !== undefined,
      };
      const checkpoint = await saveWithWorkspaces(cairn, request, snapshot.captures, { base: parent });
      return { checkpoint, onSideBranch: !request.moveHead };
    } catch (error) {
      const outdated = isCairnError(error, "HEAD_MOVED", "CONFLICT", "NOT_FOUND", "BASE_GONE");
      if (!outdated || plans === MOST_PLANS) throw error;
      if (hasCode(error, "BASE_GONE")) sent = undefined;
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
function hasLostHead(head: Checkpoint, position: Position, baseExists: boolean, waiting: Entry | undefined): boolean {
  // A machine that is new to the session takes the head, unless another saved that head while this entry was waiting.
  if (!position.base) return waiting !== undefined && head.createdAt > waiting.queuedAt && !isOwn(head, position);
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
    if (hasLostHead(head, position, base !== undefined, waited ? entry : undefined)) return;
  }
  if (present?.status === entry.status && present?.agent) return;
  await cairn.sessions.put(session, { status: entry.status, agent: present?.agent ?? entry.agent });
}
