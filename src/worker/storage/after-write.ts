import { succeedsWithoutConflict } from "../platform/conflicts.js";
import type { Context } from "../platform/context.js";
import { each, type Sql, sql } from "../platform/sql.js";
import { BLOCK_BYTES } from "./blocks.js";
import { flatten } from "./flatten.js";
import { packTails } from "./pack-logs.js";
import { lengthOf } from "./recipes.js";
import type { LogWrite } from "./write.js";

const TAILS_PER_PACK = 64;
/** Keeps a save within its budget of queries. The sweep does the rest. */
const LOGS_AT_ONCE = 8;

type Upkeep = { id: number; tails: number; tail_bytes: number; last_revision: number; heavy: number };

/** Goes last in a write's batch. */
export function logsAfterWrite(writes: readonly LogWrite[]): Sql<Upkeep> | undefined {
  if (writes.length === 0) return undefined;
  return sql`SELECT l.id, l.tails, l.tail_bytes, l.last_revision, r.allowance <= 0 AS heavy
    FROM ${each(writes.map(({ log }) => log.id))} e CROSS JOIN logs l ON l.id = e.value
    CROSS JOIN revisions r ON r.log = l.id AND r.number = l.last_revision`;
}

/** Packs and flattens after the response. Only the write that crosses a threshold does, so rivals do not pile on. */
export function packAndFlattenLater(
  context: Context,
  owner: number,
  writes: readonly LogWrite[],
  logs: Upkeep[],
): void {
  const due = logs
    .map((log) => {
      const fresh = writes.find((write) => write.log.id === log.id)?.newBytes;
      const added = Array.isArray(fresh) ? lengthOf(fresh) : 0;
      const crossed =
        Math.floor(log.tail_bytes / BLOCK_BYTES) > Math.floor(Math.max(0, log.tail_bytes - added) / BLOCK_BYTES);
      return { ...log, full: log.tails > 0 && added > 0 && (crossed || log.tails % TAILS_PER_PACK === 0) };
    })
    .filter((log) => log.full || log.heavy);
  if (due.length === 0) return;
  context.defer("upkeep", async () => {
    for (const log of due.slice(0, LOGS_AT_ONCE)) {
      if (log.heavy) await twice(() => flatten(context, owner, { log: log.id, revision: log.last_revision }));
      if (log.full) await twice(() => packTails(context, log.id));
    }
  });
}

async function twice(work: () => Promise<unknown>): Promise<void> {
  if (!(await succeedsWithoutConflict(work))) await succeedsWithoutConflict(work);
}
