import {
  type CheckpointPendingWrite,
  type CheckpointTuple,
  maxChannelVersion,
  type SerializerProtocol,
  TASKS,
} from "@langchain/langgraph-checkpoint";
import {
  type Cairn,
  type Checkpoint,
  type CheckpointListParams,
  type HeldParts,
  type IncludeParams,
  isCairnError,
  type Retention,
  type Source,
} from "../../client/index.js";
import { unlessMissing } from "../shared/client.js";
import { BREAKPOINT } from "./breakpoints.js";
import type { CheckpointCache, RawCheckpoint } from "./cache.js";
import { deserialise, HEADER, type Header, readChannels, readHeader } from "./layout.js";
import { type Address, configOf, fromName, type Place } from "./names.js";
import type { Outbox } from "./outbox.js";
import { attachedWrites } from "./pending-writes.js";
import type { Write } from "./records.js";
import type { ThreadBytes } from "./thread-bytes.js";

/** The state that the saver's functions share. */
export interface SaverContext {
  cairn: Cairn;
  cache: CheckpointCache;
  threadBytes: ThreadBytes;
  outbox: Outbox;
  /** The saver itself, and not its `serde`, because LangGraph may replace the serialiser at any time. */
  saver: { serde: SerializerProtocol };
  parentSession: string | undefined;
  retention: Retention | undefined;
}

/** A checkpoint that was just read. Its values are still bytes. */
export interface FetchedCheckpoint {
  raw: RawCheckpoint;
  header: Header;
  writes: Write[];
  /** True if a fork or a restore made it, to do a step again. */
  isReplay: boolean;
  /** True if a run has stopped here at a breakpoint. */
  isAtBreakpoint: boolean;
  leaseVersion: number | undefined;
}

const CONTENT: IncludeParams = { include: ["deltas", "attachments"] };

export function unlessThreadMissing<Result>(
  context: SaverContext,
  session: string,
  request: Promise<Result>,
): Promise<Result | undefined> {
  return unlessMissing(request, { cairn: context.cairn, session, limited: context.parentSession !== undefined });
}

/**
 * Reads the checkpoint with this key, or the head if there is no key. The server sends only the bytes that the cache
 * lacks.
 */
export function read(
  context: SaverContext,
  place: Place,
  key: string | undefined,
): Promise<FetchedCheckpoint | undefined> {
  return context.cache.addFetched(place, () => fetchCheckpoint(context, place, key));
}

async function fetchCheckpoint(
  context: SaverContext,
  place: Place,
  key: string | undefined,
): Promise<FetchedCheckpoint | undefined> {
  const { cairn, cache } = context;
  const { session, namespace } = place;
  const base = (key !== undefined && cache.get({ ...place, key })) || cache.last(place);
  const query = { ...CONTENT, namespace, have: base?.id };
  const find = (): Promise<Checkpoint | undefined> => {
    const request =
      key === undefined
        ? cairn.sessions.latest(session, query)
        : cairn.checkpoints.list({ ...query, session, key, limit: 1 }).first();
    return unlessThreadMissing(context, session, request);
  };
  // A subgraph reads while the root's first save makes the thread. A limited token may then be refused a session that
  // exists by the time the refusal is looked into, so it asks once more.
  const checkpoint = await find().catch((error) => {
    if (context.parentSession === undefined || !isCairnError(error, "FORBIDDEN")) throw error;
    return find();
  });
  if (!checkpoint) return undefined;
  if (!isSavedByLangGraph(checkpoint)) {
    // Returning nothing would make the graph start again, and silently hide the thread's history.
    throw new Error(
      `The checkpoint ${checkpoint.id} of the session ${JSON.stringify(session)} was not saved by LangGraph. ` +
        "Restore one that was, or use another thread_id.",
    );
  }
  if (key === undefined && (await completeOldRestore(cairn, checkpoint))) return fetchCheckpoint(context, place, key);
  // A run that resumes from this checkpoint puts its pending writes into the next one.
  const onRead = (source: Source, bytes: Uint8Array): void =>
    context.threadBytes.update(session, (recent) => recent.add(source, namespace, bytes));
  const fetched = await resolveCheckpoint(context, checkpoint, base?.parts, onRead);
  if (checkpoint.id === base?.id) return fetched;
  if (namespace === "") context.threadBytes.adoptByProducts(session, checkpoint.metadata.byProducts);
  // A subgraph hands its channels to its caller when it ends, also those that it filled in another process.
  else context.threadBytes.update(session, (recent) => recent.addRead(namespace, fetched.raw.parts));
  return fetched;
}

