import { succeedsWithoutConflict } from "../platform/conflicts.js";
import type { Context } from "../platform/context.js";
import { jsonList } from "../platform/json-rows.js";
import { type Sql, sql } from "../platform/sql.js";
import { BLOCK_BYTES } from "./blocks.js";
import { flatten } from "./flatten.js";
import type { LogWrite } from "./log-writes.js";
import { packTails } from "./pack-logs.js";
import { lengthOf } from "./recipes.js";

/** A log is packed each time that it has this many more tails, or a block's worth of bytes in them. */
const TAILS_PER_PACK = 64;
/** The most logs that one write packs or flattens, which keeps a request within D1's limit of queries. */
const LOGS_AT_ONCE = 8;

type WrittenLog = { id: number; tails: number; tail_bytes: number; last_revision: number; needsFlattening: number };

/**
 * A query for the state in which a write leaves its logs. It goes last in the write's batch, and its rows go to
 * `packAndFlattenLater`.
 */
export function logsAfterWrite(writes: readonly LogWrite[]): Sql<WrittenLog> | undefined {
  if (writes.length === 0) return undefined;
  return sql`SELECT l.id, l.tails, l.tail_bytes, l.last_revision, r.allowance <= 0 AS needsFlattening
    FROM (${jsonList(writes.map(({ log }) => log.id))}) written
    CROSS JOIN logs l ON l.id = written.value
    CROSS JOIN revisions r ON r.log = l.id AND r.number = l.last_revision`;
}

/**
 * After the response, packs the tails of each log that this write has filled, and flattens each newest revision that
 * has used up its allowance. Only the write that crosses a threshold packs, so concurrent writes do not all start the
 * same job. Nothing depends on this work: the sweep does whatever is left undone. Returns whether there is any.
 */
export function packAndFlattenLater(
  context: Context,
  owner: number,
  writes: readonly LogWrite[],
  logs: WrittenLog[],
): boolean {
  const due = logs
    .map((log) => {
      const newBytes = writes.find((write) => write.log.id === log.id)?.newBytes ?? [];
      const addedBytes = lengthOf(newBytes.filter((bytes) => bytes instanceof Uint8Array));
      const filledBlock =
        Math.floor(log.tail_bytes / BLOCK_BYTES) > Math.floor(Math.max(0, log.tail_bytes - addedBytes) / BLOCK_BYTES);
      return {
        ...log,
        needsPacking: log.tails > 0 && addedBytes > 0 && (filledBlock || log.tails % TAILS_PER_PACK === 0),
      };
    })
    .filter((log) => log.needsPacking || log.needsFlattening);
  if (due.length === 0) return false;
  context.defer("upkeep", async () => {
    for (const log of due.slice(0, LOGS_AT_ONCE)) {
      if (log.needsFlattening)
        await tryTwiceOnConflict(() => flatten(context, owner, { log: log.id, revision: log.last_revision }));
      if (log.needsPacking) await tryTwiceOnConflict(() => packTails(context, log.id));
    }
  });
  return true;
}

/** Runs the work again if another job changed the log first. After a second conflict it is left to the sweep. */
async function tryTwiceOnConflict(work: () => Promise<unknown>): Promise<void> {
  if (!(await succeedsWithoutConflict(work))) await succeedsWithoutConflict(work);
}
