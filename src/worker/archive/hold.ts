import { type Context, logFailure } from "../platform/context.js";
import { randomText } from "../platform/ids.js";
import { MINUTE } from "../platform/platform.js";
import { sql } from "../platform/sql.js";
import type { Selection } from "./selection.js";

/** An export is given up this long after it began, or after its last request for a piece. */
export const EXPORT_LIFE = 15 * MINUTE;
export const EXPORTS_AT_ONCE = 32;

/** What an export will hold, and the id of the row in `exports` that keeps the sweep from it, if there is one. */
export interface HeldSelection {
  selection: Selection;
  id: string | undefined;
}

/**
 * Keeps the sweep from the sessions of a first selection, and then selects again, because the sweep may have run in
 * between. If no row can be written, as in a full database, the export goes without.
 */
export async function holdAndSelect(
  context: Context,
  { owner, members }: Selection,
  select: () => Promise<Selection>,
): Promise<HeldSelection> {
  const id = `exp_${randomText(context, 20)}`;
  const now = context.now();
  const rows = await context.db
    .writeRepeatable(
      [
        sql`INSERT OR IGNORE INTO exports (id, owner, sessions, expires_at)
          SELECT ${id}, ${owner}, ${JSON.stringify(members.map((member) => member.id))}, ${now + EXPORT_LIFE}
          WHERE (SELECT count(*) FROM exports WHERE owner = ${owner} AND expires_at > ${now}) < ${EXPORTS_AT_ONCE}`,
      ],
      { held: sql<{ id: string }>`SELECT id FROM exports WHERE id = ${id}` },
    )
    .catch((error) => logFailure(context, "export", error));
  return { selection: await select(), id: rows?.held[0]?.id };
}

/** Ends a hold. A failure is only logged, because the hold expires anyway. */
export async function release(context: Context, { id }: HeldSelection): Promise<void> {
  if (id === undefined) return;
  await context.db
    .writeRepeatable([sql`DELETE FROM exports WHERE id = ${id}`])
    .catch((error) => logFailure(context, "export", error));
}
