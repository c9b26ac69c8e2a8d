import type { Moment, Role } from "../../protocol/checkpoints.js";
import { ApiError } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import type { CheckpointRow } from "../model/checkpoints.js";
import { isLive, WITH_POLICY } from "../model/expiry.js";
import { AS_OF, CALLER, IS_HEAD, mainHead, ROLE } from "../model/roles.js";
import type { Context } from "../platform/context.js";
import { guard } from "../platform/guards.js";
import { jsonList } from "../platform/json-rows.js";
import { named, type Sql, sql } from "../platform/sql.js";

/*
 * Works out which checkpoints make up the moment of a checkpoint that has a role.
 *
 * Where the session stands, that is the main, the heads of its companions, and the heads of the calls that any of those
 * made, all with their attachments. Once the session has gone on, the work that was done from there is no part of the
 * moment. It is then the main and its companions as they were, with no attachments.
 */

export interface MomentMember {
  id: string;
  namespace: string;
  key: string;
  sequence: number;
  role: Role;
}

export interface FoundMoment {
  /** Undefined if the checkpoint is a call or a companion whose callers are not all known. It is then the only member. */
  main: MomentMember | undefined;
  stands: boolean;
  /** In the order of their sequences. The last of each namespace is its head. */
  members: MomentMember[];
  /** Aborts a batch if the moment is no longer this one. */
  guards: Sql[];
}

const MEMBER_COLUMNS = sql`c.id, c.namespace, c.key, c.sequence, ${ROLE} AS role`;

/** If a restore made the session's head, and nothing has been done since: the heads from before that restore. */
function headsBeforeRestore(session: number): Sql {
  return sql`(${mainHead(sql`${session}`, sql`m.stood`)}
    AND m.sequence = (SELECT last_sequence FROM sessions WHERE id = m.session)
    AND NOT EXISTS (SELECT 1 FROM attachments WHERE session = m.session AND key = m.key AND namespace = ''))`;
}

/**
 * A JSON array of the sequences of the main and the companions at which the session stands. If `main` is given and is
 * the head, these are the present heads, even straight after a restore.
 */
export function standingHeads(session: number, main: number | null = null): Sql {
  return sql`coalesce(iif((${mainHead(sql`${session}`, sql`m.sequence`)}) = ${main}, NULL, ${headsBeforeRestore(session)}), (
    SELECT json_group_array(c.sequence) FROM heads h CROSS JOIN checkpoints c ON c.session = h.session AND c.sequence = h.sequence
    WHERE h.session = ${session} AND ${ROLE} IN ('main', 'companion')))`;
}

/**
 * True if the session stands at this main: no main was saved from it, and it is the head. It also still stands there if
 * the head was moved away only by restores, or by saves that have no role.
 */
export function standsAt(session: number, main: number): Sql {
  const laterMain = sql`SELECT 1 FROM checkpoints c WHERE c.session = ${session} AND c.sequence > ${main} AND ${ROLE} = 'main'`;
  const headHasNoRole = sql`(SELECT ${ROLE} IS NULL FROM checkpoints c
    WHERE c.session = ${session} AND c.sequence = (${mainHead(sql`${session}`, sql`m.sequence`)}))`;
  return sql`(((${mainHead(sql`${session}`, sql`m.sequence`)}) = ${main}
      OR ${main} IN (SELECT value FROM json_each(${headsBeforeRestore(session)}))
      OR (${headHasNoRole} AND NOT EXISTS (${laterMain}))) IS TRUE
    AND NOT EXISTS (${laterMain} AND +c.parent_sequence = ${main}))`;
}

/** A query for the `sequence` and `namespace` of the companions of a main that the session has left. */
export function companionsAsOf(now: number, session: number, main: number): Sql {
  // With max(), SQLite takes the other columns from the row that has the greatest key.
  return sql`SELECT c.sequence, c.namespace, max(c.key) FROM checkpoints c INDEXED BY checkpoints_by_key ${WITH_POLICY}
    WHERE c.session = ${session} AND c.key < (SELECT ${AS_OF} FROM checkpoints c WHERE c.session = ${session} AND c.sequence = ${main})
      AND c.namespace <> '' AND ${ROLE} = 'companion' AND ${isLive(now)}
    GROUP BY c.namespace`;
}

/**
 * A query for the sequences in the moment of a main at which the session stands. A companion that is under way comes
 * with its state from before this step too, so that a fork can later be taken back to here.
 */
