/* How fast a database grows. The sweep notes its size once a day in `store.sizes`, which keeps the last two notes. */
import type { DatabaseStatus } from "../../protocol/status.js";
import type { Context } from "../platform/context.js";
import { DAY, HOUR } from "../platform/platform.js";
import { bytesLeft } from "../platform/room.js";
import { type Sql, sql } from "../platform/sql.js";

type Note = { at: number; bytes: number };

/** The new value of `store.sizes`, for the sweep's last batch. */
export function sizesWithNote(context: Context): Sql {
  const now = context.now();
  const note = sql`json(${JSON.stringify({ at: now, bytes: context.db.bytes } satisfies Note)})`;
  return sql`CASE WHEN sizes IS NULL THEN json_array(${note})
    WHEN sizes ->> '$[#-1].at' <= ${now - DAY} THEN json_array(sizes -> '$[#-1]', ${note}) ELSE sizes END`;
}

/** Compares the size that the last call reported with the older note. */
export function growthOf(context: Context, sizes: string | null): Pick<DatabaseStatus, "bytesPerDay" | "daysLeft"> {
  const [note]: Note[] = JSON.parse(sizes ?? "[]");
  const elapsed = context.now() - (note?.at ?? Infinity);
  if (!note || elapsed < HOUR) return { bytesPerDay: null, daysLeft: null };
  const bytesPerDay = Math.round(((context.db.bytes - note.bytes) * DAY) / elapsed);
  const fills = bytesPerDay > 0 && context.settings.databaseBytes < Number.MAX_SAFE_INTEGER;
  return {
    bytesPerDay,
    daysLeft: fills ? Math.max(0, Math.floor((10 * bytesLeft(context)) / bytesPerDay) / 10) : null,
  };
}
