// How the LangGraph savers store a checkpoint as parts, for the code that reads one without LangGraph.

import type { Checkpoint } from "../../protocol/checkpoints.js";

/**
 * The name of the header part. A LangGraph checkpoint is stored as one part for each channel, which holds the channel's
 * value or, for a delta channel between snapshots, its history. Everything else goes into the header. That is a part,
 * and not Cairn's `metadata`, because only parts are encrypted.
 */
export const HEADER = "__checkpoint__";
/** The content type of pending writes and of a delta channel's history, which are lists of records, in TypeScript. */
export const HISTORY_TYPE = "application/x-ndjson";
/** Python's like of `HISTORY_TYPE`. Its records hold MessagePack, and so are not lines. */
const PYTHON_HISTORY_TYPE = "application/x-langgraph-records";
/** The content type of Python's `TranscriptChannel`, which has one record for each message. */
export const TRANSCRIPT_TYPE = "application/x-langgraph-transcript";
export const MSGPACK_TYPE = "application/msgpack";
/** The serialiser's type for JSON that holds boxes. Without any, the type and the bytes are LangGraph's own. */
export const BOXED_JSON = "boxed-json";

const OTHER_TYPE = "application/x-langgraph; type=";
const CONTENT_TYPES = new Map([
  ["json", "application/json"],
  [BOXED_JSON, "application/json; cairn=boxed"],
  ["msgpack", MSGPACK_TYPE],
  ["bytes", "application/octet-stream"],
]);

export function isLangGraphCheckpoint({ parts }: Pick<Checkpoint, "parts">): boolean {
  return Object.hasOwn(parts, HEADER);
}

export function isHistoryType(contentType: string): boolean {
  return contentType === HISTORY_TYPE || contentType === PYTHON_HISTORY_TYPE;
}

/** Whether a channel's part is a list of records, and not one value. */
export function isRecordsType(contentType: string): boolean {
  return isHistoryType(contentType) || contentType === TRANSCRIPT_TYPE;
}

/** Python's None counts too. It is stored as an empty part of a type of its own. */
export function isMsgpackType(contentType: string): boolean {
  return contentType === MSGPACK_TYPE || contentType === `${OTHER_TYPE}null`;
}

/** The content type of a part that holds a value to which the serialiser gave this type. */
export function contentTypeOf(type: string): string {
  return CONTENT_TYPES.get(type) ?? OTHER_TYPE + encodeURIComponent(type);
}

/** The serialiser's type of the value in a part. Undefined for a history, and for a part that another tool added. */
export function typeOfPart(contentType: string): string | undefined {
  if (contentType.startsWith(OTHER_TYPE)) return decodeURIComponent(contentType.slice(OTHER_TYPE.length));
  return [...CONTENT_TYPES].find(([, candidate]) => candidate === contentType)?.[0];
}
