import { join, raw, type Sql, sql } from "../platform/sql.js";
import type { LogWrite } from "../storage/log-writes.js";
import { PARTS_OF } from "./stored-parts.js";

/*
 * About how much of D1 each kind of row takes, with its index entries. A write is charged by the functions here, and a
 * count (`owners/count-records.ts`) adds up the SQL. Text that an index repeats counts as often as it is stored.
 */

/** A row of a table with several indexes, without its users' text. */
export const ROW_BYTES = 300;
/** A row of a table with one index or none. */
export const SMALL_ROW_BYTES = 100;
/** One range in the JSON of a recipe. */
const RANGE_BYTES = 12;

export const textBytes = (...texts: string[]): number => texts.reduce((sum, text) => sum + Buffer.byteLength(text), 0);

/** The size of a row: `fixed`, and the text in these columns. */
export function rowBytes(fixed: number, ...columns: string[]): Sql {
  return raw([fixed, ...columns.map((column) => `coalesce(length(CAST(${column} AS BLOB)), 0)`)].join(" + "));
}

function sumOf(bytes: Sql, rows: Sql): Sql {
  return sql`(SELECT coalesce(sum(${bytes}), 0) FROM ${rows})`;
}

/** Checkpoint `c` and its parts. */
export const CHECKPOINT_BYTES = join(
  [
    rowBytes(
      ROW_BYTES,
      "c.fields",
      "c.vars",
      "c.namespace",
      "c.namespace",
      "c.key",
      "c.key",
      "c.caller",
      "c.as_of",
      "c.stood",
      "c.lease",
    ),
    sumOf(
      rowBytes(SMALL_ROW_BYTES, "p.name", "p.name", "p.content_type", "p.version", "p.version"),
      sql`parts p WHERE ${PARTS_OF}`,
    ),
  ],
  " + ",
);

/** Session `s`, and all that it has but its checkpoints and idempotency records. */
export const SESSION_BYTES = join(
  [
    rowBytes(ROW_BYTES, "s.name", "s.name", "s.agent", "s.fork_session", "s.maker_limit"),
    sumOf(rowBytes(0, "metadata"), sql`session_metadata WHERE session = s.id`),
    sumOf(rowBytes(SMALL_ROW_BYTES, "vars"), sql`session_vars WHERE session = s.id`),
    sumOf(rowBytes(SMALL_ROW_BYTES, "name", "name", "value", "value"), sql`session_labels WHERE session = s.id`),
    sumOf(rowBytes(0, "key"), sql`key_statuses WHERE session = s.id`),
    sumOf(rowBytes(0, "namespace"), sql`heads WHERE session = s.id`),
    sumOf(
      rowBytes(SMALL_ROW_BYTES, "key", "key", "namespace", "namespace", "name", "name", "content_type"),
      sql`attachments WHERE session = s.id`,
    ),
  ],
  " + ",
);

/** Log `l`, with the rows that say what its bytes are and where they lie. The bytes themselves are stored bytes. */
export const LOG_BYTES = join(
  [
    rowBytes(SMALL_ROW_BYTES, "l.label", "l.label"),
    sumOf(rowBytes(SMALL_ROW_BYTES, "recipe"), sql`revisions WHERE log = l.id`),
    sumOf(rowBytes(SMALL_ROW_BYTES), sql`blocks WHERE log = l.id`),
  ],
  " + ",
);

/** The rows that these writes add to their logs. */
export function logWriteBytes(writes: readonly LogWrite[]): number {
  let bytes = 0;
  for (const { log, revisions } of writes) {
    if (log.create) bytes += SMALL_ROW_BYTES + 2 * textBytes(log.create.label ?? "");
    for (const { recipe } of revisions) bytes += 2 * SMALL_ROW_BYTES + RANGE_BYTES * recipe.length;
  }
  return bytes;
}
