import { type Sql, sql } from "../platform/sql.js";
import { BACKLOGGED } from "../storage/log-targets.js";
import type { RevisionRef } from "../storage/revisions.js";

/*
 * A row of `parts` or `attachments` holds a revision: it points at it, and so keeps it alive. Both tables have the
 * alias `p` here, so that the same fragments serve both.
 */

/** A part or an attachment, with the revision that it holds. */
export interface StoredPart extends RevisionRef {
  name: string;
  contentType: string;
  version: string | null;
  size: number;
  /** "" if none is known. */
  sha256: string;
  /** 1 if the Worker computed `sha256`, and 0 if a client claimed it. */
  hashed: number;
  /** An upper bound on how many ranges of the log its bytes lie in. */
  ranges: number;
  /** 1 if its log is known to be damaged. No save builds on such a part. */
  damaged: number;
  /** 1 if its log has so many tails that new bytes must go to R2. */
  backlogged: number;
}

/** Joins the revision `r` and the log `l` to `parts p` or `attachments p`. */
export const WITH_REVISION = sql`CROSS JOIN revisions r ON r.log = p.log AND r.number = p.revision CROSS JOIN logs l ON l.id = p.log`;

const storedPartJson = (
  version: Sql,
): Sql => sql`json_object('name', p.name, 'contentType', p.content_type, 'version', ${version},
  'log', p.log, 'revision', p.revision, 'size', r.size, 'sha256', lower(hex(r.sha256)), 'hashed', r.hashed, 'ranges', r.ranges,
  'damaged', l.damaged, 'backlogged', ${BACKLOGGED})`;
/** A `StoredPart` as JSON, from a row `p` that is joined `WITH_REVISION`. */
export const PART_JSON = storedPartJson(sql`p.version`);
export const ATTACHMENT_JSON = storedPartJson(sql`NULL`);

/** True for the rows `p` that belong to checkpoint `c`. Attachments belong to it by its key. */
export const PARTS_OF = sql`p.session = c.session AND p.sequence = c.sequence`;
export const ATTACHMENTS_OF = sql`p.session = c.session AND p.key = c.key AND p.namespace = c.namespace`;
/** Like `WITH_REVISION`, for a query that needs only `r.size`. */
export const WITH_SIZE = sql`CROSS JOIN revisions r ON r.log = p.log AND r.number = p.revision`;

/** The parts of checkpoint `c`, as a JSON array of `StoredPart`. */
export const PARTS_JSON = sql`(SELECT json_group_array(${PART_JSON}) FROM parts p ${WITH_REVISION} WHERE ${PARTS_OF})`;
/** The sizes of the parts of checkpoint `c`, added up. */
export const PART_BYTES = sql`(SELECT coalesce(sum(r.size), 0) FROM parts p ${WITH_SIZE} WHERE ${PARTS_OF})`;
/** The sizes of its parts and its attachments, added up. */
export const LOGICAL_BYTES = sql`(${PART_BYTES} + (SELECT coalesce(sum(r.size), 0) FROM attachments p ${WITH_SIZE} WHERE ${ATTACHMENTS_OF}))`;

/** The parts in a `PARTS_JSON` column, by name. */
export function parseStoredParts(json: string): Map<string, StoredPart> {
  return new Map((JSON.parse(json) as StoredPart[]).map((part) => [part.name, part]));
}

/** The attachments in rows that each have one `ATTACHMENT_JSON`, by name. */
export function parseAttachmentRows(rows: { attachment: string }[]): Map<string, StoredPart> {
  return parseStoredParts(`[${rows.map((row) => row.attachment).join(",")}]`);
}
