import manifest from "../../../package.json" with { type: "json" };
import type { Health } from "../../protocol/health.js";
import type { Context } from "../platform/context.js";
import { isoTime } from "../platform/platform.js";
import { sql } from "../platform/sql.js";
import { objectSize } from "../storage/objects.js";

/** No object has this key. R2 shows that it works by saying so. */
const PROBED_KEY = "health";

/** Throws unless the settings are valid, the database is migrated, and both D1 and R2 answer. */
export async function checkHealth(context: Context): Promise<Health> {
  const timed = async (call: () => Promise<unknown>): Promise<number> => {
    const startedAt = context.now();
    await call();
    return Math.max(0, context.now() - startedAt);
  };
  const { retentionSeconds } = context.settings;
  return {
    status: "ok",
    version: manifest.version,
    versionId: context.env.VERSION?.id ?? null,
    time: isoTime(context.now()),
    databaseMs: await timed(() => context.db.first(sql`SELECT retention_seconds = ${retentionSeconds} FROM store`)),
    bucketMs: await timed(() => objectSize(context, PROBED_KEY)),
  };
}
