/*
 * Goes through an owner's rows a page at a time, to copy or to delete them. A row travels as the text of a JSON array,
 * which SQLite writes and SQLite reads, so no value passes through JavaScript.
 */
import { MIB } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import { encodedRowsInGroups } from "../platform/json-rows.js";
import { and, join, raw, type Sql, sql } from "../platform/sql.js";
import { type Column, type RowSet, type Schema, tableOf } from "./tables.js";

const PAGE_ROWS = 2000;
const PAGE_BYTES = MIB;
/** A page looks at no more rows of its scan than this, however few of them are the owner's or have children. */
const SCANNED_ROWS = 10_000;
/** The first page of a row set is this much smaller, and is read with those of all later sets. So a small owner takes one. */
const FIRST_PAGE_SHARE = 1 / 20;
/** For a page's rows, their copy in a batch, and D1's answer. */
export const PAGE_MEMORY = 8 * PAGE_BYTES;

/** The keys of a row: those of the scan, and then those of its children. A BLOB is in hex. Null stands for the least. */
type Place = (number | string | null)[];

/** Stored in `moves.progress`. */
export interface Progress {
  /** The index of the row set to go on with, and the place of its next row. That is empty at the set's start. */
  set: number;
  from: Place;
  rows: number;
}

export const progressOf = (stored: string | null): Progress => JSON.parse(stored ?? '{"set":0,"from":[],"rows":0}');

/** What is done with rows. */
export interface Task {
  sets: RowSet[];
  schema: Schema;
  /** Which of a table's columns it needs. */
  columns(table: Column[]): Column[];
  /** `rows` is a query that gives those columns. */
  statements(table: string, columns: Sql, rows: Sql): Sql[];
}

/** The columns that name one row of a table. */
export function identityOf(table: Column[]): Column[] {
  const key = table.filter(({ pk }) => pk > 0).sort((a, b) => a.pk - b.pk);
  return key.length > 0 ? key : [{ name: "rowid", type: "INTEGER", pk: 1 }];
}

/** Reads the next page behind a guard. Returns the statements that do the task with it, and the progress after them. */
export async function readPage(
  { db }: Context,
  guard: Sql,
  task: Task,
  progress: Progress,
): Promise<{ statements: Sql[]; next: Progress }> {
  const isFirstPage = progress.from.length === 0;
  const sets = task.sets.slice(progress.set, isFirstPage ? undefined : progress.set + 1);
  const queries = sets.map((set) => pageQuery(task, set, progress.from, isFirstPage ? FIRST_PAGE_SHARE : 1));
  const pages = await db.writeRepeatable([guard], Object.fromEntries(queries.entries()));
  const statements: Sql[] = [];
  let { rows: count } = progress;
  for (const [index, set] of sets.entries()) {
    const page = pages[index] ?? [];
    const rows = page.flatMap(({ row }) => row ?? []);
    statements.push(...statementsFor(task, tableOf(set), rows));
    count += rows.length;
    const from = page.find(({ row }) => row === null)?.place;
    if (from) return { statements, next: { set: progress.set + index, from: JSON.parse(from), rows: count } };
  }
  return { statements, next: { set: progress.set + sets.length, from: [], rows: count } };
}

const list = (items: Sql[]): Sql => join(items, ", ");
const quoted = (name: string): Sql => raw(`"${name}"`);
const encoded = ({ type }: Column, value: Sql): Sql =>
  type === "BLOB" ? sql`iif(${value} IS NULL, NULL, hex(${value}))` : value;
const decoded = ({ type }: Column, value: Sql): Sql => (type === "BLOB" ? sql`unhex(${value})` : value);

function statementsFor(task: Task, table: string, rows: string[]): Sql[] {
  const columns = task.columns(task.schema.get(table) ?? []);
  const names = columns.map(({ name }) => name);
  const values = list(columns.map((column) => decoded(column, quoted(column.name))));
  return encodedRowsInGroups(names, rows).flatMap((group) =>
    task.statements(table, list(names.map(quoted)), sql`SELECT ${values} FROM (${group})`),
  );
}

/** A column by which a row set is ordered, and the value at which a page starts in it. */
interface Key {
  column: Column;
  value: Sql;
  least: Sql;
  start: Sql;
}

function keysOf(table: Column[], alias: string, names: string[], from: Place): Key[] {
  return names.map((name, index) => {
    const column = table.find((candidate) => candidate.name === name) as Column;
    const least = decoded(column, column.type === "INTEGER" ? sql`${Number.MIN_SAFE_INTEGER}` : sql`''`);
    const given = from[index] ?? null;
    const start = given === null ? least : decoded(column, sql`${given}`);
    return { column, value: raw(`${alias}."${name}"`), least, start };
  });
}

