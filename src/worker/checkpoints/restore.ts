import type { Checkpoint } from "../../protocol/checkpoints.js";
import { ApiError } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";
import type { Access } from "../auth/access.js";
import { findCheckpoint } from "../auth/visible.js";
import { type CheckpointRow, liveCheckpoints, writtenCheckpoint } from "../model/checkpoints.js";
import { guardHead, requireHead } from "../model/heads.js";
import { renewHolds } from "../model/holds.js";
import { AS_OF, ROLE } from "../model/roles.js";
import { rescheduleSweep } from "../model/schedule.js";
import { statusFollowsHead } from "../model/status.js";
import { retryOnConflict } from "../platform/conflicts.js";
import type { Context } from "../platform/context.js";
import { guard } from "../platform/guards.js";
import { randomText } from "../platform/ids.js";
import { writeReceipt } from "../platform/receipts.js";
import { requireRoom } from "../platform/room.js";
import { type Sql, sql } from "../platform/sql.js";
import { guardStillLive, headOf, setHead } from "./change.js";
import { copyCheckpoints } from "./copy.js";
import { companionsAsOf, findMoment, standingHeads, standsAt } from "./moment.js";
import { presentCheckpoint } from "./present.js";
import { ID_CHARACTERS } from "./save.js";

/** How a restore moves the heads, and the id of the checkpoint that is then the head. */
interface Move {
  head: string;
  statements: Sql[];
}

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/** Takes a session back to a checkpoint's moment, and returns the new head. */
export function restoreCheckpoint(
  context: Context,
  access: Access,
  id: string,
  expectedHead: string | null | undefined,
): Promise<Checkpoint> {
  return retryOnConflict(context, async () => {
    const row = await findCheckpoint(context, access, id);
    const head = headOf(context, access, row);
    if (expectedHead !== undefined)
      requireHead((await context.db.first(sql<{ id: string | null }>`SELECT ${head} AS id`))?.id ?? null, expectedHead);
    const move = await planMove(context, access, row);
    const now = context.now();
    const { saved } = await context.db.write(
      [
        ...writeReceipt(context),
        guardStillLive(context, access, id),
        expectedHead !== undefined && guardHead(head, expectedHead),
        ...move.statements,
        sql`UPDATE checkpoints SET restore_count = restore_count + 1, updated_at = ${now} WHERE id = ${id}`,
        sql`UPDATE sessions SET active_at = ${now} WHERE id = ${row.session}`,
        ...(row.namespace === "" || row.role ? statusFollowsHead(now, row.session) : []),
        row.role !== null && renewHolds(now, sql`SELECT ${row.session} AS id`),
        // maxCount always keeps the head, so the old head may now be due for removal.
        rescheduleSweep(now, sql`SELECT ${row.session}`),
      ],
      { saved: writtenCheckpoint(move.head) },
    );
    return presentCheckpoint(context, saved[0] as CheckpointRow);
  });
}

/** The answer to a repeated restore: the newest copy that a restore has made of the checkpoint, or else itself. */
export async function describeRestored(context: Context, access: Access, id: string): Promise<Checkpoint> {
  const row = await findCheckpoint(context, access, id);
  const isCopy = sql`c.session = ${row.session} AND c.sequence > ${row.sequence} AND c.replay_of = ${id}`;
  const copies = sql<CheckpointRow>`${liveCheckpoints(context, access.owner, isCopy)} ORDER BY c.sequence DESC LIMIT 1`;
  return presentCheckpoint(context, (row.role === "main" && (await context.db.first(copies))) || row);
}

