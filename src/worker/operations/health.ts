import manifest from "../../../package.json" with { type: "json" };
import type { Health } from "../../protocol/health.js";
import type { Context } from "../platform/context.js";
import { inDatabase } from "../platform/databases.js";
import { isoTime } from "../platform/platform.js";
import { sql } from "../platform/sql.js";
import { objectSize } from "../storage/objects.js";

/** No object has this key. R2 shows that it works by saying so. */
const PROBED_KEY = "health";

/**
 * Throws unless the settings are valid, a database is migrated, and both D1 and R2 answer. One database that is down does
 * not stop the service, so the second may answer for the first. The admin's status looks at them all.
 */
export async function checkHealth(context: Context): Promise<Health> {
  const timed = async (call: () => Promise<unknown>): Promise<number> => {
    const startedAt = context.now();
    await call();
    return Math.max(0, context.now() - startedAt);
  };
  const { retentionSeconds, databases } = context.settings;
  const timeDatabase = (number: number): Promise<number> =>
    timed(() => inDatabase(context, number).db.first(sql`SELECT retention_seconds = ${retentionSeconds} FROM store`));
  return {
    status: "ok",
    version: manifest.version,
    versionId: context.env.VERSION?.id ?? null,
    time: isoTime(context.now()),
    databaseMs: await (databases.length > 1 ? timeDatabase(1).catch(() => timeDatabase(2)) : timeDatabase(1)),
    bucketMs: await timed(() => objectSize(context, PROBED_KEY)),
  };
}