/**
 * The rows of a set from a place on, in order: first those of the page, each as `row`. If the set has more, at least one
 * result follows that has no `row`, and the first of those has the `place` of the next page.
 */
function pageQuery(
  task: Task,
  set: RowSet,
  from: Place,
  share: number,
): Sql<{ row: string | null; place: string | null }> {
  const { scan, children } = set;
  const columnsOf = (table: string): Column[] => task.schema.get(table) ?? [];
  const source = ({ table, index }: { table: string; index?: string }, alias: string): Sql =>
    raw(`${table} ${alias}${index ? ` INDEXED BY ${index}` : ""}`);
  const atLeast = (keys: Key[], start: (key: Key) => Sql): Sql | false =>
    keys.length > 0 && sql`(${list(keys.map(({ value }) => value))}) >= (${list(keys.map(start))})`;

  const scanKeys = keysOf(columnsOf(scan.table), "p", scan.keys, from);
  const childKeys = children ? keysOf(columnsOf(children.table), "r", children.keys, from.slice(scanKeys.length)) : [];
  const keys = [...scanKeys, ...childKeys];
  const [first, parentId] = [scanKeys[0], scanKeys.at(-1)] as [Key, Key];
  const edge = sql`SELECT ${first.value} AS value FROM ${source(scan, "p")}
    WHERE ${scan.range} AND ${first.value} > ${first.start} ORDER BY ${first.value} LIMIT 1 OFFSET ${SCANNED_ROWS}`;
  const where = and(
    scan.range,
    scan.filter,
    atLeast(scanKeys, ({ start }) => start),
    // In SQLite, a BLOB is greater than any number or text.
    sql`${first.value} < coalesce((SELECT value FROM edge), x'ff')`,
    children?.range,
    // The parent in which the last page ended goes on where that left off. The others start at their first child.
    atLeast(childKeys, ({ start, least }) => sql`iif(p.id = ${parentId.start}, ${start}, ${least})`),
  );
  const joined = children ? sql`CROSS JOIN ${source(children, "r")} ON r.${quoted(children.column)} = p.id` : sql``;

  // Only keys and sizes are selected at first, so that large rows past the page's end are never loaded.
  const table = columnsOf(tableOf(set));
  const alias = raw(children ? "r" : "p");
  const [wanted, identity] = [task.columns(table), identityOf(table)];
  const sizes = wanted.map(({ name }) => sql`coalesce(octet_length(${alias}.${quoted(name)}), 0)`);
  const numbered = (letter: string, values: Sql[]): Sql =>
    list(values.map((value, index) => sql`${value} AS ${raw(letter + index)}`));
  const keyNames = keys.map((_, index) => raw(`k${index}`));
  const mostRows = PAGE_ROWS * share;
  const candidates = sql`SELECT ${join(sizes, " + ")} AS size,
      ${numbered(
        "k",
        keys.map(({ value }) => value),
      )},
      ${numbered(
        "i",
        identity.map(({ name }) => sql`${alias}.${quoted(name)}`),
      )}
    FROM ${source(scan, "p")} ${joined} WHERE ${where}
    ORDER BY ${list(keys.map(({ value }) => value))} LIMIT ${mostRows + 1}`;
  const row = sql`SELECT json_array(${list(wanted.map((column) => encoded(column, sql`whole.${quoted(column.name)}`)))})
    FROM ${raw(tableOf(set))} whole
    WHERE ${and(...identity.map(({ name }, index) => sql`whole.${quoted(name)} = page.${raw(`i${index}`)}`))}`;
  const place = list(keys.map(({ column }, index) => encoded(column, keyNames[index] as Sql)));
  return sql`WITH edge AS MATERIALIZED (${edge}), page AS MATERIALIZED (
      SELECT *, row_number() OVER inOrder AS nth,
        row_number() OVER inOrder <= ${mostRows} AND sum(size) OVER inOrder - size < ${PAGE_BYTES * share} AS fits
      FROM (${candidates}) WINDOW inOrder AS (ORDER BY ${list(keyNames)})
    )
    SELECT nth, iif(fits, (${row}), NULL) AS row, iif(fits, NULL, json_array(${place})) AS place FROM page
    UNION ALL SELECT ${mostRows + 2}, NULL, json_array(value) FROM edge
    ORDER BY nth`;
}
