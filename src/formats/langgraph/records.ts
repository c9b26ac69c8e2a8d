import { concatBytes } from "../../protocol/delta.js";

/** A value as the graph's serialiser wrote it. */
export interface Serialised {
  type: string;
  bytes: Uint8Array;
}

export interface Write extends Serialised {
  task: string;
  path: string;
  /** Its place among its task's writes. Negative for an error, a schedule, an interrupt or a resume. */
  index: number;
  channel: string;
}

/** One record of a delta channel's history. The first may be a seed, the value to start from. The rest are writes. */
export type ChannelRecord = Serialised | Write;

const NEWLINE = Uint8Array.of(10);

export function isWrite(record: ChannelRecord): record is Write {
  return "task" in record;
}

/**
 * Each record is a line of JSON that describes it, then its bytes untouched and a newline.
 * With the default serialiser that is JSONL, and a value shares its bytes with the same value in a snapshot.
 */
export function encodeRecords(records: readonly ChannelRecord[]): Uint8Array {
  const encoder = new TextEncoder();
  return concatBytes(
    records.flatMap(({ bytes, ...fields }) => [
      encoder.encode(`${JSON.stringify({ ...fields, size: bytes.length })}\n`),
      bytes,
      NEWLINE,
    ]),
  );
}

export function decodeRecords(content: Uint8Array): ChannelRecord[] {
  const decoder = new TextDecoder();
  const records: ChannelRecord[] = [];
  for (let at = 0; at < content.length; ) {
    const start = content.indexOf(10, at) + 1;
    const { size, ...fields } = start > 0 ? JSON.parse(decoder.decode(content.subarray(at, start))) : { size: -1 };
    if (!(size >= 0) || content[start + size] !== 10) {
      throw new Error(`The stored writes of a LangGraph checkpoint are malformed at byte ${at}`);
    }
    records.push({ ...fields, bytes: content.subarray(start, start + size) });
    at = start + size + 1;
  }
  return records;
}
