import { isCairnError } from "../../client/index.js";
import { messageLines } from "../../formats/langgraph/messages.js";
import { isHistoryType, isLangGraphCheckpoint } from "../../formats/langgraph/parts.js";
import { formatBytes } from "../../formats/text/byte-size.js";
import { isJsonLinesType, isJsonType } from "../../formats/text/content-type.js";
import { compareTranscripts, readRecordsAfter, type TranscriptChange } from "../../formats/transcripts/compare.js";
import { MAX_DOCUMENT_BYTES, openTranscript, transcriptOfLines } from "../../formats/transcripts/open.js";
import type { Transcript } from "../../formats/transcripts/records.js";
import { commonStart } from "../../protocol/delta.js";
import { type CheckpointContents, type ParentContents, partOf, partSource, WHOLE_READ_BYTES } from "./contents.js";

/** A part of a checkpoint, opened as a transcript. */
export interface Conversation {
  contents: CheckpointContents;
  part: string;
  transcript: Transcript;
  /** What a reader must know about how it was read. */
  note?: string;
}

/** How a conversation differs from an earlier one. No record within its first `shared` bytes is new. */
export type ConversationChange = TranscriptChange & { shared: number };

const REPLAYED = "Rebuilt from the channel's writes, as LangGraph's reducer for messages does. State lists the writes.";
const NOT_REPLAYED = `The channel is over ${formatBytes(MAX_DOCUMENT_BYTES)}, so this is what is stored, and not the messages that it comes to. Replaced and removed ones may be among it.`;
const TOO_LARGE = `The channel is over ${formatBytes(MAX_DOCUMENT_BYTES)}, which is more than the page decodes. Read it with LangGraph.`;
const ALL_NEW: ConversationChange = { isNew: () => true, removed: [], shared: 0 };

/** Undefined if the checkpoint has no such part, or if the part is a value that holds no messages. */
export async function openConversation(
  contents: CheckpointContents,
  part: string,
  signal: AbortSignal,
): Promise<Conversation | undefined> {
  const described = partOf(contents, part);
  if (!described) return undefined;
  const { size, contentType } = described;
  const source = partSource(contents, part, signal);
  const isChannel = isLangGraphCheckpoint(contents);
  const isHistory = isChannel && isHistoryType(contentType);
  if (isChannel && size <= MAX_DOCUMENT_BYTES) {
    const lines = messageLines(contentType, await source.read(0, size));
    if (lines) return { contents, part, transcript: transcriptOfLines(lines), note: isHistory ? REPLAYED : undefined };
    // JSON may still have messages further down, as any other part may.
    if (!isJsonType(contentType)) return undefined;
  } else if (isChannel && !isJsonType(contentType) && !isJsonLinesType(contentType)) throw new Error(TOO_LARGE);
  const transcript = await openTranscript(source, contentType);
  return transcript && { contents, part, transcript, note: isHistory ? NOT_REPLAYED : undefined };
}

/** Whether a conversation is read from the server range by range, and not held in memory. */
export function isReadByRange({ transcript }: Conversation): boolean {
  return !transcript.isExtracted && transcript.size > WHOLE_READ_BYTES;
}

/** How many bytes two conversations are known to share at their start. They may share more. */
export async function sharedStart(one: Conversation, other: Conversation, signal: AbortSignal): Promise<number> {
  if (isReadByRange(one) && isReadByRange(other)) return one.contents.sharedStart(one.part, other.contents, signal);
  const size = Math.min(one.transcript.size, other.transcript.size);
  return size === 0 ? 0 : commonStart(await one.transcript.read(0, size), await other.transcript.read(0, size));
}

/** Compares a conversation with the same part of another checkpoint. Undefined if too much of the two differs. */
export async function changeSince(
  earlier: CheckpointContents,
  conversation: Conversation,
  signal: AbortSignal,
): Promise<ConversationChange | undefined> {
  const { contents, part, transcript } = conversation;
  const hash = partOf(earlier, part)?.sha256;
  if (hash !== undefined && hash === partOf(contents, part)?.sha256)
    return { isNew: () => false, removed: [], shared: transcript.size };
  const before = await openConversation(earlier, part, signal);
  if (!before) return ALL_NEW;
  const shared = await sharedStart(before, conversation, signal);
  const change = await compareTranscripts(before.transcript, transcript, shared);
  return change && { ...change, shared };
}

/** Compares a conversation with its parent's. If that cannot be done, it returns the reason as a sentence. */
export async function changeSinceParent(
  parent: ParentContents,
  conversation: Conversation,
  signal: AbortSignal,
): Promise<ConversationChange | string> {
  if (parent === "none") return ALL_NEW;
  if (parent === "unknown") return "Its parent is gone or out of reach, so nothing is marked as new.";
  if (parent === "unshared") return "";
  try {
    const change = await changeSince(parent, conversation, signal);
    return change ?? "Too much of it differs from its parent's to mark what is new.";
  } catch (error) {
    if (!isCairnError(error, "NOT_FOUND", "DATA_CORRUPT")) throw error;
    return "Its parent's conversation could not be read, so nothing is marked as new.";
  }
}

/** Takes the marks off the messages that a subgraph was handed by the graph that called it. */
export async function withoutInherited(
  change: ConversationChange,
  caller: CheckpointContents,
  { part }: Conversation,
  signal: AbortSignal,
): Promise<ConversationChange> {
  const inherited = await openConversation(caller, part, signal);
  if (!inherited?.transcript.isExtracted) return change;
  const texts = new Set((await readRecordsAfter(inherited.transcript, 0)).map(({ text }) => text));
  return { ...change, isNew: (record) => change.isNew(record) && !texts.has(record.text) };
}
