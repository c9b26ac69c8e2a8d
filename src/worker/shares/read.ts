import { ApiError, hasCode, quote } from "../../protocol/errors.js";
import type { SharedCheckpoint } from "../../protocol/shares.js";
import { tokenCovers } from "../auth/access.js";
import { bearerOf } from "../auth/credentials.js";
import { requireNotRestoring } from "../auth/revocations.js";
import type { Content } from "../checkpoints/content.js";
import { presentCheckpoint } from "../checkpoints/present.js";
import { CHECKPOINT_COLUMNS, type CheckpointRow } from "../model/checkpoints.js";
import { syncDeploymentWindow, windowIsBehind } from "../model/deployment-window.js";
import { isLive, WITH_POLICY } from "../model/expiry.js";
import { goesAt } from "../model/schedule.js";
import { parseStoredParts, type StoredPart } from "../model/stored-parts.js";
import { sha256 } from "../platform/bytes.js";
import type { Context } from "../platform/context.js";
import { ownerFence } from "../platform/databases.js";
import { isoTime } from "../platform/platform.js";
import { sql } from "../platform/sql.js";
import { databaseOfSecret } from "./secret.js";
import { readMoment } from "./shared-moment.js";
import { isShown, sharedContent } from "./shown-parts.js";

interface SharedRow extends CheckpointRow {
  owner: number;
  /** The session limits of the token that made the share, as JSON. */
  limits: string;
  shared_until: number;
  moment: string | null;
  window_is_behind: number;
}

/**
 * The checkpoint that the request's secret opens. Every refusal is the same 401, so that it tells nothing about the
 * share.
 */
async function openShare(context: Context, request: Request): Promise<SharedRow> {
  requireNotRestoring(context);
  const secret = bearerOf(request);
  const hash = sha256(secret);
  const now = context.now();
  const query = sql<SharedRow>`
    SELECT ${CHECKPOINT_COLUMNS}, h.owner, h.moment, t.limits, h.expires_at AS shared_until,
      ${windowIsBehind(context)} AS window_is_behind
    FROM shares h CROSS JOIN tokens t ON t.id = h.token
    CROSS JOIN checkpoints c ON c.id = h.checkpoint AND +c.owner = h.owner ${WITH_POLICY}
    WHERE h.hash = ${hash} AND h.expires_at > ${now} AND o.deleted_at IS NULL AND ${isLive(now)}`;
  const database = databaseOfSecret(context, secret);
  context.db.number = database ?? 1;
  context.db.fence = ownerFence(
    context,
    sql`SELECT owner FROM shares WHERE hash = ${hash} UNION ALL SELECT owner FROM moved_shares WHERE hash = ${hash}`,
  );
  let row = database === undefined ? undefined : await context.db.first(query);
  // The share may be revoked while its bytes are read, and its own row could then no longer lead after its owner.
  if (row) context.db.fence = ownerFence(context, row.owner);
  if (row?.window_is_behind && (await syncDeploymentWindow(context))) {
    row = await context.db.first(query);
  }
  context.memoryUser.owner = row?.owner;
  if (row && tokenCovers({ limits: JSON.parse(row.limits) }, row.lineage)) return row;
  throw new ApiError("UNAUTHORIZED", "The share is unknown, expired or revoked", {
    hint: "Send what follows #share= in the link as the bearer token, or ask for a new link.",
  });
}

/** The parts that the share may give, by the names that its reader sees. `siblings` are those of the same checkpoint. */
async function candidatesOf(
  context: Context,
  row: SharedRow,
): Promise<Map<string, { part: StoredPart; siblings: Map<string, StoredPart> }>> {
  const own = { prefix: "", parts: parseStoredParts(row.parts) };
  const groups = [own, ...(await readMoment(context, row.session, row.moment))];
  return new Map(
    groups.flatMap(({ prefix, parts }) => [...parts].map(([name, part]) => [prefix + name, { part, siblings: parts }])),
  );
}

/**
 * Describes the shared checkpoint. The fields are listed one by one, so that a field added to checkpoints later stays
 * private.
 */
export async function getShared(context: Context, request: Request): Promise<SharedCheckpoint> {
  const row = await openShare(context, request);
  const { id, name, notes, tags, step, stateVersion, volumes, createdAt } = presentCheckpoint(context, row);
  const parts: [string, SharedCheckpoint["parts"][string]][] = [];
  for (const [shownAs, { part, siblings }] of await candidatesOf(context, row)) {
    if (!(await isShown(context, row.owner, siblings, part))) continue;
    const { size, sha256 } = await sharedContent(context, row.owner, part).catch((error) => {
      // A damaged index fails when it is read. The rest of the checkpoint can still be shown.
      if (hasCode(error, "DATA_CORRUPT")) return { size: part.size, sha256: undefined };
      throw error;
    });
    parts.push([shownAs, { size, contentType: part.contentType, sha256 }]);
  }
  return {
    ...{ id, name, notes, tags, step, stateVersion, createdAt },
    volumes: volumes.map(({ name, driver, snapshot }) => ({ name, driver, mountPath: "", snapshot })),
    size: parts.reduce((sum, [, { size }]) => sum + size, 0),
    parts: Object.fromEntries(parts),
    sharedUntil: isoTime(Math.min(row.shared_until, goesAt(context.now(), row))),
  };
}

export async function openSharedPart(context: Context, request: Request, name: string): Promise<Content> {
  const row = await openShare(context, request);
  const found = (await candidatesOf(context, row)).get(name);
  if (!found || !(await isShown(context, row.owner, found.siblings, found.part)))
    throw new ApiError("NOT_FOUND", `The shared checkpoint has no part ${quote(name)}`);
  return sharedContent(context, row.owner, found.part);
}
