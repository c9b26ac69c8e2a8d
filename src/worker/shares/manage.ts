import { ApiError, quote } from "../../protocol/errors.js";
import {
  DEFAULT_SHARE_SECONDS,
  type NewShare,
  type Share,
  type ShareListQuery,
  type ShareRequest,
  type ShareRevocation,
} from "../../protocol/shares.js";
import type { Page } from "../../protocol/values.js";
import type { Access } from "../auth/access.js";
import { addRecords, lostRoom } from "../auth/quota.js";
import { noteRevocation, recordRevocationsNow } from "../auth/revocations.js";
import { tokenAndDescendants } from "../auth/tokens.js";
import { findCheckpoint } from "../auth/visible.js";
import { EXPIRES_AT, isLive, WITH_POLICY } from "../model/expiry.js";
import { ROW_BYTES, textBytes } from "../model/record-bytes.js";
import { goesAt, isBeyondMaxCount } from "../model/schedule.js";
import { sha256 } from "../platform/bytes.js";
import type { Context } from "../platform/context.js";
import { WriteConflict } from "../platform/database.js";
import { randomText } from "../platform/ids.js";
import { mapPage, scanPage } from "../platform/pages.js";
import { isoTime, SECOND } from "../platform/platform.js";
import { writeReceipt } from "../platform/receipts.js";
import { and, named, type Sql, sql } from "../platform/sql.js";
import { newSecret } from "./secret.js";
import { recordMoment } from "./shared-moment.js";

interface ShareRow {
  id: string;
  name: string;
  checkpoint: string;
  session: string;
  token: string;
  created_at: number;
  /** When the share ends, unless its checkpoint goes sooner. The next two are that checkpoint's. */
  ends_at: number;
  expires_at: number;
  beyond_max_count?: number;
}

function presentShare(context: Context, row: ShareRow): Share {
  return {
    id: row.id,
    name: JSON.parse(row.name),
    checkpoint: row.checkpoint,
    session: row.session,
    createdBy: row.token,
    createdAt: isoTime(row.created_at),
    expiresAt: isoTime(Math.min(row.ends_at, goesAt(context.now(), row))),
  };
}

/** A share never outlives the token that makes it. `origin` is where the caller reached the service. */
export async function createShare(
  context: Context,
  access: Access,
  request: ShareRequest,
  origin: string,
): Promise<NewShare> {
  const checkpoint = await findCheckpoint(context, access, request.checkpoint);
  const moment = await recordMoment(context, checkpoint, request.moment);
  const now = context.now();
  const wanted = now + (request.ttlSeconds ?? DEFAULT_SHARE_SECONDS) * SECOND;
  const secret = newSecret(context);
  const row: ShareRow = {
    id: `shr_${randomText(context, 12)}`,
    name: JSON.stringify(request.name ?? null),
    checkpoint: checkpoint.id,
    session: checkpoint.session_name,
    token: access.token.id,
    created_at: now,
    ends_at: Math.min(wanted, access.token.expires_at ?? wanted),
    expires_at: checkpoint.expires_at,
    beyond_max_count: checkpoint.beyond_max_count,
  };
  const insert = sql`
    INSERT OR IGNORE INTO shares (id, owner, position, hash, name, checkpoint, token, created_at, expires_at, moment)
    SELECT ${row.id}, id, position, ${sha256(secret)}, ${row.name}, ${row.checkpoint}, ${row.token}, ${now}, ${row.ends_at}, ${moment}
    FROM owners WHERE id = ${access.owner}`;
  const share = { ...presentShare(context, row), secret, url: `${origin}/#share=${secret}` };
  try {
    await context.db.writeRepeatable([
      ...writeReceipt(context, share),
      ...addRecords(access, ROW_BYTES + textBytes(row.name, moment ?? "")),
      sql`UPDATE owners SET position = position + 1 WHERE id = ${access.owner}`,
      named("insert-share", insert),
    ]);
  } catch (error) {
    if (!(error instanceof WriteConflict) || lostRoom(context)) throw error;
    // A foreign key broke, so the checkpoint or the token has just gone.
    await findCheckpoint(context, access, request.checkpoint);
    throw new ApiError("UNAUTHORIZED", "The token has just been revoked");
  }
  return share;
}

const WITH_CHECKPOINT = sql`CROSS JOIN checkpoints c ON c.id = h.checkpoint ${WITH_POLICY}`;

/**
 * A condition on shares `h`: those that still work, and that the caller may see and revoke. A token that is limited to
 * a session manages only the shares made by itself or by tokens that descend from it.
 */
function managed(context: Context, access: Access): Sql {
  return and(
    sql`h.owner = ${access.owner} AND h.expires_at > ${context.now()} AND ${isLive(context.now())}`,
    access.limits.length > 0 && sql`h.token IN (${tokenAndDescendants(access.token.id)})`,
  );
}

export async function listShares(context: Context, access: Access, query: ShareListQuery): Promise<Page<Share>> {
  const { checkpoint } = query;
  const page = await scanPage<ShareRow>(context, query, {
    kind: "shares",
    table:
      checkpoint === undefined
        ? sql`shares h INDEXED BY shares_by_owner`
        : sql`shares h INDEXED BY shares_by_checkpoint`,
    range: and(sql`h.owner = ${access.owner}`, checkpoint !== undefined && sql`h.checkpoint = ${checkpoint}`),
    position: sql`h.position`,
    alias: sql`h`,
    columns: sql`h.id, h.name, h.checkpoint, s.name AS session, h.token, h.created_at, h.expires_at AS ends_at,
      ${EXPIRES_AT} AS expires_at, ${isBeyondMaxCount()} AS beyond_max_count`,
    joins: WITH_CHECKPOINT,
    filter: managed(context, access),
  });
  return mapPage(page, (row) => presentShare(context, row));
}

export async function revokeShare(
  context: Context,
  access: Access,
  id: string,
  dryRun: boolean,
): Promise<ShareRevocation> {
  const found = await context.db.first(
    sql`SELECT 1 FROM shares h ${WITH_CHECKPOINT} WHERE h.id = ${id} AND ${managed(context, access)}`,
  );
  if (!found) {
    // An id without the prefix might be a secret pasted by mistake, so the error does not repeat it.
    const what = id.startsWith("shr_") ? `share ${quote(id)}` : "such share: give its id, which starts with shr_";
    throw new ApiError("NOT_FOUND", `There is no ${what}`);
  }
  if (!dryRun) {
    await context.db.writeRepeatable([
      ...writeReceipt(context, { id, dryRun }),
      sql`DELETE FROM shares WHERE id = ${id} AND owner = ${access.owner}`,
      noteRevocation(id),
    ]);
    await recordRevocationsNow(context);
  }
  return { id, dryRun };
}
