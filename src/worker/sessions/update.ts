import { ApiError, quote } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import type { PolicyPreview, Session, SessionUpdate } from "../../protocol/sessions.js";
import { type Access, requireScope } from "../auth/access.js";
import { isLiveWithSameLineage, openSession, parentFor, sessionQueries } from "../auth/open-session.js";
import { addRecords } from "../auth/quota.js";
import { policyWith } from "../model/expiry.js";
import { labelBytes, labelsOf, replaceLabels, toLabels } from "../model/labels.js";
import { rowBytes, SMALL_ROW_BYTES, textBytes } from "../model/record-bytes.js";
import { rescheduleSweep } from "../model/schedule.js";
import { type SessionRef, sessionId } from "../model/sessions.js";
import { keepWhileWaiting } from "../model/status.js";
import { encodeVars, setVars } from "../model/vars.js";
import { retryOnConflict } from "../platform/conflicts.js";
import type { Context } from "../platform/context.js";
import { guard } from "../platform/guards.js";
import { writeReceipt } from "../platform/receipts.js";
import { requireRoom } from "../platform/room.js";
import { join, type Sql, sql } from "../platform/sql.js";
import { previewPolicy, removeExpiredNow } from "../retention/expire.js";
import { presentSession, type SessionRow, sessionRow } from "./read.js";

/** Creates a session or changes it. */
export function putSession(
  context: Context,
  access: Access,
  name: string,
  update: SessionUpdate,
  dryRun: boolean,
): Promise<Session | PolicyPreview> {
  return retryOnConflict(
    context,
    async () => {
      const names = { session: name, parentSession: update.parentSession };
      const rows = await context.db.read({
        ...sessionQueries(access.owner, names),
        sizes: sizesOf(access.owner, name),
        labels: update.labels === undefined ? undefined : labelsOf(sessionId(access.owner, name)),
      });
      const { id, found, statements, recordBytes } = openSession(context, access, names, rows);
      const moves =
        found && update.parentSession !== undefined
          ? await moveSession(context, access, name, found, update.parentSession, rows.parentSession[0])
          : [];

      const given = update.retention === null ? { maxAgeSeconds: null, maxCount: null } : update.retention;
      const { maxAgeSeconds = found?.retention_seconds ?? null, maxCount = found?.max_count ?? null } = given ?? {};
      const windowChange = found ? (maxAgeSeconds ?? found.inherited_seconds) - found.window_seconds : 0;
      if (windowChange < 0 || (found && (maxCount ?? Infinity) < (found.max_count ?? Infinity))) {
        requireScope(access, "delete", "Shortening a session's retention");
      }
      if (dryRun)
        return previewPolicy(
          context,
          sql`SELECT ${id} AS id`,
          policyWith({ session: sql`${maxAgeSeconds}`, maxCount: sql`${maxCount}` }),
        );
      if (!found || update.metadata || update.vars || update.labels) requireRoom(context);
      if (windowChange > 0) await removeExpiredNow(context, { owner: access.owner, session: id });

      const now = context.now();
      const labels = toLabels(update.labels ?? {});
      const changes = [
        sql`active_at = ${now}`,
        update.agent !== undefined && sql`agent = ${JSON.stringify(update.agent)}`,
        update.status !== undefined && sql`status = ${update.status}`,
        given !== undefined && sql`retention_seconds = ${maxAgeSeconds}, max_count = ${maxCount}`,
      ].filter((change) => change !== false);
      const { session } = await context.db.write(
        [
          ...writeReceipt(context),
          ...statements,
          ...moves,
          // Whether this needs the scope "delete" was decided by comparing with the policy that was read.
          given &&
            found &&
            guard(
              "session-policy-unchanged",
              sql`(SELECT retention_seconds IS ${found.retention_seconds} AND max_count IS ${found.max_count} FROM sessions WHERE id = ${id})`,
            ),
          sql`UPDATE sessions SET ${join(changes, ", ")} WHERE id = ${id}`,
          update.status !== undefined && keepWhileWaiting(now, sql`${id}`),
          ...(update.labels === undefined ? [] : replaceLabels(id, labels)),
          update.metadata !== undefined &&
            sql`INSERT OR REPLACE INTO session_metadata (session, metadata) VALUES (${id}, ${JSON.stringify(update.metadata ?? {})})`,
          ...(update.vars === undefined ? [] : setVars(id, encodeVars(context, access.owner, update.vars ?? {}))),
          ...addRecords(
            access,
            recordBytes + growthOf(update, rows.sizes[0]) + labelBytes(labels) - labelBytes(rows.labels),
          ),
          given && rescheduleSweep(now, sql`SELECT ${id}`),
        ],
        { session: sessionRow(context, sql`${id}`) },
      );
      return presentSession(context, session[0] as SessionRow);
    },
    { retryDatabaseFaults: true },
  );
}

interface Sizes {
  agent: number;
  metadata: number;
}

function sizesOf(owner: number, name: string): Sql<Sizes> {
  return sql`SELECT ${rowBytes(0, "s.agent")} AS agent, ${rowBytes(0, "m.metadata")} AS metadata
    FROM sessions s LEFT JOIN session_metadata m ON m.session = s.id WHERE s.id = ${sessionId(owner, name)}`;
}

/** What an update adds to a session's records. New vars count in full, because earlier checkpoints keep the old ones. */
function growthOf({ agent, metadata, vars }: SessionUpdate, old: Sizes = { agent: 0, metadata: 0 }): number {
  const change = (value: unknown, oldBytes: number): number =>
    value ? textBytes(JSON.stringify(value)) - oldBytes : 0;
  return change(agent, old.agent) + change(metadata, old.metadata) + (vars ? SMALL_ROW_BYTES + change(vars, 0) : 0);
}

/** The statements that put an existing session under another, or under none. */
async function moveSession(
  context: Context,
  access: Access,
  name: string,
  session: SessionRef,
  parentName: string | null,
  parentRow: SessionRef | undefined,
): Promise<Sql[]> {
  if (parentName === null ? session.parent === null : parentRow !== undefined && parentRow.id === session.parent)
    return [];
  if (access.limits.length > 0 && parentName === null) {
    throw new ApiError("FORBIDDEN", "A token that is limited to a session cannot take a session out of its parent");
  }
  const height = sql`(WITH RECURSIVE down (id, level) AS (
      SELECT ${session.id}, 1
      UNION ALL SELECT k.id, level + 1 FROM down JOIN sessions k ON k.parent = down.id AND k.state = 'live' WHERE level <= ${LIMITS.sessionDepth}
    ) SELECT max(level) FROM down)`;
  const levels = (await context.db.first(sql<{ levels: number }>`SELECT ${height} AS levels`))?.levels ?? 1;
  const parent = parentName === null ? undefined : parentFor(access, parentName, parentRow, levels);
  if (parent && (JSON.parse(parent.lineage) as string[]).includes(name)) {
    throw new ApiError("BAD_REQUEST", `The field "parentSession" would put ${quote(name)} under itself`);
  }
  return [
    ...(parent
      ? [guard("parent-session-unchanged", sql`${isLiveWithSameLineage(parent)} AND ${height} <= ${levels}`)]
      : []),
    sql`UPDATE sessions SET parent = ${parent?.id ?? null} WHERE id = ${session.id}`,
    // The old parent may now be empty.
    rescheduleSweep(context.now(), sql`SELECT ${session.parent}`),
  ];
}
