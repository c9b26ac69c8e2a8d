import { z } from "zod";
import { CheckpointFields, MomentFields, SavedVolume } from "../../protocol/checkpoints.js";
import { hasCode } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import { Labels, SessionStatus } from "../../protocol/sessions.js";
import {
  AnyObject,
  bounded,
  ContentType,
  Count,
  Id,
  isJsonObject,
  Label,
  Name,
  Namespace,
  namedValues,
  Seconds,
  Sha256,
  Time,
} from "../../protocol/values.js";
import { parseJson } from "../model/json-body.js";
import type { JsonText } from "../platform/json.js";
import { validate } from "../platform/validate.js";
import { invalid } from "./errors.js";
import type { Frame } from "./frames.js";

/* The lines of JSON in an archive's frames. Sessions and logs are numbered from 0, and a log's revisions from 1. */

/** What one frame may hold, so that it can be imported in one batch. */
export const FRAME_RECORDS = 1000;
export const FRAME_PARTS = 10_000;
/** A frame of bytes starts with its log's number. */
export const LOG_NUMBER_BYTES = 4;

/** A number that the server will keep adding to, so it must lie well below the largest safe integer. */
const Counter = Count.max(2 ** 48);
const Millis = Time.transform((time) => Date.parse(time));
/** How a part or an attachment refers to its bytes. */
const RevisionUse = { log: Count, revision: Count.min(1), contentType: ContentType };

export const Manifest = z.strictObject({ session: Name, sessions: Count.min(1), checkpoints: Count });
export type Manifest = z.output<typeof Manifest>;

export const SessionRecord = z.strictObject({
  name: Name,
  /** The number of its parent, which comes earlier in the archive. Null only for the first session. */
  parent: Count.nullable(),
  /**
   * The name and the checkpoint of the session that it was forked from, and that session's `number` if it is earlier in
   * the archive.
   */
  forkedFrom: z.strictObject({ session: Name, checkpoint: Id, number: Count.optional() }).nullable(),
  agent: Label.nullable(),
  status: SessionStatus,
  /** Left out if there are none. */
  labels: Labels.optional(),
  vars: bounded(AnyObject),
  metadata: bounded(AnyObject),
  maxAgeSeconds: Seconds.nullable(),
  maxCount: z.int().min(1).max(LIMITS.maxCount).nullable(),
  lastSequence: Counter,
  /**
   * Whether the default namespace has ever had a head. If so, and no checkpoint is marked as that head, the head has
   * expired.
   */
  hadHead: z.boolean(),
  createdAt: Millis,
  lastActivityAt: Millis,
});

export const RevisionRecord = z.strictObject({
  log: Count,
  base: Count.min(1).nullable(),
  /** Pairs of a start and a length. A start s >= 0 is an address in the log; s < 0 is offset -1 - s in the base. */
  recipe: z.array(z.int()).max(2 * LIMITS.partRanges),
  sha256: Sha256.nullable(),
});

export const AttachmentRecord = z.strictObject({
  session: Count,
  namespace: Namespace,
  key: Name,
  name: Name,
  ...RevisionUse,
});

/** A checkpoint without `vars` has those of the one before it in its session, or none if it is the first. */
export const CheckpointRecord = z.strictObject({
  session: Count,
  sequence: Counter.min(1),
  id: Id,
  namespace: Namespace,
  key: Name.nullable(),
  parent: z.strictObject({ id: Id, sequence: Counter.min(1) }).nullable(),
  head: z.boolean(),
  ...CheckpointFields.shape,
  volumes: bounded(z.array(SavedVolume).max(LIMITS.volumes)).nullish(),
  ...MomentFields.shape,
  replayOf: Id.optional(),
  pinned: z.boolean(),
  ttlSeconds: Seconds.nullable(),
  restoreCount: Counter,
  createdBy: Id,
  createdAt: Millis,
  updatedAt: Millis.nullable(),
  parts: namedValues(z.strictObject({ ...RevisionUse, version: Name.optional() }), LIMITS.parts),
});

/** A record as an export writes it: users' JSON goes out as the text that is stored. */
export type Written<Schema extends z.ZodType> = {
  [Field in keyof z.input<Schema>]: z.input<Schema>[Field] | JsonText;
};

/**
 * A frame's records, parsed and checked as the body of a save is. Each goes through `keep` before the next is
 * parsed, because users' JSON takes many times its size as objects.
 */
export function readRecords<Schema extends z.ZodType, Kept>(
  { kind, body }: Frame,
  schema: Schema,
  keep: (record: z.output<Schema>) => Kept,
): Kept[] {
  const records: Kept[] = [];
  for (let start = 0; start < body.length; ) {
    const end = body.indexOf("\n", start);
    if (end < 0) throw invalid(`a frame of ${kind} ends inside a line`);
    if (records.length === FRAME_RECORDS) throw invalid(`a frame has more than the limit of ${FRAME_RECORDS} ${kind}`);
    records.push(keep(parseRecord(kind, schema, body.subarray(start, end))));
    start = end + 1;
  }
  if (records.length === 0) throw invalid(`a frame of ${kind} is empty`);
  return records;
}

function parseRecord<Schema extends z.ZodType>(kind: string, schema: Schema, line: Uint8Array): z.output<Schema> {
  try {
    const { value } = parseJson(line, "A line");
    if (!isJsonObject(value)) throw invalid("A line is not a JSON object");
    return validate(schema, value, "field");
  } catch (error) {
    if (!hasCode(error, "BAD_REQUEST", "TOO_LARGE") || error.extras.details?.reason) throw error;
    throw invalid(`see its ${kind}. ${error.message}`);
  }
}
