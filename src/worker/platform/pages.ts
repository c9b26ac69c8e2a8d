import { ApiError } from "../../protocol/errors.js";
import { MIB } from "../../protocol/limits.js";
import type { PageQuery } from "../../protocol/query.js";
import type { Page } from "../../protocol/values.js";
import type { Context } from "./context.js";
import { jsonList } from "./json-rows.js";
import { and, type Sql, sql } from "./sql.js";

/** A page looks at no more rows than this, however few of them match. */
const SCAN_ROWS = 1000;
const PAGE_BYTES = 4 * MIB;

/**
 * A cursor for a position in a list. It includes the list's `kind` and order, so that it is refused on any other list.
 */
export function encodeCursor(kind: string, order: string, position: number): string {
  return Buffer.from(`${kind}:${order}:${position}`).toString("base64url");
}

export function decodeCursor(kind: string, { cursor, order }: PageQuery): number | undefined {
  if (!cursor) return undefined;
  const position = Number(Buffer.from(cursor, "base64url").toString().split(":")[2]);
  if (Number.isSafeInteger(position) && encodeCursor(kind, order, position) === cursor) return position;
  throw new ApiError("BAD_REQUEST", 'The parameter "cursor" is not a nextCursor of this list in this order');
}

/** The pieces of a list's query, which `scanPage` puts together. */
export interface Listing<Row> {
  kind: string;
  /** The rows to scan: those of `table` that meet `range`, ordered by `position`. One index must serve all three. */
  table: Sql;
  range: Sql;
  position: Sql;
  /** The name that `table` gives its rows. */
  alias: Sql;
  /** The columns to select, the joins that they need, and the condition that a scanned row must meet to be listed. */
  columns: Sql;
  joins?: Sql;
  filter?: Sql;
  /** A row's size in bytes, as an expression over the selected columns. */
  size?: Sql;
  /** A condition on a scanned row which, if true, means that no later row can match, so the list ends. */
  ends?: Sql;
  /** The part of the filter that SQL cannot decide. */
  accept?(row: Row): boolean;
}

export interface RowPage<Row> extends Page<Row> {
  /** The cursor that continues after an item, for a caller that ends the page early. */
  cursorAfter(row: Row): string;
}

/**
 * Reads one page of a list in one D1 call. It scans a limited number of rows, so under a filter a page can be short or
 * empty and still have a next cursor.
 */
export async function scanPage<Row>(context: Context, query: PageQuery, listing: Listing<Row>): Promise<RowPage<Row>> {
  const { kind, table, alias, position, columns, joins = sql``, filter, size = sql`0`, ends = sql`0` } = listing;
  const ascending = query.order === "asc";
  const direction = ascending ? sql`ASC` : sql`DESC`;
  const after = decodeCursor(kind, query);
  const range = and(
    listing.range,
    after !== undefined && (ascending ? sql`${position} > ${after}` : sql`${position} < ${after}`),
  );
  const scan = sql`FROM ${table} WHERE ${range} ORDER BY ${position} ${direction}`;
  type Listed = Row & { page_position: number; page_matches: number; page_edge: number | null };
  // `matching` stops at one row more than a page takes, which shows that another page follows. `page` cuts that down to
  // the limits on rows and bytes. If the page was not filled, `outcome` finds the last row scanned, where the next goes
  // on.
  const found = await context.db.all(sql<Listed>`
    WITH matching AS MATERIALIZED (
      SELECT ${columns}, ${position} AS page_position FROM (SELECT * ${scan} LIMIT ${SCAN_ROWS}) ${alias} ${joins}
      WHERE ${and(filter)} ORDER BY ${position} ${direction} LIMIT ${query.limit + 1}
    ), page AS (
      SELECT * FROM (SELECT *, sum(${size}) OVER (ORDER BY page_position ${direction}) - (${size}) AS page_bytes FROM matching)
      WHERE page_bytes < ${PAGE_BYTES} ORDER BY page_position ${direction} LIMIT ${query.limit}
    ), outcome AS MATERIALIZED (
      SELECT count(*) AS page_matches,
        CASE WHEN count(*) <= ${query.limit} THEN (SELECT iif(${ends}, NULL, ${position}) ${scan} LIMIT 1 OFFSET ${SCAN_ROWS - 1}) END AS page_edge
      FROM matching
    ) SELECT * FROM outcome LEFT JOIN page ORDER BY page_position ${direction}`);
  const { page_matches: matches = 0, page_edge: edge = null } = found[0] ?? {};
  const rows = matches > 0 ? found : [];
  const cursorAfter = (row: Row): string => encodeCursor(kind, query.order, (row as Listed).page_position);
  const final = rows.at(-1);
  const scanned = edge === null ? null : encodeCursor(kind, query.order, edge);
  return {
    items: listing.accept ? rows.filter(listing.accept) : rows,
    nextCursor: final && matches > rows.length ? cursorAfter(final) : scanned,
    cursorAfter,
  };
}

export function mapPage<Row, Item>({ items, nextCursor }: Page<Row>, present: (row: Row) => Item): Page<Item> {
  return { items: items.map(present), nextCursor };
}

/**
 * A condition that `text` contains each of the substrings. Unlike LIKE, it has no special characters and no limit on
 * length.
 */
export function containsAll(text: Sql, substrings: string[]): Sql | undefined {
  return substrings.length > 0
    ? sql`NOT EXISTS (SELECT 1 FROM (${jsonList(substrings)}) wanted WHERE instr(${text}, wanted.value) = 0)`
    : undefined;
}
