import { isCairnError } from "../../client/index.js";
import { openHistory } from "../../formats/transcripts/open.js";
import { type Baseline, type Passage, readPassage } from "../../formats/transcripts/read-entries.js";
import type { History } from "../../formats/transcripts/records.js";
import { type Contents, type Parent, partOf, partSource } from "../data/contents.js";

export interface Opened {
  last: Passage;
  before(end: number): Promise<Passage>;
}

function historyIn(contents: Contents, name: string, signal: AbortSignal): Promise<History | undefined> {
  return openHistory(partSource(contents, name, signal), partOf(contents, name)?.contentType ?? "");
}

async function baselineOf(contents: Contents, parent: Parent, name: string, signal: AbortSignal): Promise<Baseline> {
  if (typeof parent === "string") return parent === "none" ? "none" : "same";
  const before = partOf(parent, name);
  if (!before) return "none";
  if (before.sha256 !== undefined && before.sha256 === partOf(contents, name)?.sha256) return "same";
  try {
    return (await historyIn(parent, name, signal)) ?? "none";
  } catch (error) {
    if (isCairnError(error, "NOT_FOUND", "DATA_CORRUPT")) return "same";
    throw error;
  }
}

export async function open(
  contents: Contents,
  parent: Parent,
  name: string,
  signal: AbortSignal,
): Promise<Opened | null> {
  const [history, baseline] = await Promise.all([
    historyIn(contents, name, signal),
    baselineOf(contents, parent, name, signal),
  ]);
  if (!history) return null;
  const before = (end: number): Promise<Passage> => readPassage(history, end, baseline);
  return { last: await before(history.size), before };
}
