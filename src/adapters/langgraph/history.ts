import { concatBytes } from "../../protocol/delta.js";
import { HISTORY_TYPE, readHeader, serialise, serialisedOf } from "./layout.js";
import type { Known } from "./memory.js";
import { toName } from "./names.js";
import { openAll, type Store } from "./reader.js";
import { encodeRecords, sortWrites, type Write } from "./records.js";

/**
 * LangGraph rebuilds a delta channel from its ancestors' writes, but any ancestor may be deleted, expire, or be left
 * behind by a fork. So each checkpoint holds the channel's whole history since its last snapshot. Being its parent's
 * history and a little more, that costs only the little more.
 */
export type Histories = Map<string, Uint8Array>;

/** The histories that lead to a checkpoint's values. */
export async function historiesAt(store: Store, known: Known, channels: readonly string[]): Promise<Histories> {
  const histories: Histories = new Map();
  const unheld: string[] = [];
  for (const channel of channels) {
    const part = known.parts.get(toName(channel));
    if (part?.contentType === HISTORY_TYPE) histories.set(channel, part.bytes);
    else unheld.push(channel);
  }
  return new Map([...histories, ...(await walk(store, known, unheld))]);
}

/** The histories for a child of `parent`, whose step made `writes`. */
export async function historiesAfter(
  store: Store,
  parent: Known,
  writes: readonly Write[],
  channels: readonly string[],
): Promise<Histories> {
  const starts: Histories = new Map();
  for (const channel of channels) {
    const start = await startAt(store, parent, channel);
    if (start) starts.set(channel, start);
  }
  const unheld = channels.filter((channel) => !starts.has(channel));
  const sorted = sortWrites(writes);
  return new Map(
    [...starts, ...(await walk(store, parent, unheld))].map(([channel, start]) => {
      const added = recordsOf(sorted, channel);
      return [channel, added.length === 0 ? start : concatBytes([start, added])];
    }),
  );
}

/** For channels that no checkpoint marked as delta channels: what the ancestors that are left still tell. */
async function walk(store: Store, from: Known, channels: readonly string[]): Promise<Histories> {
  const newestFirst = new Map(channels.map((channel) => [channel, [] as Uint8Array[]]));
  const unfinished = new Map(newestFirst);
  if (unfinished.size > 0 && from.parentKey !== undefined) {
    const ancestors = openAll(store, (content) =>
      store.cairn.checkpoints.ancestors(from.id, { ...content, limit: 100 }),
    );
    for await (const { known, writes } of ancestors) {
      for (const [channel, pieces] of unfinished) {
        pieces.push(recordsOf(writes, channel));
        const start = await startAt(store, known, channel);
        if (!start) continue;
        pieces.push(start);
        unfinished.delete(channel);
      }
      if (unfinished.size === 0) break;
    }
  }
  return new Map([...newestFirst].map(([channel, pieces]) => [channel, concatBytes(pieces.reverse())]));
}

/** All that a checkpoint holds of a channel, as a history: its own, or its value as a seed. */
async function startAt({ saver }: Store, known: Known, channel: string): Promise<Uint8Array | undefined> {
  const part = known.parts.get(toName(channel));
  if (part?.contentType === HISTORY_TYPE) return part.bytes;
  const seed = part && serialisedOf(part);
  if (seed) return encodeRecords([seed]);
  const values = (await readHeader(saver.serde, known.parts)).checkpoint.channel_values;
  return Object.hasOwn(values, channel) ? encodeRecords([await serialise(saver.serde, values[channel])]) : undefined;
}

function recordsOf(writes: readonly Write[], channel: string): Uint8Array {
  return encodeRecords(writes.filter((write) => write.channel === channel));
}
