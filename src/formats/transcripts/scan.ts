import { valueToText } from "../text/json-values.js";
import { entriesOfRecord } from "./entries.js";
import type { Item } from "./items.js";
import { endOf, recordsAfter, type Transcript } from "./records.js";

/** A scan notes a stop after this many records, or bytes. */
const STOP_RECORDS = 60;
const STOP_BYTES = 256_000;

/** Where an entry lies: its key, and the range of its record. */
export interface Place {
  key: string;
  start: number;
  end: number;
}

/** The outcome of reading a whole transcript. Each list is in the transcript's order. */
export interface Scan {
  found: Place[];
  /**
   * The starts of some records. A transcript can only be read backwards from the start of a record, so these let a view
   * open it in the middle, and go on from there.
   */
  stops: number[];
  /** The ends of the records that were too long to read. */
  unread: number[];
}

/** All the text of an item that a search looks at. An agent's own bookkeeping has none. */
export function searchedText(item: Item): string {
  if (item.kind === "call") return `${item.name} ${valueToText(item.input, 0)}`;
  return item.kind === "event" ? "" : item.text;
}

/**
 * Finds the items that match in the records that end after the offset `from`. It holds one slice at a time, so the
 * transcript may have any size. `onProgress` gets the share that has been read, from 0 to 1.
 */
export async function scanTranscript(
  transcript: Transcript,
  from: number,
  matches: (item: Item) => boolean,
  onProgress?: (share: number) => void,
): Promise<Scan> {
  const scan: Scan = { found: [], stops: [], unread: [] };
  let sinceStop = 0;
  for await (const records of recordsAfter(transcript, from)) {
    for (const record of records.toReversed()) {
      const [start, end] = [record.start, endOf(record)];
      if (record.warning) scan.unread.push(end);
      else if (++sinceStop >= STOP_RECORDS || (scan.stops.at(-1) ?? transcript.size) - start >= STOP_BYTES) {
        scan.stops.push(start);
        sinceStop = 0;
      }
      for (const { key, item } of entriesOfRecord(record, false).reverse()) {
        if (matches(item)) scan.found.push({ key, start, end });
      }
    }
    onProgress?.((transcript.size - (records[0]?.start ?? from)) / (transcript.size - from));
  }
  return { found: scan.found.reverse(), stops: scan.stops.reverse(), unread: scan.unread.reverse() };
}

/** Joins the scan of another transcript, which has the same first `shared` bytes, to the scan of what follows them. */
export function joinScans(other: Scan, shared: number, rest: Scan): Scan {
  return {
    found: [...other.found.filter(({ end }) => end <= shared), ...rest.found],
    stops: [...other.stops.filter((stop) => stop < shared), ...rest.stops],
    unread: [...other.unread.filter((end) => end <= shared), ...rest.unread],
  };
}
