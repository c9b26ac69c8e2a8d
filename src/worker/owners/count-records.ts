import { FREE_RECORD_BYTES } from "../auth/quota.js";
import { CHECKPOINT_BYTES, LOG_BYTES, ROW_BYTES, rowBytes, SESSION_BYTES } from "../model/record-bytes.js";
import type { Context } from "../platform/context.js";
import { recentDays } from "../platform/receipts.js";
import { type Sql, sql } from "../platform/sql.js";

/*
 * A write adds to `owners.record_bytes`, but a delete subtracts nothing. Rows go in many ways, by foreign keys too, and
 * version 0.1.0 wrote them without counting, so a running total would drift. Instead the rows are counted again: when a
 * write would otherwise be refused, when the owner asks for its usage, and by the sweep as the room runs low.
 */

/** A step reads up to this many rows of each table, and fewer if they have many rows under them. */
const PAGE_ROWS = 500;
const PAGE_CHILDREN = 20_000;
const STEPS_IN_A_REQUEST = 20;
const IDEMPOTENCY_RECORD_BYTES = 50;

interface Table {
  /** The table, with the alias that the other fields use. */
  from: Sql;
  /** The column by which the table's index on `owner` is ordered. */
  key: Sql;
  bytes: Sql;
  /** About how many rows `bytes` reads. */
  children?: Sql;
}

function tables(context: Context): Record<string, Table> {
  const records = sql`(SELECT count(*) FROM idempotency WHERE ${recentDays(context)} AND session = s.id)`;
  const position = sql`position`;
  return {
    checkpoints: { from: sql`checkpoints c`, key: position, bytes: CHECKPOINT_BYTES },
    sessions: {
      from: sql`sessions s`,
      key: position,
      bytes: sql`${SESSION_BYTES} + ${IDEMPOTENCY_RECORD_BYTES} * ${records}`,
      children: sql`checkpoints`,
    },
    logs: { from: sql`logs l`, key: sql`id`, bytes: LOG_BYTES, children: sql`last_revision` },
    tokens: { from: sql`tokens`, key: position, bytes: rowBytes(ROW_BYTES, "name", "limits", "prefixes") },
    shares: { from: sql`shares`, key: position, bytes: rowBytes(ROW_BYTES, "name", "moment") },
    uploads: { from: sql`uploads`, key: sql`id`, bytes: rowBytes(ROW_BYTES, "limits") },
    imports: { from: sql`imports`, key: sql`id`, bytes: rowBytes(ROW_BYTES, "progress") },
  };
}

type Key = number | string;

/** Stored in `owners.count_progress`. */
interface Progress {
  /** `record_bytes` when the count began. What is charged after that is added to the result. */
  chargedBefore: number;
  bytes: number;
  /** By table, the last key that was counted, or null once the table is done. */
  after: Record<string, Key | null>;
}

function countPage(
  owner: number,
  { from, key, bytes, children = sql`0` }: Table,
  after: Key,
): Sql<{ bytes: number; last: Key | null }> {
  const rest = sql`FROM ${from} WHERE owner = ${owner} AND ${key} > ${after}`;
  const last = sql`(SELECT max(place) FROM (
      SELECT place, sum(children) OVER (ORDER BY place) - children AS before
      FROM (SELECT ${key} AS place, ${children} AS children ${rest} ORDER BY ${key} LIMIT ${PAGE_ROWS})
    ) WHERE before < ${PAGE_CHILDREN})`;
  return sql`SELECT total(${bytes}) AS bytes, max(${key}) AS last ${rest} AND ${key} <= ${last}`;
}

/** Starts or continues the count of an owner's records, for up to `steps` pages. Returns true if it ended. */
export async function countRecords(context: Context, owner: number, steps = STEPS_IN_A_REQUEST): Promise<boolean> {
  const row = await context.db.first(sql<{ record_bytes: number; count_progress: string | null; count_step: number }>`
    SELECT record_bytes, count_progress, count_step FROM owners WHERE id = ${owner}`);
  if (!row) return true;
  const progress: Progress = JSON.parse(row.count_progress ?? "null") ?? {
    chargedBefore: row.record_bytes,
    bytes: 0,
    after: {},
  };
  const unfinished = (): [string, Table][] =>
    Object.entries(tables(context)).filter(([name]) => progress.after[name] !== null);
  for (let step = 0; step < steps && unfinished().length > 0; step++) {
    const queries = unfinished().map(
      ([name, table]) => [name, countPage(owner, table, progress.after[name] ?? -1)] as const,
    );
    for (const [name, [page]] of Object.entries(await context.db.read(Object.fromEntries(queries)))) {
      progress.bytes += page?.bytes ?? 0;
      progress.after[name] = page?.last ?? null;
    }
  }
  const ended = unfinished().length === 0;
  const result = ended
    ? sql`record_bytes = record_bytes + ${progress.bytes - progress.chargedBefore}, counted_bytes = ${progress.bytes}, count_progress = NULL`
    : sql`count_progress = ${JSON.stringify(progress)}`;
  await context.db.writeRepeatable([
    sql`UPDATE owners SET ${result}, count_step = count_step + 1 WHERE id = ${owner} AND count_step = ${row.count_step}`,
  ]);
  return ended;
}

/**
 * One step of the sweep. It counts for an owner whose count is missing or under way, or who has since been charged half
 * of the room that was left. So an owner too large for a request to count is not refused for rows that are long gone.
 */
export async function countDueRecords(context: Context): Promise<boolean> {
  const due = await context.db.first(sql<{ id: number }>`
    SELECT id FROM owners INDEXED BY owners_with_byte_quota
    WHERE quota_bytes IS NOT NULL AND deleted_at IS NULL AND (
      counted_bytes IS NULL OR count_progress IS NOT NULL
      OR record_bytes - counted_bytes > max(${FREE_RECORD_BYTES}, (quota_bytes - stored_bytes - counted_bytes) / 2)
    ) LIMIT 1`);
  if (due) await countRecords(context, due.id, 5);
  return due !== undefined;
}
