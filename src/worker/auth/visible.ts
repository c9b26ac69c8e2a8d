import { ApiError, quote } from "../../protocol/errors.js";
import { type CheckpointRow, liveCheckpoints } from "../model/checkpoints.js";
import type { Context } from "../platform/context.js";
import { sql } from "../platform/sql.js";
import { type Access, requireCovered, tokenCovers } from "./access.js";

/**
 * Returns the row that a query found for a session. Throws `FORBIDDEN` if the token may not use that name, and only
 * otherwise `NOT_FOUND` if there is no row.
 */
export function visibleSession<Row extends { lineage: string }>(
  access: Access,
  name: string,
  row: Row | undefined,
): Row {
  requireCovered(access, name, row?.lineage);
  if (row) return row;
  throw new ApiError("NOT_FOUND", `There is no session ${quote(name)}`, { details: { reason: "no_session" } });
}

/**
 * Returns the row that a query found for a checkpoint. One that is another owner's, or outside the token's limit, gets
 * the same `NOT_FOUND` as one that never existed.
 */
export function visibleCheckpoint<Row extends { lineage: string }>(
  access: Pick<Access, "limits">,
  id: string,
  row: Row | undefined,
): Row {
  if (row && tokenCovers(access, row.lineage)) return row;
  throw new ApiError("NOT_FOUND", `There is no checkpoint ${quote(id)}: it never existed, has expired or was deleted`);
}

export async function findCheckpoint(
  context: Context,
  access: Pick<Access, "owner" | "limits">,
  id: string,
): Promise<CheckpointRow> {
  return visibleCheckpoint(
    access,
    id,
    await context.db.first(liveCheckpoints(context, access.owner, sql`c.id = ${id}`)),
  );
}