/**
 * A restore by version 0.1.0 only moved the head, so the work that was done from there would count as done. If that is
 * how this head came about, this restores it again, and returns true. A token that cannot write cannot run the graph.
 */
async function completeOldRestore(cairn: Cairn, { id, role, restoreCount }: Checkpoint): Promise<boolean> {
  if (role !== "main" || restoreCount === 0 || (await cairn.checkpoints.moment(id)).stands) return false;
  try {
    await cairn.checkpoints.restore(id, { expectedHead: id });
  } catch (error) {
    if (isCairnError(error, "FORBIDDEN")) return false;
    if (!isCairnError(error, "HEAD_MOVED")) throw error;
  }
  return true;
}

/**
 * Resolves the checkpoints of a list one at a time. Each comes as a delta against the one before it, so a page is
 * small, but all its checkpoints in full might not fit in memory.
 */
export async function* resolveEach(
  context: SaverContext,
  list: (content: Pick<CheckpointListParams, "include">) => AsyncIterable<Checkpoint>,
): AsyncGenerator<FetchedCheckpoint, void> {
  let held: HeldParts | undefined;
  for await (const checkpoint of list(CONTENT)) {
    if (!isSavedByLangGraph(checkpoint)) continue;
    const fetched = await resolveCheckpoint(context, checkpoint, held);
    held = fetched.raw.parts;
    yield fetched;
  }
}

export async function toTuple(
  context: SaverContext,
  fetched: FetchedCheckpoint,
  threadId: unknown,
): Promise<CheckpointTuple> {
  const { serde } = context.saver;
  const { raw, header, writes } = fetched;
  const channel_values = { ...header.checkpoint.channel_values, ...(await readChannels(serde, raw.parts)) };
  const checkpoint = { ...header.checkpoint, id: fromName(raw.key), channel_values };
  const parent: Address | undefined = header.parent === undefined ? undefined : { ...raw, key: header.parent };
  if (checkpoint.v < 4 && parent) {
    // Before version 4, a checkpoint's sends were its parent's writes.
    const sends = (await read(context, parent, parent.key))?.writes.filter(({ channel }) => channel === TASKS) ?? [];
    channel_values[TASKS] = await Promise.all(sends.map((send) => deserialise(serde, send)));
    const versions = Object.values(checkpoint.channel_versions);
    const version = versions.length > 0 ? maxChannelVersion(...versions) : 1;
    checkpoint.channel_versions = { ...checkpoint.channel_versions, [TASKS]: version };
  }
  return {
    config: configOf(raw, threadId),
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

function isSavedByLangGraph(checkpoint: Checkpoint): checkpoint is Checkpoint & { key: string } {
  return checkpoint.key !== null && Object.hasOwn(checkpoint.parts, HEADER);
}

async function resolveCheckpoint(
  context: SaverContext,
  checkpoint: Checkpoint & { key: string },
  held?: HeldParts,
  onAttachment?: (source: Source, bytes: Uint8Array) => void,
): Promise<FetchedCheckpoint> {
  const { cairn } = context;
  const [parts, writes] = await Promise.all([
    cairn.content.resolve(checkpoint, { held }),
    attachedWrites(cairn, checkpoint, onAttachment),
  ]);
  const header = await readHeader(context.saver.serde, parts);
  const { id, session, namespace, key, sequence } = checkpoint;
  // The graph changes the versions that it is given.
  const versions = { ...header.checkpoint.channel_versions };
  return {
    raw: { id, session, namespace, key, sequence, parentKey: header.parent, versions, parts },
    header,
    writes,
    isReplay: checkpoint.replayOf !== undefined,
    isAtBreakpoint: Object.hasOwn(checkpoint.attachments ?? {}, BREAKPOINT),
    leaseVersion: checkpoint.leaseVersion,
  };
}