function standingSequences(now: number, session: number, main: number): Sql {
  return sql`WITH RECURSIVE
      called AS MATERIALIZED (
        SELECT c.sequence, c.key, ${CALLER} AS caller FROM heads h CROSS JOIN checkpoints c ON c.session = h.session AND c.sequence = h.sequence
        WHERE h.session = ${session} AND h.namespace > '' AND ${ROLE} = 'call'),
      companion AS MATERIALIZED (
        SELECT c.sequence, c.key, c.namespace FROM json_each(${standingHeads(session, main)}) standing
        CROSS JOIN checkpoints c ON c.session = ${session} AND c.sequence = standing.value WHERE +c.namespace <> ''),
      member (sequence, key) AS (
        SELECT sequence, key FROM checkpoints WHERE session = ${session} AND sequence = ${main}
        UNION SELECT sequence, key FROM companion
        UNION SELECT called.sequence, called.key FROM member JOIN called ON called.caller = member.key)
    SELECT sequence FROM member
    UNION SELECT earlier.sequence FROM companion CROSS JOIN (${companionsAsOf(now, session, main)}) earlier
      ON earlier.namespace = companion.namespace AND earlier.sequence < companion.sequence`;
}

/** The same for a moment that the session has left. `line` is the checkpoint and its callers. */
function leftSequences(now: number, session: number, main: number, line: MomentMember[]): Sql {
  return sql`${jsonList(line.map(({ sequence }) => sequence))} UNION
    SELECT sequence FROM (${companionsAsOf(now, session, main)})
    WHERE namespace NOT IN (${jsonList(line.map(({ namespace }) => namespace))})`;
}

function liveMembers(now: number, session: number, sequences: Sql): Sql<MomentMember> {
  return sql`SELECT ${MEMBER_COLUMNS} FROM checkpoints c ${WITH_POLICY}
    WHERE c.session = ${session} AND c.sequence IN (${sequences}) AND ${isLive(now)}
    ORDER BY c.sequence LIMIT ${LIMITS.momentCheckpoints + 1}`;
}

/** The checkpoint and its live callers. `is_exact` is 0 for one whose caller had to be worked out. */
function lineOfCallers(now: number, { session, sequence }: CheckpointRow): Sql<MomentMember & { is_exact: number }> {
  const columns = sql`${MEMBER_COLUMNS}, ${CALLER} AS caller, c.namespace = '' OR c.role IS NOT NULL AS is_exact`;
  return sql`WITH RECURSIVE line AS (
      SELECT ${columns} FROM checkpoints c WHERE c.session = ${session} AND c.sequence = ${sequence}
      UNION SELECT ${columns} FROM line CROSS JOIN checkpoints c ON c.session = ${session} AND c.key = line.caller ${WITH_POLICY}
      WHERE ${ROLE} IS NOT NULL AND ${isLive(now)} LIMIT ${LIMITS.momentCheckpoints}
    ) SELECT id, namespace, key, sequence, role, is_exact FROM line`;
}

/** The moment of a live checkpoint. Undefined if it has no role. */
export async function findMoment(context: Context, row: CheckpointRow): Promise<FoundMoment | undefined> {
  const { id, session, namespace, key, sequence, role } = row;
  if (!role || key === null) return undefined;
  const now = context.now();
  const self = { id, namespace, key, sequence, role };
  const line = role === "main" ? [{ ...self, is_exact: 1 }] : await context.db.all(lineOfCallers(now, row));
  const main = line.find((member) => member.role === "main");
  const alone = { main: undefined, stands: false, members: [self], guards: [] };
  if (!main) return alone;

  const mainStands = standsAt(session, main.sequence);
  const queries = {
    standing: liveMembers(now, session, standingSequences(now, session, main.sequence)),
    left: liveMembers(now, session, leftSequences(now, session, main.sequence, line)),
  };
  const rows = await context.db.read({
    main: named("find-moment", sql<{ stands: number }>`SELECT ${mainStands} AS stands`),
    ...queries,
  });
  const stood = rows.main[0]?.stands === 1;
  const stands = stood && (role === "main" || rows.standing.some((member) => member.id === id));
  const namespaces = new Set(line.map((member) => member.namespace));
  if (!stands && (line.some(({ is_exact }) => !is_exact) || namespaces.size < line.length)) return alone;

  const [members, query] = stands ? [rows.standing, queries.standing] : [rows.left, queries.left];
  if (members.length > LIMITS.momentCheckpoints) {
    throw new ApiError("TOO_LARGE", `The moment has more than the limit of ${LIMITS.momentCheckpoints} checkpoints`);
  }
  const sequences = JSON.stringify(members.map((member) => member.sequence));
  const unchanged = sql`${mainStands} = ${stood} AND (SELECT json_group_array(sequence) FROM (${query})) = ${sequences}`;
  return { main, stands, members, guards: [guard("moment-unchanged", unchanged)] };
}

export async function describeMoment(context: Context, row: CheckpointRow): Promise<Moment> {
  const moment = await findMoment(context, row);
  if (moment) return { stands: moment.stands, checkpoints: moment.members };
  const { id, namespace, key, sequence } = row;
  const head = await context.db.first(sql`SELECT 1 FROM checkpoints c WHERE c.id = ${id} AND ${IS_HEAD}`);
  return { stands: head !== undefined, checkpoints: [{ id, namespace, key, sequence }] };
}
