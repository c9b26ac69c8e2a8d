import { compareWritesSortKeys, WRITES_IDX_MAP } from "@langchain/langgraph-checkpoint";
import type { Write } from "../../formats/langgraph/records.js";

export * from "../../formats/langgraph/records.js";

export function indexOfWrite(channel: string, position: number): number {
  return Object.hasOwn(WRITES_IDX_MAP, channel) ? (WRITES_IDX_MAP[channel] as number) : position;
}

/** Sorts writes into the order in which a running graph applies them. */
export function sortWrites(writes: Iterable<Write>): Write[] {
  return [...writes].sort((a, b) => compareWritesSortKeys([a.path, a.task, a.index], [b.path, b.task, b.index]));
}
