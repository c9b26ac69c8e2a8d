/* The admin's request to move an owner: it starts, continues or cancels a move, and says how far that has come. */
import type { Move } from "../../protocol/databases.js";
import { ApiError, hasCode } from "../../protocol/errors.js";
import { syncDeploymentWindow } from "../model/deployment-window.js";
import { findOwner } from "../owners/owners.js";
import { retryOnConflict } from "../platform/conflicts.js";
import { type Context, logFailure } from "../platform/context.js";
import { WriteConflict } from "../platform/database.js";
import { inDatabase, requireDatabase } from "../platform/databases.js";
import { guard } from "../platform/guards.js";
import { SECOND } from "../platform/platform.js";
import { requireRoom } from "../platform/room.js";
import { sql } from "../platform/sql.js";
import { isContested, readClaim } from "../storage/claim.js";
import { progressOf } from "./pages.js";
import { giveUp, settle } from "./protocol.js";
import { begin, freeze, isUnderWay, type MoveRow, readMove } from "./record.js";
import { requireKnownTables, rowSetsOf } from "./tables.js";

/** A request works for this long, so that its caller can show the progress. */
const WORK_TIME = 2 * SECOND;
/** Kept for the step that is under way when the budget ends, and for the report. */
const RESERVED_QUERIES = 15;

export async function moveOwner(context: Context, publicId: string, to: number): Promise<Move> {
  requireDatabase(context, to);
  const { databases, sweepQueries } = context.settings;
  const target = inDatabase(context, to);
  // The time counts from the first step, so that a request gets further however long finding the owner has taken.
  let endsAt: number | undefined;
  const mayGoOn = (): boolean => {
    endsAt ??= context.now() + WORK_TIME;
    return context.now() < endsAt && context.db.calls < sweepQueries - RESERVED_QUERIES - databases.length;
  };
  await retryOnConflict(
    context,
    async (attempt) => {
      if (attempt > 1 && !mayGoOn()) return;
      const { id, database } = await findOwner(context, publicId);
      const home = inDatabase(context, database);
      const move = await readMove(home, id);
      if (move?.state === "leaving" && move.other !== to) {
        if (database !== to) throw movingElsewhere(move, database);
        await giveUp({ database: home, move });
      } else if (move?.state === "leaving" || move?.state === "copied") await settle(home, id, mayGoOn);
      else if (move && move.state !== "here") throw new WriteConflict();
      else if (database !== to) {
        await settle(target, id, mayGoOn);
        if (await start(home, target, id, move)) await settle(home, id, mayGoOn);
      }
      if (database === to && move)
        await settle(inDatabase(context, move.other), id, mayGoOn).catch(leaveToSweep(context));
    },
    { retryDatabaseFaults: true },
  );
  return report(context, publicId, to);
}

function movingElsewhere({ other }: MoveRow, home: number): ApiError {
  return new ApiError("CONFLICT", `The owner is being moved to database ${other}`, {
    hint: `Let that move end, or cancel it by moving the owner to database ${home}, where it still is.`,
  });
}

/** Once the owner works where it is wanted, a database that is down or busy must not make the request fail. */
const leaveToSweep =
  (context: Context) =>
  (error: unknown): undefined => {
    if (!hasCode(error, "UNAVAILABLE")) throw error;
    logFailure(context, "move", error);
  };

/** Freezes the owner, unless the target is still being cleared of an earlier move's rows. Says whether it did. */
async function start(home: Context, target: Context, owner: number, last: MoveRow | undefined): Promise<boolean> {
  const atTarget = await readMove(target, owner);
  if (isUnderWay(atTarget)) return false;
  requireRoom(target);
  await requireKnownTables(home);
  for (const database of [home, target]) {
    await requireOwnBucket(database);
    await syncDeploymentWindow(database);
  }
  const number = Math.max(last?.number ?? 0, atTarget?.number ?? 0) + 1;
  await home.db.write([
    ...begin(home, last, { owner, number, state: "leaving", other: target.db.number, started_at: home.now() }),
    guard("owner-live", sql`(SELECT deleted_at IS NULL FROM owners WHERE id = ${owner})`),
    freeze(owner),
  ]);
  return true;
}

/** A copy of a database may not delete its original's packs, and must not hand them to a database that may. */
async function requireOwnBucket(database: Context): Promise<void> {
  const claim = await readClaim(database);
  if (claim.standing === "unclaimed" || (claim.standing === "held" && !isContested(database, claim))) return;
  throw new ApiError(
    "CONFLICT",
    `Database ${database.db.number} does not hold the bucket, so it can take part in no move`,
    {
      hint: "`cairn admin status` says what to do.",
    },
  );
}

async function report(context: Context, publicId: string, to: number): Promise<Move> {
  const { id, database } = await findOwner(context, publicId);
  const own = await readMove(inDatabase(context, database), id);
  const other = own && (await readMove(inDatabase(context, own.other), id).catch(leaveToSweep(context)));
  const sameMove = other?.number === own?.number ? other : undefined;
  const at = (phase: Move["phase"], move?: MoveRow): Move => {
    const { set, rows } = progressOf(move?.progress ?? null);
    const progress = phase === "done" ? 1 : set / rowSetsOf(id, 0).length;
    return { owner: publicId, database, phase, rows, progress };
  };
  if (isUnderWay(own)) return at("copying", own.state === "leaving" ? sameMove : own);
  if (database !== to) return at("preparing");
  return isUnderWay(sameMove) ? at("clearing", sameMove) : at("done", sameMove);
}
