/* The attachments that a request adds, whether it is a save or only attaches. */

import { ApiError, quote } from "../../protocol/errors.js";
import { describeBytes, LIMITS } from "../../protocol/limits.js";
import { type AttachmentInput, DEFAULT_CONTENT_TYPES, formsOf } from "../../protocol/save.js";
import { isLive, WITH_POLICY } from "../model/expiry.js";
import { SMALL_ROW_BYTES, textBytes } from "../model/record-bytes.js";
import { sha256 } from "../platform/bytes.js";
import type { Context } from "../platform/context.js";
import type { Rows } from "../platform/database.js";
import { guard } from "../platform/guards.js";
import { jsonList, jsonRowsInGroups } from "../platform/json-rows.js";
import { DAY } from "../platform/platform.js";
import { type Sql, sql } from "../platform/sql.js";
import { type PlannedRevision, revisionColumns } from "../storage/log-writes.js";
import { newBytesInline } from "./new-bytes.js";
import { type PiecedValue, type PiecesPlan, sizeOfValue } from "./plan-pieces.js";
import { removeCheckpoints } from "./remove.js";
import { removeAttachments } from "./remove-parts.js";

/** How long an attachment waits for its checkpoint. */
export const ORPHAN_LIFE = DAY;

export interface GivenAttachment {
  key: string;
  name: string;
  input: AttachmentInput;
  content: Uint8Array;
}

export type AttachmentQueries = {
  /** The keys' checkpoints that have expired, but that the sweep has not yet removed. */
  expiredKeys: Sql<{ key: string; session: number; sequence: number }> | undefined;
  /** The given attachments whose names are taken. */
  attached: Sql<{ key: string; name: string }> | undefined;
  attachedCounts: Sql<{ key: string; count: number }> | undefined;
};

export interface AttachmentsPlan {
  /** The attachments to write, for `planPieces`. */
  values: PiecedValue[];
  logicalBytes: number;
  recordBytes: number;
  /** The statements that remove what these replace. */
  removals: Sql[];
  /** The statements that add their rows. They go after the write's. */
  insert(pieces: PiecesPlan): Sql[];
}

/** Under this name a save's `contents` has an attachment. No part has such a name, because names have no newline. */
export const attachmentContentName = (key: string, name: string): string => `${key}\n${name}`;

/** Checks what the schema cannot: the limits over all keys, and the hash of each attachment that came whole. */
export function requireValidAttachments(given: GivenAttachment[]): void {
  const refuse = (limit: string): ApiError =>
    new ApiError("BAD_REQUEST", `The field "attachments" has more than the limit of ${limit}`);
  if (given.length > LIMITS.attachmentsPerRequest) throw refuse(`${LIMITS.attachmentsPerRequest} in all`);
  if (Buffer.byteLength(JSON.stringify(namesByKey(given))) > LIMITS.attachmentNameBytes)
    throw refuse(`${describeBytes(LIMITS.attachmentNameBytes)} of names in all`);
  for (const { name, input, content } of given) {
    if (input.sha256 === undefined || input.pieces || input.sha256 === sha256(content)) continue;
    const message = `The attachment ${quote(name)} has the SHA-256 ${sha256(content)}, not the sha256 that was given`;
    throw new ApiError("BAD_REQUEST", message);
  }
}

function namesByKey(given: GivenAttachment[]): [string, string[]][] {
  return [...Map.groupBy(given, ({ key }) => key)].map(([key, ofKey]) => [key, ofKey.map(({ name }) => name)]);
}

/** The FROM clause that gives the stored attachments `p` with the keys and names of `given`. */
export function fromAttachments(session: Sql, namespace: string, given: GivenAttachment[]): Sql {
  return sql`FROM json_each(${JSON.stringify(namesByKey(given))}) keyed CROSS JOIN json_each(keyed.value -> 1) names
    CROSS JOIN attachments p INDEXED BY attachments_by_key
      ON p.session = ${session} AND p.key = keyed.value ->> 0 AND p.namespace = ${namespace} AND p.name = names.value`;
}

function keysOf(given: GivenAttachment[]): Sql {
  return jsonList([...new Set(given.map(({ key }) => key))]);
}

function countsByKey(session: Sql, namespace: string, given: GivenAttachment[]): Sql<{ key: string; count: number }> {
  return sql`SELECT keys.value AS key, (
      SELECT count(*) FROM attachments p WHERE p.session = ${session} AND p.key = keys.value AND p.namespace = ${namespace}
    ) AS count FROM (${keysOf(given)}) keys`;
}

