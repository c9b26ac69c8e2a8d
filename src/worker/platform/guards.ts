import { named, type Sql, sql } from "./sql.js";

/**
 * A statement that aborts its batch unless `condition` is true, so that `Database.write` throws `WriteConflict`.
 * `name` says what must be true, in lower-case words joined by hyphens, and is logged when the guard fails.
 *
 * SQLite has no statement that raises an error outside a trigger. So a failing guard asks for a JSON path that is not
 * one, and SQLite's error quotes that path, which carries the name. The table `guards` would refuse the row as well.
 */
export function guard(name: string, condition: Sql): Sql {
  const raiseError = sql`coalesce(json_extract('{}', ${`guard:${name}`}), 0)`;
  return named(name, sql`INSERT INTO guards SELECT ${raiseError} WHERE (${condition}) IS NOT TRUE`);
}

/** The name of the guard or of the constraint that aborted a batch, or undefined if D1's error has another cause. */
export function failedGuardIn(message: string): string | undefined {
  return (
    /guard:([a-z-]+)/.exec(message)?.[1] ??
    /(CHECK|UNIQUE|FOREIGN KEY) constraint failed(: \w+\.\w+)?/.exec(message)?.[0]
  );
}

/** The guard of a receipt. When it fails, the write has been done before, so it is not tried again. */
export const REQUEST_IS_NEW = "request-is-new";
