/*
 * A revision is marked as dead by a bit in the table `dead_revisions`. Revisions mostly die together with their
 * neighbours, so one row written marks many. A mark in each revision's own row would cost two: the row and an index entry.
 *
 * The first release does mark them there, in the column `dead`. Its marks count too, since a store may have some when
 * it is upgraded, or after a rollback. It does not see these bits, so it leaves their revisions for a later version.
 */
import { type Sql, sql } from "../platform/sql.js";

/** True if the row `d` of `dead_revisions` marks the revision `r`. */
const MARKS = sql`r.log = d.log AND r.number BETWEEN d.first AND d.first + 63 AND (d.bits >> (r.number & 63)) & 1`;

/** True if the revision `r` is dead. */
export const IS_DEAD = sql`(r.dead OR EXISTS (
  SELECT 1 FROM dead_revisions d WHERE d.first = r.number & ~63 AND ${MARKS}))`;

/**
 * Marks revisions as dead, given as a query for `(log, revision)`. It must run in the same batch that removes the last
 * part, attachment or upload that holds each. The mark is never taken back: see the top of `collect.ts`.
 */
export function markDead(revisions: Sql): Sql {
  return sql`INSERT INTO dead_revisions (log, first, bits)
    WITH dying (log, number) AS (${revisions})
    SELECT log, number & ~63, sum(DISTINCT 1 << (number & 63)) FROM dying WHERE true GROUP BY 1, 2
    ON CONFLICT DO UPDATE SET bits = bits | excluded.bits`;
}

/**
 * A query for these columns of the dead revisions `r`, outside the logs whose ids the query `skippedLogs` gives. The
 * nested loops fix the order, which is that of logs and numbers, so a LIMIT reads only what it takes.
 */
export function deadRevisions(columns: Sql, skippedLogs: Sql = sql``): Sql {
  return sql`SELECT ${columns} FROM revisions r INDEXED BY revisions_dead WHERE r.dead = 1 AND r.log NOT IN (${skippedLogs})
    UNION ALL
    SELECT ${columns} FROM dead_revisions d CROSS JOIN revisions r ON ${MARKS}
    WHERE NOT r.dead AND d.log NOT IN (${skippedLogs})`;
}

/** Removes the rows that mark nothing any more, once the revisions of the query `(log, number)` have been deleted. */
export function forgetMarks(deleted: Sql): Sql {
  return sql`DELETE FROM dead_revisions AS d
    WHERE (log, first) IN (SELECT log, number & ~63 FROM (${deleted}))
      AND NOT EXISTS (SELECT 1 FROM revisions r WHERE ${MARKS})`;
}
