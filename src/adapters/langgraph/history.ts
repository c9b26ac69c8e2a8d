import { concatBytes } from "../../protocol/delta.js";
import type { RawCheckpoint } from "./cache.js";
import { HISTORY_TYPE, readHeader, serialise, serialisedOf } from "./layout.js";
import { toName } from "./names.js";
import { resolveEach, type SaverContext } from "./read.js";
import { encodeRecords, sortWrites, type Write } from "./records.js";

/**
 * The history of each delta channel, by channel: its last snapshot and the writes since then, as encoded records.
 *
 * LangGraph normally rebuilds a delta channel from the writes of a checkpoint's ancestors. In Cairn an ancestor may be
 * deleted, expire, or be left behind by a fork. So each checkpoint stores the whole history as a part. That part is its
 * parent's plus the new writes, so only the new writes are sent and stored.
 */
export type Histories = Map<string, Uint8Array>;

/** The histories from which a checkpoint's delta channels are rebuilt. */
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

/**
 * Builds the histories of channels for which the checkpoint stores none. It collects the writes of the surviving
 * ancestors, back to the nearest one that has a history or a value for the channel.
 */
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

/**
 * What a checkpoint stores for a channel, in the form of a history: its history part, or else its value as the first
 * record, the seed. Undefined if it stores neither.
 */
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
