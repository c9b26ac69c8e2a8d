/* Where an owner's rows are. A table that a migration adds must be listed here, or no owner can be moved. */
import { ApiError } from "../../protocol/errors.js";
import type { Context } from "../platform/context.js";
import { jsonList } from "../platform/json-rows.js";
import { DAY } from "../platform/platform.js";
import { type Sql, sql } from "../platform/sql.js";

/** Rows `p` that one index gives in the order of `keys`, which are unique among them. */
export interface Scan {
  table: string;
  index?: string;
  range: Sql;
  keys: string[];
  /** Given if the index cannot tell whose a row is, so that the range has other owners' rows too. */
  filter?: Sql;
}

/** The rows `r` whose `column` has the id of a scanned row. One index gives those of each in the order of `keys`. */
interface Children {
  table: string;
  index?: string;
  column: string;
  keys: string[];
  range?: Sql;
}

/** Some of an owner's rows, all of one table: those that are scanned, or else their children. */
export interface RowSet {
  scan: Scan;
  children?: Children;
}

export const tableOf = ({ scan, children }: RowSet): string => (children ?? scan).table;

/**
 * All of an owner's rows, in an order in which foreign keys let them be inserted. They are removed in the opposite one.
 * Idempotency records and receipts are keyed by day, and those of the days around `startedAt` are all that still count.
 */
export function rowSetsOf(owner: number, startedAt: number): RowSet[] {
  const byOwner = (table: string, ...keys: string[]): Scan => ({
    table,
    index: `${table}_by_owner`,
    range: sql`p.owner = ${owner}`,
    keys,
  });
  const [logs, sessions, imports] = [
    byOwner("logs", "id"),
    byOwner("sessions", "position", "id"),
    byOwner("imports", "id"),
  ];
  const ofLogs = (table: string, key: string, index?: string): RowSet => ({
    scan: logs,
    children: { table, index, column: "log", keys: [key] },
  });
  const ofSessions = (table: string, keys: string[], more: Partial<Children> = {}): RowSet => ({
    scan: sessions,
    children: { table, column: "session", keys, ...more },
  });
  const amongAll = (table: string, range: Sql): RowSet => ({
    scan: { table, range, keys: ["id"], filter: sql`+p.owner = ${owner}` },
  });
  const days = [-1, 0, 1].map((offset) => Math.floor(startedAt / DAY) + offset);
  return [
    { scan: { table: "owners", range: sql`p.id = ${owner}`, keys: ["id"] } },
    { scan: logs },
    ofLogs("revisions", "number"),
    ofLogs("dead_revisions", "first"),
    ofLogs("packs", "id", "packs_by_log"),
    ofLogs("blocks", "start"),
    ofLogs("tails", "start"),
    { scan: byOwner("uploads", "id") },
    { scan: sessions },
    ofSessions("session_metadata", []),
    ofSessions("session_vars", ["since"]),
    ofSessions("session_labels", ["name"]),
    ofSessions("key_statuses", ["key"]),
    ofSessions("heads", ["namespace"]),
    ofSessions("checkpoints", ["sequence"], { index: "checkpoints_by_session" }),
    ofSessions("parts", ["sequence", "name"]),
    ofSessions("attachments", ["key", "namespace", "name"], { index: "attachments_by_key" }),
    ...days.map((day) => ofSessions("idempotency", ["key"], { range: sql`r.day = ${day}` })),
    { scan: imports },
    { scan: imports, children: { table: "import_logs", column: "import", keys: ["number"] } },
    amongAll("exports", sql`1`),
    ...days.map((day) => amongAll("receipts", sql`p.day = ${day}`)),
    // These go first from the old database, so that version 0.1.0 could show nobody what is left there.
    { scan: byOwner("tokens", "position", "id") },
    { scan: byOwner("shares", "position", "id") },
  ];
}

const OWNERS_TABLES = [...new Set(rowSetsOf(0, 0).map(tableOf))];
const DATABASES_OWN_TABLES = ["store", "guards", "revocations", "moves", "moved_shares", "d1_migrations"];

export interface Column {
  name: string;
  type: "INTEGER" | "TEXT" | "BLOB";
  /** Its place in the primary key, from 1, or else 0. */
  pk: number;
}
export type Schema = Map<string, Column[]>;

/** The columns come from the database, so that a move leaves none behind, even under a Worker that is older than one. */
export async function readSchema({ db }: Context): Promise<Schema> {
  const columns = await db.all(sql<Column & { ofTable: string }>`
    SELECT listed.value AS ofTable, c.name, c.type, c.pk
    FROM (${jsonList(OWNERS_TABLES)}) listed CROSS JOIN pragma_table_info(listed.value) c`);
  return Map.groupBy(columns, ({ ofTable }) => ofTable);
}

/** Throws if the database has a table of which a move could not tell whether it has an owner's rows. */
export async function requireKnownTables({ db }: Context): Promise<void> {
  const unknown = await db.first(sql<{ name: string }>`SELECT name FROM sqlite_master
    WHERE type = 'table' AND name NOT GLOB '_cf*' AND name NOT GLOB 'sqlite*'
      AND name NOT IN (${jsonList([...OWNERS_TABLES, ...DATABASES_OWN_TABLES])})`);
  if (!unknown) return;
  throw new ApiError("CONFLICT", `Database ${db.number} has the table ${unknown.name}, which this Worker cannot move`, {
    hint: "Deploy the version of Cairn that made it.",
  });
}
