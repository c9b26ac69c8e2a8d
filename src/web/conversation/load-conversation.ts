import { isCairnError } from "../../client/index.js";
import { openTranscript } from "../../formats/transcripts/open.js";
import { type Baseline, type EntrySlice, readEntriesBefore } from "../../formats/transcripts/read-entries.js";
import type { Transcript } from "../../formats/transcripts/records.js";
import { type CheckpointContents, type ParentContents, partOf, partSource } from "../data/contents.js";

/** The newest entries of a conversation, and a function that reads the entries before an offset. */
export interface LoadedConversation {
  newest: EntrySlice;
  readEarlier(end: number): Promise<EntrySlice>;
}

function openPartAsTranscript(
  contents: CheckpointContents,
  name: string,
  signal: AbortSignal,
): Promise<Transcript | undefined> {
  return openTranscript(partSource(contents, name, signal), partOf(contents, name)?.contentType ?? "");
}

/**
 * Finds what the part `name` is compared with, to mark its new entries. If the parent's part is gone or damaged, the
 * conversation is still shown, with no entry marked.
 */
async function baselineOf(
  contents: CheckpointContents,
  parent: ParentContents,
  name: string,
  signal: AbortSignal,
): Promise<Baseline> {
  if (typeof parent === "string") return parent === "none" ? "none" : "same";
  const before = partOf(parent, name);
  if (!before) return "none";
  if (before.sha256 !== undefined && before.sha256 === partOf(contents, name)?.sha256) return "same";
  try {
    return (await openPartAsTranscript(parent, name, signal)) ?? "none";
  } catch (error) {
    if (isCairnError(error, "NOT_FOUND", "DATA_CORRUPT")) return "same";
    throw error;
  }
}

/**
 * Loads the end of the conversation in the part `name`. Returns null if the part is a JSON document with no messages.
 */
export async function loadConversation(
  contents: CheckpointContents,
  parent: ParentContents,
  name: string,
  signal: AbortSignal,
): Promise<LoadedConversation | null> {
  const [transcript, baseline] = await Promise.all([
    openPartAsTranscript(contents, name, signal),
    baselineOf(contents, parent, name, signal),
  ]);
  if (!transcript) return null;
  const readEarlier = (end: number): Promise<EntrySlice> => readEntriesBefore(transcript, end, baseline);
  return { newest: await readEarlier(transcript.size), readEarlier };
}
