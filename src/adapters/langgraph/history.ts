import { concatBytes } from "../../protocol/delta.js";
import type { RawCheckpoint } from "./cache.js";
import { HISTORY_TYPE, readHeader, serialise, serialisedOf } from "./layout.js";
import { toName } from "./names.js";
import { resolveEach, type SaverContext } from "./read.js";
import { encodeRecords, sortWrites, type Write } from "./records.js";

/**
 * LangGraph rebuilds a delta channel from its ancestors' writes, but any ancestor may be deleted, expire, or be left
 * behind by a fork. So each checkpoint holds the channel's whole history since its last snapshot. Being its parent's
 * history and a little more, that costs only the little more.
 */
export type Histories = Map<string, Uint8Array>;

/** The histories that lead to a checkpoint's values. */
export async function historiesAt(
  context: SaverContext,
  raw: RawCheckpoint,
  channels: readonly string[],
): Promise<Histories> {
  const histories: Histories = new Map();
  const missing: string[] = [];
  for (const channel of channels) {
    const part = raw.parts.get(toName(channel));
    if (part?.contentType === HISTORY_TYPE) histories.set(channel, part.bytes);
    else missing.push(channel);
  }
  return new Map([...histories, ...(await historiesFromAncestors(context, raw, missing))]);
}

/** The histories for a child of `parent`, whose step made `writes`. */
export async function historiesAfter(
  context: SaverContext,
  parent: RawCheckpoint,
  writes: readonly Write[],
  channels: readonly string[],
): Promise<Histories> {
  const starts: Histories = new Map();
  for (const channel of channels) {
    const start = await startAt(context, parent, channel);
    if (start) starts.set(channel, start);
  }
  const missing = channels.filter((channel) => !starts.has(channel));
  const sorted = sortWrites(writes);
  return new Map(
    [...starts, ...(await historiesFromAncestors(context, parent, missing))].map(([channel, start]) => {
      const added = recordsOf(sorted, channel);
      return [channel, added.length === 0 ? start : concatBytes([start, added])];
    }),
  );
}

/** For channels that no checkpoint marked as delta channels: what the ancestors that are left still tell. */
async function historiesFromAncestors(
  context: SaverContext,
  from: RawCheckpoint,
  channels: readonly string[],
): Promise<Histories> {
  const newestFirst = new Map(channels.map((channel) => [channel, [] as Uint8Array[]]));
  const unfinished = new Map(newestFirst);
  if (unfinished.size > 0 && from.parentKey !== undefined) {
    const ancestors = resolveEach(context, (content) =>
      context.cairn.checkpoints.ancestors(from.id, { ...content, limit: 100 }),
    );
    for await (const { raw, writes } of ancestors) {
      for (const [channel, pieces] of unfinished) {
        pieces.push(recordsOf(writes, channel));
        const start = await startAt(context, raw, channel);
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
async function startAt({ saver }: SaverContext, raw: RawCheckpoint, channel: string): Promise<Uint8Array | undefined> {
  const part = raw.parts.get(toName(channel));
  if (part?.contentType === HISTORY_TYPE) return part.bytes;
  const seed = part && serialisedOf(part);
  if (seed) return encodeRecords([seed]);
  const values = (await readHeader(saver.serde, raw.parts)).checkpoint.channel_values;
  return Object.hasOwn(values, channel) ? encodeRecords([await serialise(saver.serde, values[channel])]) : undefined;
}

function recordsOf(writes: readonly Write[], channel: string): Uint8Array {
  return encodeRecords(writes.filter((write) => write.channel === channel));
}
