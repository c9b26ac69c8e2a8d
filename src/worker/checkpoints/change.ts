import type { Checkpoint, CheckpointDeletion, CheckpointPatch } from "../../protocol/checkpoints.js";
import { ApiError } from "../../protocol/errors.js";
import type { DeleteQuery } from "../../protocol/query.js";
import { type Access, requireScope } from "../auth/access.js";
import { addRecords } from "../auth/quota.js";
import { findCheckpoint } from "../auth/visible.js";
import { type CheckpointRow, fromLiveCheckpoints, writtenCheckpoint } from "../model/checkpoints.js";
import { expiresAt, isLive, WITH_POLICY } from "../model/expiry.js";
import { decodeFields, encodeFields } from "../model/fields.js";
import { guardHead, headId, requireHead } from "../model/heads.js";
import { releaseHolds, renewHolds } from "../model/holds.js";
import { requireNoPins } from "../model/pins.js";
import { textBytes } from "../model/record-bytes.js";
import { HELD, PINNED } from "../model/roles.js";
import { isBeyondMaxCount, rescheduleSweep } from "../model/schedule.js";
import { statusFollowsHead } from "../model/status.js";
import { retryOnConflict } from "../platform/conflicts.js";
import type { Context } from "../platform/context.js";
import { guard } from "../platform/guards.js";
import { writeReceipt } from "../platform/receipts.js";
import { type Sql, sql } from "../platform/sql.js";
import { presentCheckpoint } from "./present.js";
import { removeCheckpoints } from "./remove.js";

/* What can be done to a saved checkpoint: its labels and its pin changed, or itself deleted. */

/** Aborts its batch unless the checkpoint is still live, and `condition` is true of it. */
export function guardStillLive(context: Context, access: Access, id: string, condition: Sql = sql`1`): Sql {
  return guard(
    "checkpoint-live",
    sql`(SELECT ${condition} ${fromLiveCheckpoints(context.now(), access.owner, sql`c.id = ${id}`)})`,
  );
}

export function headOf(context: Context, access: Access, row: CheckpointRow): Sql {
  return headId(context.now(), access.owner, sql`${row.session}`, row.namespace);
}

export function setHead({ session, namespace }: CheckpointRow, sequence: Sql): Sql {
  return sql`INSERT OR REPLACE INTO heads (session, namespace, sequence)
    SELECT ${session}, ${namespace}, sequence FROM (SELECT ${sequence} AS sequence) WHERE sequence IS NOT NULL`;
}

export function patchCheckpoint(
  context: Context,
  access: Access,
  id: string,
  patch: CheckpointPatch,
  { dryRun, force }: DeleteQuery,
): Promise<Checkpoint> {
  return retryOnConflict(context, async () => {
    const row = await findCheckpoint(context, access, id);
    const wasPinned = row.pinned === PINNED;
    const { pinned: pins = wasPinned, ...labels } = patch;
    const unpins = wasPinned && !pins;
    const pinned = pins === wasPinned ? row.pinned : Number(pins);
    if (unpins) requireScope(access, "delete", "Unpinning");
    const now = context.now();
    const fields = encodeFields(context, access.owner, { ...decodeFields(context, row), ...labels });
    if (dryRun || (unpins && !force)) {
      const expiry = await context.db.first(
        sql<{ expires_at: number; beyond_max_count: number }>`
          SELECT ${expiresAt(sql`${pinned}`)} AS expires_at, ${isBeyondMaxCount(sql`${pinned}`)} AS beyond_max_count
          ${fromLiveCheckpoints(now, access.owner, sql`c.id = ${id}`)}`,
      );
      if (unpins && !force && expiry) {
        if (expiry.expires_at <= now) throw keptOnlyByPin(row, "expired");
        if (expiry.beyond_max_count) throw keptOnlyByPin(row, "maxCount");
      }
      if (dryRun) return presentCheckpoint(context, { ...row, fields, pinned, ...expiry });
    }
    const { saved } = await context.db.write(
      [
        ...writeReceipt(context),
        guardStillLive(context, access, id, sql`c.fields = ${row.fields} AND c.pinned = ${row.pinned}`),
        sql`UPDATE checkpoints SET fields = ${fields}, pinned = ${pinned}, updated_at = ${now} WHERE id = ${id}`,
        ...addRecords(access, textBytes(fields) - textBytes(row.fields)),
        row.role !== null && pins !== wasPinned && renewHolds(now, sql`SELECT ${row.session} AS id`),
        unpins && rescheduleSweep(now, sql`SELECT ${row.session}`),
      ],
      { saved: writtenCheckpoint(id) },
    );
    return presentCheckpoint(context, saved[0] as CheckpointRow);
  });
}

