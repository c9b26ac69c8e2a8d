import { type Cairn, type Checkpoint, isCairnError } from "../../../client/index.js";
import { workspacePartNames } from "../../../formats/workspace/parts.js";
import { hasCode, undefinedOn } from "../../base/errors.js";
import { saveWithWorkspaces } from "../../workspace/save/save.js";
import type { SentParts } from "./conversation-folder.js";
import { encodeParts } from "./encode.js";
import { newPosition, type Position, readPosition, writePosition } from "./position.js";
import type { Entry, Queue, Snapshot } from "./queue.js";

/** How often a save is planned again because the head moved, or its parent or base went, meanwhile. */
const MOST_PLANS = 5;

export interface SentCheckpoint {
  checkpoint: Checkpoint;
  /** Saved to a side branch, because another sandbox has the head. */
  aside: boolean;
}

export interface SendTarget {
  cairn: Cairn;
  queue: Queue;
  session: string;
}

interface Plan {
  parent: Checkpoint | undefined;
  /** The head that the save takes over from. Undefined leaves the head alone. */
  expectedHead: string | null | undefined;
}

/** Sends one entry. The caller holds the session's lock. Doing it again, after any failure, saves nothing twice. */
export async function sendEntry(
  target: SendTarget,
  entry: Entry,
  waited: boolean,
): Promise<SentCheckpoint | undefined> {
  const { queue, session } = target;
  let position = (await readPosition(queue, session)) ?? newPosition();
  const saved = entry.snapshot && (await save(target, entry, entry.snapshot, position, waited));
  if (entry.snapshot && saved) {
    const { checkpoint, aside } = saved;
    position = { sandbox: String(checkpoint.metadata.sandbox), base: checkpoint, aside };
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
  // Nearly always the head is still this machine's last save, and one request is enough.
  let plan: Plan | undefined =
    position.base && !position.aside && !waited ? { parent: position.base, expectedHead: position.base.id } : undefined;

  for (let plans = 1; ; plans++) {
    if (!plan) {
      const [head, earlier] = await Promise.all([
        undefinedOn(cairn.sessions.latest(session), "NOT_FOUND"),
        undefinedOn(cairn.checkpoints.list({ session, namespace: "", key: entry.id }).first(), "NOT_FOUND"),
      ]);
      if (earlier) return { checkpoint: earlier, aside: earlier.id !== head?.id };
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
        // Volumes that were saved by hand are kept, with their parts.
        volumes: parent?.volumes.filter(({ name }) => !dropped.includes(workspacePartNames(name).tar)),
        parts: await encodeParts(cairn, folder.copies, snapshot.parts, sent),
        session,
        key: entry.id,
        parent: parent?.id ?? null,
        expectedHead,
        moveHead: expectedHead !== undefined,
      };
      const checkpoint = await saveWithWorkspaces(cairn, request, snapshot.captures, { base: parent });
      return { checkpoint, aside: !request.moveHead };
    } catch (error) {
      const outdated = isCairnError(error, "HEAD_MOVED", "CONFLICT", "NOT_FOUND", "BASE_GONE");
      if (!outdated || plans === MOST_PLANS) throw error;
      if (hasCode(error, "BASE_GONE")) sent = undefined;
      plan = undefined;
    }
  }
}

/** A conversation's first hook cannot know that the session already has these very files. */
function addsNothing({ parts, captures }: Snapshot, parent: Checkpoint): boolean {
  const same = captures.every(({ name, digest }) => parent.parts[workspacePartNames(name).index]?.sha256 === digest);
  return same && Object.keys(parts).length === 0;
}

/** Whether someone else has taken the head from this machine. */
function hasLostHead(head: Checkpoint, position: Position, baseExists: boolean, waiting: Entry | undefined): boolean {
  // A new sandbox takes over, unless the head was saved while its own first checkpoint waited in the queue.
  if (!position.base) return waiting !== undefined && head.createdAt > waiting.queuedAt && !isOwn(head, position);
  // Only moving the head to this machine's own branch gives it back.
  if (position.aside) return !(head.id === position.base.id && isOwn(head, position));
  // Deleting the head moves it back, which replaces nobody.
  if (!baseExists) return !(isOwn(head, position) || head.id === position.base.parent);
  return head.id !== position.base.id;
}

const isOwn = (head: Checkpoint, position: Position): boolean => head.metadata.sandbox === position.sandbox;

/** The status belongs to whoever has the head. */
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
