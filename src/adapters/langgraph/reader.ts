import {
  type CheckpointPendingWrite,
  type CheckpointTuple,
  maxChannelVersion,
  type SerializerProtocol,
  TASKS,
} from "@langchain/langgraph-checkpoint";
import type { Cairn, Checkpoint, CheckpointListParams, HeldParts, IncludeParams } from "../../client/index.js";
import { unlessMissing } from "../shared/client.js";
import { deserialise, HEADER, type Header, readChannels, readHeader } from "./layout.js";
import type { Known, Memory } from "./memory.js";
import { type Address, configOf, fromName, type Place } from "./names.js";
import type { Write } from "./records.js";
import { attachedWrites } from "./writes.js";

/** What the parts of the saver share. */
export interface Store {
  cairn: Cairn;
  memory: Memory;
  /** LangGraph lets a saver's serialiser be replaced at any time. */
  saver: { serde: SerializerProtocol };
  parentSession: string | undefined;
}

/** A checkpoint that was just read. Its values are still bytes. */
export interface Opened {
  known: Known;
  header: Header;
  writes: Write[];
}

const CONTENT: IncludeParams = { include: ["deltas", "attachments"] };

export function unlessGone<Result>(
  store: Store,
  session: string,
  request: Promise<Result>,
): Promise<Result | undefined> {
  return unlessMissing(request, { cairn: store.cairn, session, limited: store.parentSession !== undefined });
}

/** The checkpoint with this key, or else the head, in one request that brings only what is not held. */
export function read(store: Store, place: Place, key: string | undefined): Promise<Opened | undefined> {
  return store.memory.rememberRead(place, () => fetchOpened(store, place, key));
}

async function fetchOpened(store: Store, place: Place, key: string | undefined): Promise<Opened | undefined> {
  const { cairn, memory } = store;
  const { session, namespace } = place;
  const base = (key !== undefined && memory.get({ ...place, key })) || memory.last(place);
  const query = { ...CONTENT, namespace, have: base?.id };
  const request =
    key === undefined
      ? cairn.sessions.latest(session, query)
      : cairn.checkpoints.list({ ...query, session, key, limit: 1 }).first();
  const checkpoint = await unlessGone(store, session, request);
  if (!checkpoint) return undefined;
  if (!isGraphs(checkpoint)) {
    // Starting afresh would hide the thread's history without a word.
    throw new Error(
      `The checkpoint ${checkpoint.id} of the session ${JSON.stringify(session)} was not saved by LangGraph. ` +
        "Restore one that was, or use another thread_id.",
    );
  }
  return open(store, checkpoint, base?.parts);
}

/** Opens the items of a list one at a time: a page of deltas is small, but its checkpoints together are not. */
export async function* openAll(
  store: Store,
  list: (content: Pick<CheckpointListParams, "include">) => AsyncIterable<Checkpoint>,
): AsyncGenerator<Opened, void> {
  let held: HeldParts | undefined;
  for await (const checkpoint of list(CONTENT)) {
    if (!isGraphs(checkpoint)) continue;
    const opened = await open(store, checkpoint, held);
    held = opened.known.parts;
    yield opened;
  }
}

export async function toTuple(store: Store, opened: Opened, threadId: unknown): Promise<CheckpointTuple> {
  const { serde } = store.saver;
  const { known, header, writes } = opened;
  const channel_values = { ...header.checkpoint.channel_values, ...(await readChannels(serde, known.parts)) };
  const checkpoint = { ...header.checkpoint, id: fromName(known.key), channel_values };
  const parent: Address | undefined = header.parent === undefined ? undefined : { ...known, key: header.parent };
  if (checkpoint.v < 4 && parent) {
    // Before version 4, a checkpoint's sends were its parent's writes.
    const sends = (await read(store, parent, parent.key))?.writes.filter(({ channel }) => channel === TASKS) ?? [];
    channel_values[TASKS] = await Promise.all(sends.map((send) => deserialise(serde, send)));
    const versions = Object.values(checkpoint.channel_versions);
    const version = versions.length > 0 ? maxChannelVersion(...versions) : 1;
    checkpoint.channel_versions = { ...checkpoint.channel_versions, [TASKS]: version };
  }
  return {
    config: configOf(known, threadId),
    checkpoint,
    metadata: header.metadata,
    ...(parent && { parentConfig: configOf(parent, threadId) }),
    pendingWrites: await toPendingWrites(serde, writes),
  };
}

export function toPendingWrites(serde: SerializerProtocol, writes: Write[]): Promise<CheckpointPendingWrite[]> {
  return Promise.all(
    writes.map(
      async (write): Promise<CheckpointPendingWrite> => [write.task, write.channel, await deserialise(serde, write)],
    ),
  );
}

function isGraphs(checkpoint: Checkpoint): checkpoint is Checkpoint & { key: string } {
  return checkpoint.key !== null && Object.hasOwn(checkpoint.parts, HEADER);
}

async function open(store: Store, checkpoint: Checkpoint & { key: string }, held?: HeldParts): Promise<Opened> {
  const { cairn } = store;
  const [parts, writes] = await Promise.all([
    cairn.content.resolve(checkpoint, { held }),
    attachedWrites(cairn, checkpoint),
  ]);
  const header = await readHeader(store.saver.serde, parts);
  const { id, session, namespace, key, sequence } = checkpoint;
  // The graph changes the versions that it is given.
  const versions = { ...header.checkpoint.channel_versions };
  return {
    known: { id, session, namespace, key, sequence, parentKey: header.parent, versions, parts },
    header,
    writes,
  };
}
