import { type Sql, sql } from "../platform/sql.js";
import { BACKLOGGED } from "../storage/log-targets.js";
import type { RevisionRef } from "../storage/revisions.js";

/* Parts and attachments hold revisions. A revision is dead from the batch in which it loses its last holder. */

/** A part or an attachment, with the revision that it holds. */
export interface StoredPart extends RevisionRef {
  name: string;
  contentType: string;
  version: string | null;
  size: number;
  /** "" if none is known. */
  sha256: string;
  hashed: number;
  ranges: number;
  damaged: number;
  backlogged: number;
}

/** Follows `parts p` or `attachments p`. */
export const WITH_REVISION = sql`CROSS JOIN revisions r ON r.log = p.log AND r.number = p.revision CROSS JOIN logs l ON l.id = p.log`;

const heldJson = (
  version: Sql,
): Sql => sql`json_object('name', p.name, 'contentType', p.content_type, 'version', ${version},
  'log', p.log, 'revision', p.revision, 'size', r.size, 'sha256', lower(hex(r.sha256)), 'hashed', r.hashed, 'ranges', r.ranges,
  'damaged', l.damaged, 'backlogged', ${BACKLOGGED})`;
export const PART_JSON = heldJson(sql`p.version`);
export const ATTACHMENT_JSON = heldJson(sql`NULL`);

export const PARTS_OF = sql`p.session = c.session AND p.sequence = c.sequence`;
export const ATTACHMENTS_OF = sql`p.session = c.session AND p.key = c.key AND p.namespace = c.namespace`;
export const WITH_SIZE = sql`CROSS JOIN revisions r ON r.log = p.log AND r.number = p.revision`;

/** Of checkpoint `c`. */
export const PARTS_JSON = sql`(SELECT json_group_array(${PART_JSON}) FROM parts p ${WITH_REVISION} WHERE ${PARTS_OF})`;
export const PART_BYTES = sql`(SELECT coalesce(sum(r.size), 0) FROM parts p ${WITH_SIZE} WHERE ${PARTS_OF})`;
export const LOGICAL_BYTES = sql`(${PART_BYTES} + (SELECT coalesce(sum(r.size), 0) FROM attachments p ${WITH_SIZE} WHERE ${ATTACHMENTS_OF}))`;

/** The parts in a `PARTS_JSON` column, by name. */
export function parseStoredParts(json: string): Map<string, StoredPart> {
  return new Map((JSON.parse(json) as StoredPart[]).map((held) => [held.name, held]));
}

/** The same, from rows that each have one `ATTACHMENT_JSON`. */
export function parseAttachmentRows(rows: { held: string }[]): Map<string, StoredPart> {
  return parseStoredParts(`[${rows.map((row) => row.held).join(",")}]`);
}