async function planMove(context: Context, access: Access, row: CheckpointRow): Promise<Move> {
  if (!row.role) return { head: row.id, statements: [setHead(row, sql`${row.sequence}`)] };
  if (row.role === "main") return moveToMain(context, access, row);
  const moment = await findMoment(context, row);
  if (moment?.stands && moment.main) {
    return { head: row.id, statements: [...moment.guards, ...returnTo(row.session, moment.main.sequence)] };
  }
  // The work that led here belongs to its callers' step, and a restore of those does that step afresh.
  throw new ApiError("CONFLICT", `The checkpoint ${row.id} is a ${row.role}, and its session has gone on from it`, {
    hint: "Fork it, or restore a checkpoint of the default namespace.",
    details: { main: moment?.main?.id ?? null },
  });
}

/**
 * If the session has left the main, the work that was done from there hangs on its key, as attachments and calls. That
 * work must neither count as done nor be overwritten. So the head goes to a copy with a new key.
 */
async function moveToMain(context: Context, access: Access, row: CheckpointRow): Promise<Move> {
  const { id, session, sequence } = row;
  const state = sql<{ stands: number; heads: string; last_key: string }>`
    SELECT ${standsAt(session, sequence)} AS stands, ${standingHeads(session)} AS heads,
      (SELECT c.key FROM checkpoints c WHERE c.session = ${session} AND c.key IS NOT NULL AND ${ROLE} IS NOT NULL
        ORDER BY c.key DESC LIMIT 1) AS last_key`;
  const { stands, heads, last_key } = (await context.db.first(state)) as typeof state.row;
  const unchanged = guard(
    "moment-unchanged",
    sql`(SELECT stands = ${stands} AND heads = ${heads} AND last_key IS ${last_key} FROM (${state}))`,
  );
  if (stands) return { head: id, statements: [unchanged, ...returnTo(session, sequence)] };

  requireRoom(context);
  const copy = { original: id, id: randomText(context, ID_CHARACTERS), key: keyAfter(context, last_key ?? "") };
  return {
    head: copy.id,
    statements: [
      unchanged,
      ...setCompanionHeads(session, sql`SELECT sequence FROM (${companionsAsOf(context.now(), session, sequence)})`),
      ...copyCheckpoints(context, access, session, [copy]),
      sql`UPDATE checkpoints SET replay_of = ${id}, stood = ${heads}, as_of = (SELECT ${AS_OF} FROM checkpoints c WHERE c.id = ${id})
        WHERE id = ${copy.id}`,
    ],
  };
}

/** Undoes any restores that have taken the heads away from where the session stands. */
function returnTo(session: number, main: number): Sql[] {
  return [
    ...setCompanionHeads(session, sql`SELECT value FROM json_each(${standingHeads(session, main)})`),
    sql`INSERT OR REPLACE INTO heads (session, namespace, sequence) VALUES (${session}, '', ${main})`,
  ];
}

/** Makes the companions among these sequences the heads of their namespaces. Any other companion is left with no head. */
function setCompanionHeads(session: number, sequences: Sql): Sql[] {
  return [
    sql`DELETE FROM heads WHERE session = ${session} AND namespace > '' AND sequence NOT IN (${sequences})
      AND (SELECT ${ROLE} FROM checkpoints c WHERE c.session = ${session} AND c.sequence = heads.sequence) = 'companion'`,
    sql`INSERT OR REPLACE INTO heads (session, namespace, sequence)
      SELECT session, namespace, sequence FROM checkpoints WHERE session = ${session} AND sequence IN (${sequences}) AND +namespace <> ''`,
  ];
}

/**
 * A new key that sorts just after `key`, and so before any that a client makes later, whatever the Worker's clock says.
 * After a UUID it is a UUID, because frameworks derive other ids from it.
 */
function keyAfter(context: Context, key: string): string {
  if (!UUID.test(key)) return `${key.slice(0, LIMITS.nameCharacters - 9).toWellFormed()}~${randomText(context, 8)}`;
  const step = 1n + BigInt(Buffer.from(context.randomBytes(4)).readUInt32BE());
  const digits = (BigInt(`0x${key.replaceAll("-", "")}`) + step).toString(16).padStart(32, "0");
  return digits.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}
