import type { Access } from "../auth/access.js";
import { addUsage } from "../auth/quota.js";
import { CHECKPOINT_BYTES, rowBytes, SMALL_ROW_BYTES } from "../model/record-bytes.js";
import { ROLE } from "../model/roles.js";
import { ATTACHMENTS_OF, PART_BYTES, WITH_SIZE } from "../model/stored-parts.js";
import type { Context } from "../platform/context.js";
import { jsonList, jsonRows } from "../platform/json-rows.js";
import { named, type Sql, sql } from "../platform/sql.js";

/*
 * Copies the rows of a moment. A copy holds the same revisions as its original, so no bytes move. The caller's guards
 * must check that the originals are live.
 */

export interface Copy {
  /** The id of the original. */
  original: string;
  id: string;
  key: string;
}

/**
 * Adds copies of checkpoints to a session, each as the head of its namespace. They have no attachments and no pin. In
 * its own session a copy has its original's parent, and in any other it has none.
 */
export function copyCheckpoints(context: Context, access: Access, session: number, copies: Copy[]): Sql[] {
  if (copies.length === 0) return [];
  const now = context.now();
  const list = jsonRows(
    ["original", "id", "key", "number"],
    copies.map((copy, index) => ({ ...copy, number: index + 1 })),
  );
  const made = sql`FROM (${list}) copy CROSS JOIN checkpoints c ON c.id = copy.id`;
  const bytes = sql`(SELECT sum(${PART_BYTES}) ${made})`;
  return [
    named(
      "copy-checkpoints",
      sql`INSERT INTO checkpoints (id, owner, position, session, sequence, namespace, key, parent, parent_sequence,
          pinned, created_by, created_at, born_at, fields, vars, role, caller, as_of, replay_of)
        SELECT copy.id, o.id, o.position + copy.number, s.id, s.last_sequence + copy.number, c.namespace, copy.key,
          iif(c.session = s.id, c.parent, NULL), iif(c.session = s.id, c.parent_sequence, NULL),
          0, ${access.token.id}, ${now}, ${now}, c.fields, c.vars, ${ROLE}, c.caller, c.as_of, c.replay_of
        FROM (${list}) copy CROSS JOIN checkpoints c ON c.id = copy.original
        CROSS JOIN sessions s ON s.id = ${session} CROSS JOIN owners o ON o.id = s.owner`,
    ),
    sql`INSERT INTO parts (session, sequence, name, log, revision, content_type, version)
      SELECT c.session, c.sequence, p.name, p.log, p.revision, p.content_type, p.version ${made}
      CROSS JOIN checkpoints original ON original.id = copy.original
      CROSS JOIN parts p ON p.session = original.session AND p.sequence = original.sequence`,
    sql`INSERT OR REPLACE INTO heads (session, namespace, sequence) SELECT c.session, c.namespace, c.sequence ${made}`,
    sql`UPDATE sessions SET last_sequence = last_sequence + ${copies.length}, checkpoints = checkpoints + ${copies.length},
      logical_bytes = logical_bytes + ${bytes} WHERE id = ${session}`,
    ...addUsage(
      access,
      { checkpoints: copies.length, storedBytes: 0, recordBytes: copies.length * SMALL_ROW_BYTES },
      bytes,
      sql`(SELECT sum(${CHECKPOINT_BYTES}) ${made})`,
    ),
  ];
}

/** Copies the attachments of the checkpoints with these ids to the same keys in another session. */
export function copyAttachments(access: Access, session: number, originals: string[]): Sql[] {
  const from = sql`FROM (${jsonList(originals)}) ids CROSS JOIN checkpoints c ON c.id = ids.value
    CROSS JOIN attachments p ON ${ATTACHMENTS_OF}`;
  const bytes = sql`(SELECT coalesce(sum(r.size), 0) ${from} ${WITH_SIZE})`;
  const rowSize = rowBytes(SMALL_ROW_BYTES, "p.key", "p.key", "p.namespace", "p.namespace", "p.name", "p.name");
  return [
    sql`INSERT INTO attachments (session, key, namespace, name, log, revision, content_type)
      SELECT ${session}, p.key, p.namespace, p.name, p.log, p.revision, p.content_type ${from}`,
    sql`UPDATE sessions SET logical_bytes = logical_bytes + ${bytes} WHERE id = ${session}`,
    ...addUsage(access, { checkpoints: 0, storedBytes: 0 }, bytes, sql`(SELECT coalesce(sum(${rowSize}), 0) ${from})`),
  ];
}