function keptOnlyByPin({ id, session_name, sequence }: CheckpointRow, reason: "expired" | "maxCount"): ApiError {
  const [state, when] =
    reason === "expired" ? ["past its window", "at once"] : ["beyond its session's maxCount", "within a minute"];
  return new ApiError("PINNED", `Checkpoint #${sequence} (${id}) is ${state}, so unpinning would delete it ${when}`, {
    hint: "To let it go, force the change: ?force=true over HTTP, { force: true } in the SDK, --force in the CLI.",
    details: { pinned: [{ id, session: session_name, sequence }], more: false, reason },
  });
}

function heldByMoment({ id, session_name, sequence }: CheckpointRow): ApiError {
  return new ApiError(
    "PINNED",
    `Checkpoint #${sequence} (${id}) is held by another one's moment, so it was not deleted`,
    {
      hint: "To delete it anyway, force it: ?force=true over HTTP, { force: true } in the SDK, --force in the CLI.",
      details: { pinned: [{ id, session: session_name, sequence }], more: false },
    },
  );
}

export function deleteCheckpoint(
  context: Context,
  access: Access,
  id: string,
  { dryRun, force, expectedHead }: DeleteQuery & { expectedHead?: string | null },
): Promise<CheckpointDeletion> {
  return retryOnConflict(context, async () => {
    const row = await findCheckpoint(context, access, id);
    const now = context.now();
    const head = headOf(context, access, row);
    const newestLive = (
      column: Sql,
      condition: Sql,
    ): Sql => sql`(SELECT ${column} FROM checkpoints c INDEXED BY checkpoints_by_session ${WITH_POLICY}
      WHERE c.session = ${row.session} AND ${condition} AND c.namespace = ${row.namespace} AND ${isLive(now)} ORDER BY c.sequence DESC LIMIT 1)`;
    // When the head is deleted, its parent becomes the head, or else the newest live checkpoint of its namespace.
    const nextHead = (column: Sql): Sql =>
      sql`coalesce(${newestLive(column, sql`c.sequence = ${row.parent_sequence}`)}, ${newestLive(column, sql`c.sequence <> ${row.sequence}`)})`;
    const heads = await context.db.first(sql<{ before: string | null; after: string | null }>`
      SELECT before, iif(before = ${id}, ${nextHead(sql`c.id`)}, before) AS after FROM (SELECT ${head} AS before)`);
    requireHead(heads?.before ?? null, expectedHead);
    if (row.pinned === HELD && !force) throw heldByMoment(row);
    if (row.pinned && !force) requireNoPins([{ id, session: row.session_name, sequence: row.sequence }]);
    if (dryRun) return { id, dryRun, head: heads?.after ?? null };

    const wasHead = heads?.before === id;
    const { after } = await context.db.write(
      [
        ...writeReceipt(context, { id, dryRun, head: heads?.after ?? null }),
        guardStillLive(context, access, id, sql`${force} OR NOT c.pinned`),
        expectedHead === undefined
          ? guard("head-unchanged", sql`(${head} IS ${id}) = ${wasHead}`)
          : guardHead(head, expectedHead),
        wasHead && sql`DELETE FROM heads WHERE session = ${row.session} AND namespace = ${row.namespace}`,
        wasHead && setHead(row, nextHead(sql`c.sequence`)),
        ...(wasHead && row.namespace === "" ? statusFollowsHead(now, row.session) : []),
        ...removeCheckpoints(context, [row]),
        row.role !== null && releaseHolds(sql`SELECT ${row.session} AS id`),
        rescheduleSweep(now, sql`SELECT ${row.session}`),
      ],
      { after: sql<{ id: string | null }>`SELECT ${head} AS id` },
    );
    return { id, dryRun, head: after[0]?.id ?? null };
  });
}
