import type { Context } from "../platform/context.js";
import { jsonList, jsonRowsInGroups } from "../platform/json-rows.js";
import { named, type Sql, sql } from "../platform/sql.js";
import { MAX_BLOCK_BYTES } from "./blocks.js";
import { union } from "./ranges.js";
import type { LogRange, StoredBlock } from "./read-plan.js";
import { endOf, lengthOf, type Range } from "./recipes.js";
import { BLOCK_SEAL } from "./seals.js";

/**
 * Finds the blocks that hold some ranges, by log and in the order of their addresses, and each log's count of scrubs.
 * The tails' bytes come in the same call as the list of blocks, so packing cannot delete a tail between the two.
 */
export async function findBlocks(
  context: Context,
  owner: number,
  ranges: readonly LogRange[],
): Promise<{ blocks: Map<number, StoredBlock[]>; scrubs: Map<number, number> }> {
  const byLog = Map.groupBy(ranges, (range) => range.log);
  const spans = [...byLog].flatMap(([log, ofLog]) =>
    spansOf(ofLog).map((span, index, all) => {
      // A block that starts before the end of the last span, and reaches this one, has been found with that one.
      const before = all[index - 1];
      return { log, start: span.start, end: endOf(span), foundUpTo: before ? endOf(before) : 0 };
    }),
  );
  const queries = jsonRowsInGroups(["log", "start", "end", "foundUpTo"], spans).map(blocksInSpans);
  const { logs, ...found } = await context.db.read({
    logs: sql<{ id: number; scrubs: number }>`SELECT id, scrubs FROM logs
      WHERE id IN (${jsonList([...byLog.keys()])}) AND +owner = ${owner}`,
    ...Object.fromEntries(queries.entries()),
  });
  const blocks = Object.values<StoredBlock[]>(found).flat();
  return {
    blocks: Map.groupBy(
      blocks.sort((a, b) => a.start - b.start),
      (block) => block.log,
    ),
    scrubs: new Map(logs.map((log) => [log.id, log.scrubs])),
  };
}

/**
 * The ranges of a log to search. Those that lie less than a block apart are joined, which makes the query shorter,
 * unless the gaps would bring many blocks that are not needed, such as those of other forks.
 */
function spansOf(ranges: readonly Range[]): Range[] {
  const [exact, joined] = [union(ranges), union(ranges, MAX_BLOCK_BYTES)];
  return lengthOf(joined) <= 1.5 * lengthOf(exact) ? joined : exact;
}

function blocksInSpans(spans: Sql): Sql<StoredBlock> {
  const overlapsSpan = (table: Sql): Sql => {
    const lastAtStart = sql`(SELECT max(start) FROM ${table} WHERE log = span.log AND start <= span.start)`;
    return sql`b.log = span.log AND b.start >= max(span.foundUpTo, coalesce(${lastAtStart}, 0))
      AND b.start < span."end" AND b.start + b.length > span.start`;
  };
  return named(
    "find-blocks",
    sql<StoredBlock>`
      SELECT b.log, b.start, b.length, b.id, p.key, b.at, b.size, NULL AS data, ${BLOCK_SEAL} AS seal
      FROM (${spans}) span
      CROSS JOIN blocks b ON ${overlapsSpan(sql`blocks`)}
      CROSS JOIN packs p ON p.id = b.pack
      UNION ALL
      SELECT b.log, b.start, b.length, b.id, NULL AS key, 0 AS at, b.size, b.data, ${BLOCK_SEAL}
      FROM (${spans}) span
      CROSS JOIN tails b ON ${overlapsSpan(sql`tails`)}`,
  );
}
