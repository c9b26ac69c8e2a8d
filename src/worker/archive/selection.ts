import { ARCHIVE_LIMITS } from "../../protocol/archives.js";
import type { Access } from "../auth/access.js";
import { findCheckpoint, visibleSession } from "../auth/visible.js";
import { findMoment } from "../checkpoints/moment.js";
import { isLive, WITH_POLICY } from "../model/expiry.js";
import { sessionId, sessionRef, sessionTree } from "../model/sessions.js";
import type { Context } from "../platform/context.js";
import { sql } from "../platform/sql.js";
import { requireWithin } from "./errors.js";

/* Chooses the sessions and checkpoints that an export will hold. */

/** A session in an export. Its checkpoints with sequences from `first` to `last` are exported. */
export interface Member {
  id: number;
  parent: number | null;
  fork_of: number | null;
  first: number;
  last: number;
  /** JSON of the only sequences in that range that are exported. Null for all. */
  sequences: string | null;
  /** JSON of its heads' sequences. */
  heads: string;
  had_head: number;
}

/**
 * What an export holds, as of one consistent read. The export takes many more reads, but they agree: a later save has a
 * sequence past its member's `last`, and expiry is always judged at the time `at`.
 */
export interface Selection {
  owner: number;
  name: string;
  at: number;
  /** Parents before their sub-sessions. */
  members: Member[];
  checkpoints: number;
  /** Set if only this checkpoint's moment is exported. `left` is the id of its main, if the session has left that. */
  only?: { id: string; left?: string };
}

export async function selectSession(context: Context, access: Access, name: string): Promise<Selection> {
  const { owner } = access;
  const at = context.now();
  const tree = sql`${sessionTree(sessionId(owner, name))} LIMIT ${ARCHIVE_LIMITS.sessions + 1}`;
  const { session, members, live } = await context.db.read({
    session: sessionRef(owner, name),
    members: sql<Member>`SELECT id, parent, fork_of, 1 AS first, last_sequence AS last, NULL AS sequences,
        (SELECT json_group_array(sequence) FROM heads WHERE session = s.id) AS heads,
        EXISTS (SELECT 1 FROM heads WHERE session = s.id AND namespace = '') AS had_head
      FROM sessions s WHERE id IN (${tree}) ORDER BY position`,
    live: sql<{ count: number }>`SELECT count(*) AS count FROM (
      SELECT 1 FROM (${tree}) t CROSS JOIN checkpoints c ON c.session = t.id ${WITH_POLICY}
      WHERE ${isLive(at)} LIMIT ${ARCHIVE_LIMITS.checkpoints + 1})`,
  });
  visibleSession(access, name, session[0]);
  const checkpoints = live[0]?.count ?? 0;
  requireWithin("sessions", members.length);
  requireWithin("checkpoints", checkpoints);

  const byId = new Map<number | null, Member>(members.map((member) => [member.id, member]));
  const withAncestors = (member: Member | undefined): Member[] =>
    member ? [...withAncestors(byId.get(member.parent)), member] : [];
  return { owner, name, at, members: [...new Set(members.flatMap(withAncestors))], checkpoints };
}

export async function selectCheckpoint(context: Context, access: Access, id: string): Promise<Selection> {
  const at = context.now();
  const row = await findCheckpoint(context, access, id);
  const moment = await findMoment(context, row);
  const sequences = (moment?.members ?? [row]).map(({ sequence }) => sequence);
  const member = {
    id: row.session,
    parent: null,
    fork_of: null,
    first: Math.min(...sequences),
    last: Math.max(...sequences),
    sequences: JSON.stringify(sequences),
    heads: JSON.stringify(sequences),
    had_head: 0,
  };
  const only = { id, left: moment?.stands ? undefined : moment?.main?.id };
  return { owner: access.owner, name: row.session_name, at, members: [member], checkpoints: sequences.length, only };
}

/** True if checkpoint `c`, which lies in the range of the row `member`, is exported. */
export const IS_SELECTED = sql`(member.sequences IS NULL OR c.sequence IN (SELECT value FROM json_each(member.sequences)))`;
