import { jsonRows } from "../platform/json-rows.js";
import { type Sql, sql } from "../platform/sql.js";

/** A write's new bytes, where they came as uploads. Each upload is a log of its own until a write adopts it. */
export interface UploadedBytes {
  /** In the order in which they join the log. */
  uploads: { log: number; size: number }[];
  /** True if the new revisions use only some of these bytes. The rest must then be scrubbed. */
  partlyDead: boolean;
}

/** Uploads that join a log, at `offset` among the bytes that the write adds to it. */
export type Adoption = UploadedBytes & { log: number; lane: number; offset: number };

/**
 * The statements that move uploads' blocks to the end of the adopting log, and delete the uploads' own logs. Only rows
 * change: a stored block does not contain its address, so its bytes stay where they are in R2.
 */
export function adoptUploads(adoptions: readonly Adoption[], now: number): Sql[] {
  const rows = adoptions.flatMap(({ log, lane, offset, uploads, partlyDead }) => {
    let end = offset;
    return uploads.map((upload) => {
      end += upload.size;
      return { fromLog: upload.log, toLog: log, lane, bytesBefore: end - upload.size, partlyDead };
    });
  });
  if (rows.length === 0) return [];
  const moves = jsonRows(["fromLog", "toLog", "lane", "bytesBefore", "partlyDead"], rows);
  const uploadLogs = sql`SELECT fromLog FROM (${moves})`;
  return [
    sql`UPDATE blocks SET log = l.id, lane = move.lane, start = l.length + move.bytesBefore + blocks.start
      FROM (${moves}) move CROSS JOIN logs l ON l.id = move.toLog
      WHERE blocks.log = move.fromLog`,
    sql`UPDATE packs SET log = move.toLog FROM (${moves}) move WHERE packs.log = move.fromLog`,
    sql`DELETE FROM revisions WHERE log IN (${uploadLogs})`,
    sql`DELETE FROM logs WHERE id IN (${uploadLogs})`,
    // A scrub that is already under way treats these bytes as live, and clears `scrub_at` when it ends. Raising the
    // epoch makes that scrub fail, so the request stays for the next one.
    sql`UPDATE logs SET scrub_at = coalesce(scrub_at, ${now}), epoch = epoch + 1
      WHERE id IN (SELECT toLog FROM (${moves}) WHERE partlyDead)`,
  ];
}
