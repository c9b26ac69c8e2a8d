import { type Entry, entriesOf } from "./entries.js";
import { findNew } from "./new-records.js";
import { type History, readBefore } from "./records.js";

const ENOUGH_ENTRIES = 60;
const ENOUGH_BYTES = 1_000_000;

/** What a history is compared with: its parent's, `same` if that is identical or unknown, `none` if it has none. */
export type Baseline = History | "same" | "none";

export interface Passage {
  entries: Entry[];
  /** The bytes before it, not yet read. */
  start: number;
}

/** About a screenful or more of the entries before `end`. */
export async function readPassage(history: History, end: number, baseline: Baseline): Promise<Passage> {
  let entries: Entry[] = [];
  let start = end;
  const shown = (): number => entries.filter(({ item }) => item.kind !== "event").length;
  while (start > 0 && end - start < ENOUGH_BYTES && shown() < ENOUGH_ENTRIES) {
    const { records, start: reached } = await readBefore(history, start);
    const isNew = typeof baseline === "string" ? undefined : await findNew(records, history.size, baseline);
    const earlier = records.flatMap((record, index) => entriesOf(record, isNew?.[index] ?? baseline === "none"));
    entries = [...earlier, ...entries];
    start = reached;
  }
  return { entries, start };
}