/** The queries for a request's lookup. `session` gives the id of its session. */
export function attachmentQueries(
  now: number,
  session: Sql,
  namespace: string,
  given: GivenAttachment[],
): AttachmentQueries {
  if (given.length === 0) return { expiredKeys: undefined, attached: undefined, attachedCounts: undefined };
  return {
    expiredKeys: sql`SELECT c.key, c.session, c.sequence FROM (${keysOf(given)}) keys
      CROSS JOIN checkpoints c ON c.session = ${session} AND c.key = keys.value AND c.namespace = ${namespace} ${WITH_POLICY}
      WHERE NOT (${isLive(now)})`,
    attached: sql`SELECT p.key, p.name ${fromAttachments(session, namespace, given)}`,
    attachedCounts: countsByKey(session, namespace, given),
  };
}

/** Decides which attachments are written, and which stored ones they replace. It writes nothing. */
export function planAttachments(
  context: Context,
  sessionId: number,
  namespace: string,
  given: GivenAttachment[],
  rows: Rows<AttachmentQueries>,
): AttachmentsPlan {
  const session = sql`${sessionId}`;
  // If a key's checkpoint has expired, it is removed with its attachments, and the given ones wait for a new one.
  const expired = new Set(rows.expiredKeys.map(({ key }) => key));
  const taken = new Set(
    rows.attached.filter(({ key }) => !expired.has(key)).map(({ key, name }) => attachmentContentName(key, name)),
  );
  const exists = ({ key, name }: GivenAttachment): boolean => taken.has(attachmentContentName(key, name));
  for (const { key, count } of rows.attachedCounts) {
    const added = given.filter((attachment) => attachment.key === key && !exists(attachment)).length;
    if ((expired.has(key) ? 0 : count) + added <= LIMITS.attachmentsPerCheckpoint) continue;
    throw new ApiError(
      "BAD_REQUEST",
      `The checkpoint would have more than the limit of ${LIMITS.attachmentsPerCheckpoint} attachments`,
    );
  }

  const written = given.filter((attachment) => attachment.input.keep !== "first" || !exists(attachment));
  const replaced = written.filter(exists);
  const values = written.map(
    ({ key, name, input, content }): PiecedValue => ({
      address: { key, attachment: name },
      what: `the attachment ${quote(name)}`,
      pieces: input.pieces,
      newBytes: newBytesInline(content),
      sha256: input.sha256,
      maxSize: LIMITS.bodyBytes,
    }),
  );
  const hasCheckpoint = sql`EXISTS (
    SELECT 1 FROM checkpoints c WHERE c.session = ${session} AND c.key = given.key AND c.namespace = ${namespace})`;
  const insertGroup = (group: Sql): Sql =>
    sql`INSERT INTO attachments (session, key, namespace, name, log, revision, content_type, orphan_at)
      SELECT ${session}, given.key, ${namespace}, given.name, l.id, coalesce(given.revision, l.last_revision - given.fromLast),
        given.contentType, iif(${hasCheckpoint}, NULL, ${context.now() + ORPHAN_LIFE})
      FROM (${group}) given CROSS JOIN logs l ON l.id = given.log`;

  return {
    values,
    logicalBytes: values.reduce((sum, value) => sum + sizeOfValue(value), 0),
    recordBytes: written.reduce(
      (sum, { key, name, input }) =>
        sum + SMALL_ROW_BYTES + 2 * textBytes(key, namespace, name) + textBytes(input.contentType ?? ""),
      0,
    ),
    removals: [
      ...removeCheckpoints(context, rows.expiredKeys),
      ...(replaced.length > 0
        ? removeAttachments(sql`SELECT p.rowid ${fromAttachments(session, namespace, replaced)}`)
        : []),
    ],
    insert({ revisions }) {
      if (given.length === 0) return [];
      const inserted = written.map(({ key, name, input }, index) => ({
        key,
        name,
        contentType: input.contentType ?? DEFAULT_CONTENT_TYPES[formsOf(input)[0] ?? "base64"],
        ...revisionColumns(revisions.get(values[index] as PiecedValue) as PlannedRevision),
      }));
      return [
        // If another request has written one of these names since, the unique index aborts the batch.
        ...jsonRowsInGroups(["key", "name", "contentType", "log", "revision", "fromLast"], inserted).map(insertGroup),
        guard(
          "attachments-complete-and-within-limit",
          sql`(SELECT max(count) FROM (${countsByKey(session, namespace, given)})) <= ${LIMITS.attachmentsPerCheckpoint}
            AND (SELECT count(*) ${fromAttachments(session, namespace, given)}) = ${given.length}`,
        ),
      ];
    },
  };
}
