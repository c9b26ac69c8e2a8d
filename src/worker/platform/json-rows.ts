/*
 * Lists and rows that travel to D1 as one JSON parameter, and are read there as a table. A statement then has the same
 * text and the same number of parameters however many rows it is given.
 */
import { raw, type Sql, sql } from "./sql.js";

/** D1 refuses a parameter of more than 2,000,000 bytes. */
const PARAMETER_BYTES = 1_500_000;

type Cell = string | number | boolean | null | undefined;

export type JsonRow<Column extends string> = Record<NoInfer<Column>, Cell>;

/** A query that gives each item as a row, in the column `value`. For instance `id IN (${jsonList(ids)})`. */
export function jsonList(items: readonly Cell[]): Sql {
  return sql`SELECT value FROM json_each(${JSON.stringify(items)})`;
}

/**
 * A query that gives these properties of each row, as columns of the same names and in the same order. For instance
 * `FROM (${jsonRows(["id", "epoch"], logs)}) seen CROSS JOIN logs l ON l.id = seen.id AND l.epoch = seen.epoch`.
 */
export function jsonRows<Column extends string>(columns: readonly Column[], rows: readonly JsonRow<Column>[]): Sql {
  return selectColumns(
    columns,
    rows.map((row) => encodeRow(columns, row)),
  );
}

/** Like `jsonRows`, for rows that may be too large for one parameter. The caller makes a statement of each query. */
export function jsonRowsInGroups<Column extends string>(
  columns: readonly Column[],
  rows: readonly JsonRow<Column>[],
): Sql[] {
  return encodedRowsInGroups(
    columns,
    rows.map((row) => encodeRow(columns, row)),
  );
}

/** Like `jsonRowsInGroups`, for rows that are JSON arrays already. They are not parsed, so 64-bit integers stay exact. */
export function encodedRowsInGroups(columns: readonly string[], rows: readonly string[]): Sql[] {
  const groups: string[][] = [];
  let size = Number.POSITIVE_INFINITY;
  for (const text of rows) {
    size += Buffer.byteLength(text) + 1;
    if (size > PARAMETER_BYTES) {
      groups.push([]);
      size = Buffer.byteLength(text);
    }
    groups.at(-1)?.push(text);
  }
  return groups.map((group) => selectColumns(columns, group));
}

/** A row travels as an array, so that its columns' names are sent once, in the statement. */
function encodeRow<Column extends string>(columns: readonly Column[], row: JsonRow<Column>): string {
  return JSON.stringify(columns.map((column) => row[column]));
}

function selectColumns(columns: readonly string[], encodedRows: string[]): Sql {
  const selected = columns.map((column, index) => `value ->> ${index} AS "${column}"`).join(", ");
  return sql`SELECT ${raw(selected)} FROM json_each(${`[${encodedRows.join(",")}]`})`;
}
