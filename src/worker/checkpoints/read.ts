import type { Checkpoint, IncludeQuery, LatestQuery } from "../../protocol/checkpoints.js";
import { ApiError, type ErrorCode, quote } from "../../protocol/errors.js";
import type { Access } from "../auth/access.js";
import type { Authenticator } from "../auth/authenticator.js";
import { findCheckpoint, visibleSession } from "../auth/visible.js";
import { type CheckpointRow, liveCheckpoints } from "../model/checkpoints.js";
import { searchedFields } from "../model/fields.js";
import { isHead } from "../model/heads.js";
import { sessionId, sessionRef } from "../model/sessions.js";
import { retryOnConflict } from "../platform/conflicts.js";
import type { Context } from "../platform/context.js";
import { SECOND } from "../platform/platform.js";
import { sql } from "../platform/sql.js";
import { includeQueries, presentIncluding } from "./inline.js";

export function getCheckpoint(
  context: Context,
  access: Pick<Access, "owner" | "limits">,
  id: string,
  query: IncludeQuery,
): Promise<Checkpoint> {
  return retryOnConflict(
    context,
    async () =>
      (await presentIncluding(context, access, [await findCheckpoint(context, access, id)], query))[0] as Checkpoint,
  );
}

export function getLatest(
  context: Context,
  authenticator: Authenticator,
  name: string,
  query: LatestQuery,
): Promise<Checkpoint> {
  return retryOnConflict(context, async () => {
    const id = sessionId(authenticator.owner, name);
    const { access, rows } = await authenticator.read({
      session: sessionRef(authenticator.owner, name),
      head: liveCheckpoints(context, authenticator.owner, isHead(id, query.namespace)),
      ...includeQueries(
        context,
        authenticator.owner,
        sql`SELECT c.id AS value FROM checkpoints c WHERE ${isHead(id, query.namespace)}`,
        query,
      ),
      headRow: sql`SELECT 1 FROM heads WHERE session = ${id} AND namespace = ${query.namespace}`,
    });
    visibleSession(access, name, rows.session[0]);
    const [head] = rows.head;
    if (!head) {
      const reason = rows.headRow.length > 0 ? "expired" : "empty";
      const message =
        reason === "expired"
          ? `The head of the session ${quote(name)} has expired`
          : `The session ${quote(name)} has no head`;
      throw new ApiError("NOT_FOUND", message, { details: { reason } });
    }
    requireResumable(context, head, query);
    return (await presentIncluding(context, access, [head], query, rows))[0] as Checkpoint;
  });
}

/** Throws unless the head has the trace, the state version and the age that the caller asked for. */
function requireResumable(context: Context, head: CheckpointRow, query: LatestQuery): void {
  const { traceId = null, stateVersion = null } = searchedFields(head);
  const ageSeconds = (context.now() - head.created_at) / SECOND;
  const refuse = (code: ErrorCode, what: string): ApiError =>
    new ApiError(code, `The head ${head.id} ${what}`, {
      hint: "Nothing was deleted. Start afresh, or read the head by its id.",
      details: { head: head.id, traceId, stateVersion, ageSeconds },
    });
  if (query.traceId !== undefined && query.traceId !== traceId) {
    throw refuse("TRACE_MISMATCH", `has the traceId ${JSON.stringify(traceId)}, not ${quote(query.traceId)}`);
  }
  if (query.stateVersion !== undefined && (stateVersion === null || query.stateVersion !== String(stateVersion))) {
    throw refuse(
      "VERSION_MISMATCH",
      `has the stateVersion ${JSON.stringify(stateVersion)}, not ${quote(query.stateVersion)}`,
    );
  }
  if (query.maxAgeSeconds !== undefined && ageSeconds > query.maxAgeSeconds) {
    throw refuse("STALE", `is ${ageSeconds} seconds old, more than maxAgeSeconds of ${query.maxAgeSeconds}`);
  }
}
