import { ApiError, hasCode } from "../../protocol/errors.js";
import type { Owner, OwnerListQuery } from "../../protocol/owners.js";
import type { Page } from "../../protocol/values.js";
import type { Context } from "../platform/context.js";
import { inDatabase, requireDatabase } from "../platform/databases.js";
import { decodeCursor, encodeCursor, scanPage } from "../platform/pages.js";
import { and, sql } from "../platform/sql.js";
import { type OwnerRow, presentOwner } from "./owners.js";

const KIND = "owners";

/** `isCopy` is 1 for the row of an owner that is on its way to the database. */
type ListedRow = OwnerRow & { number: number; isCopy: number };

/** Takes the same page of every database's owners, and merges them by their numbers. */
export async function listOwners(context: Context, query: OwnerListQuery): Promise<Page<Owner>> {
  if (query.database !== undefined) requireDatabase(context, query.database);
  const databases = query.database === undefined ? context.settings.databases : [query.database];
  const pages = await Promise.all(databases.map((number) => pageOf(inDatabase(context, number), query)));
  const direction = query.order === "asc" ? 1 : -1;
  // Past the place at which any database's page ends, owners of that database could be missing.
  const [end] = pages
    .flatMap(({ nextCursor }) => decodeCursor(KIND, { ...query, cursor: nextCursor ?? undefined }) ?? [])
    .sort((a, b) => (a - b) * direction);
  const rows = pages
    .flatMap(({ items }) => items)
    .filter(({ number }) => end === undefined || (number - end) * direction <= 0)
    .sort((a, b) => (a.number - b.number) * direction || a.isCopy - b.isCopy)
    .filter(({ id }, index, sorted) => sorted[index - 1]?.id !== id);
  const last = rows.length > query.limit ? rows[query.limit - 1]?.number : end;
  return {
    items: rows.slice(0, query.limit).map(presentOwner),
    nextCursor: last === undefined ? null : encodeCursor(KIND, query.order, last),
  };
}

/** A copy is listed too, because its source may have handed the owner over between the two databases' answers. */
async function pageOf(context: Context, query: OwnerListQuery): Promise<Page<ListedRow>> {
  const { number } = context.db;
  try {
    return await scanPage<ListedRow>(context, query, {
      kind: KIND,
      table: sql`owners o`,
      range: sql`1`,
      position: sql`o.number`,
      alias: sql`o`,
      columns: sql`o.*, iif(m.state = 'arriving', m.other, ${number}) AS database,
        m.state IN ('arriving', 'copied') IS TRUE AS isCopy`,
      joins: sql`LEFT JOIN moves m ON m.owner = o.id`,
      filter: and(
        sql`o.deleted_at IS NULL AND m.state IS NOT 'clearing'`,
        query.database !== undefined && sql`m.state IS NOT 'arriving'`,
      ),
    });
  } catch (error) {
    if (!hasCode(error, "UNAVAILABLE") || context.settings.databases.length === 1) throw error;
    const hint = "The parameter database (--database) lists the owners of another.";
    throw new ApiError("UNAVAILABLE", `Database ${number} did not answer`, { hint }, error);
  }
}
