/*
 * Moves an owner's rows from one database to another. No transaction spans the two, so each keeps a row in `moves`, and
 * every step is one batch in one of them, guarded by that row as it was read:
 *
 *   step        source     target     the owner's requests
 *   1 freeze    leaving               read at the source; writes wait
 *   2 arrive    leaving    arriving   the same
 *   3 copy      leaving    copied     the same; one batch for each page, with the progress
 *   4 hand over clearing   copied     are sent on, and read at the target; writes wait
 *   5 open      clearing   here       work at the target
 *   6 clear     gone       here       the same; one batch for each page
 *
 * Why nothing is lost, wherever a worker dies and however many work at once:
 *
 * - Fences (`platform/fences.ts`) keep requests and sweeps from changing the rows between steps 1 and 5, and from reading
 *   a part of them. So the pages add up to one state, which has every acknowledged write.
 * - One batch decides the outcome. The source's row goes from `leaving` either to `clearing`, which needs the target to
 *   have been seen `copied`, or back to `here`, which cancels the move. The target then opens or clears its copy, by
 *   what it finds there. It may give up on its own only before it is `copied`.
 * - Each attempt has a higher number than both rows had, and rows are never deleted. So a worker that wakes up late, with
 *   a step of a move that has long ended, fails its guard.
 */
import { ApiError, hasCode } from "../../protocol/errors.js";
import { type Context, logFailure, withMemory } from "../platform/context.js";
import { WriteConflict } from "../platform/database.js";
import { inDatabase } from "../platform/databases.js";
import { failedGuardIn, guard } from "../platform/guards.js";
import { requireRoom } from "../platform/room.js";
import { named, raw, type Sql, sql } from "../platform/sql.js";
import { recordHome } from "../storage/homes.js";
import { identityOf, PAGE_MEMORY, progressOf, readPage, type Task } from "./pages.js";
import {
  advance,
  begin,
  guardNotSwept,
  guardUnchanged,
  isUnderWay,
  MOVE_UNCHANGED,
  type MoveRow,
  readMove,
  thaw,
} from "./record.js";
import { readSchema, rowSetsOf } from "./tables.js";

/** One of a move's two databases, and its row as it was last read. */
interface Side<Row = MoveRow> {
  database: Context;
  move: Row;
}

/**
 * Takes steps until this database has no move of the owner under way, or `mayGoOn` is false. It throws `WriteConflict` if
 * another worker took a step first. After that or any other error, it can be called again.
 */
export async function settle(database: Context, owner: number, mayGoOn: () => boolean): Promise<void> {
  while (mayGoOn()) {
    const move = await readMove(database, owner);
    if (!isUnderWay(move)) return;
    const own = { database, move };
    if (move.state === "clearing") {
      await clear(own, mayGoOn);
      continue;
    }
    const otherDatabase = inDatabase(database, move.other);
    const theirs = await readMove(otherDatabase, owner);
    const isSameMove = theirs?.number === move.number;
    if (move.state === "leaving") await send(own, { database: otherDatabase, move: theirs }, mayGoOn);
    else if (isSameMove && theirs.state === "leaving")
      await send({ database: otherDatabase, move: theirs }, own, mayGoOn);
    else if (isSameMove && theirs.state !== "here" && move.state === "copied") await open(own);
    else await giveUp(own);
  }
}

/** Ends a move that has not been handed over: at its source the owner works again, and at its target the copy is cleared. */
export async function giveUp({ database, move }: Side): Promise<void> {
  await database.db.write(
    move.state === "leaving"
      ? [...advance(database, move, "here"), thaw(move.owner)]
      : advance(database, move, "clearing"),
  );
}

/** The next of steps 2 to 5. A failure that would only come again cancels the move, so that the owner does not wait for it. */
async function send(source: Side, target: Side<MoveRow | undefined>, mayGoOn: () => boolean): Promise<void> {
  const { database, move } = target;
  const { owner, number } = source.move;
  try {
    if (!move || move.number < number)
      await (isUnderWay(move) ? settle(database, owner, mayGoOn) : arrive(source, target));
    else if (move.number === number && move.state === "arriving") await copy(source, { database, move }, mayGoOn);
    else if (move.number === number && move.state === "copied") await handOver(source, { database, move });
    else throw cancelled(`database ${database.db.number} has given it up`, "Run it again.");
  } catch (error) {
    const broken = error instanceof WriteConflict ? failedGuardIn(String(error.cause)) : undefined;
    const mayPass = broken ? broken === MOVE_UNCHANGED : hasCode(error, "UNAVAILABLE");
    if (mayPass || database.memoryUser.isAbandoned) throw error;
    await giveUp(source);
    throw broken ? refusal(broken, database.db.number) : error;
  }
}

function cancelled(why: string, hint: string): ApiError {
  return new ApiError("CONFLICT", `The move has been cancelled, because ${why}`, { hint });
}

/** The error for a guard or a constraint that a move has broken. */
function refusal(broken: string, target: number): ApiError {
  const reasons: Record<string, [why: string, hint: string]> = {
    "same-window": [
      `database ${target} has another window in force, under which other checkpoints would be live`,
      'Run `cairn admin sweep --all`, and see "Changing the window" in docs/operations.md.',
    ],
    "owner-is-new": [
      `database ${target} has rows of this owner already`,
      "One of the two has been rewound. Run `cairn admin claim`.",
    ],
    "not-swept-since": ["version 0.1.0 has run on one of its databases meanwhile", "Run it again."],
  };
  // Ids are random, and unique only within a database.
  const clash = [`a row does not fit into database ${target} (${broken})`, "Move it to another database."] as const;
  const [why, hint] = reasons[broken] ?? clash;
  return cancelled(why, hint);
}

function arrive(source: Side, { database, move }: Side<MoveRow | undefined>): Promise<unknown> {
  const { owner, window_seconds } = source.move;
  return database.db.write([
    ...begin(database, move, { ...source.move, state: "arriving", other: source.database.db.number }),
    // Clearing a copy that was given up removes all of the owner's rows, so there must be none from before.
    guard("owner-is-new", sql`NOT EXISTS (SELECT 1 FROM owners WHERE id = ${owner})`),
    guard("same-window", sql`(SELECT retention_seconds FROM store) = ${window_seconds}`),
  ]);
}

async function copy(source: Side, target: Side, mayGoOn: () => boolean): Promise<void> {
  const task: Task = {
    sets: rowSetsOf(source.move.owner, source.move.started_at),
    schema: await readSchema(source.database),
    columns: (all) => all,
    statements: (table, columns, rows) => [sql`INSERT INTO ${raw(table)} (${columns}) ${rows}`],
  };
  const hasEnded = await forEachPage(task, source, target, "copied", () => {
    requireRoom(target.database);
    return mayGoOn();
  });
  if (hasEnded) return;
  await source.database.db.writeRepeatable(advance(source.database, source.move, "leaving"));
}

async function handOver({ database, move }: Side, target: Side): Promise<void> {
  await database.db.write([...advance(database, move, "clearing"), guardNotSwept(move)]);
  await open(target);
}

async function open({ database, move }: Side): Promise<void> {
  const { owner, number } = move;
  await recordHome(database, owner, { database: database.db.number, move: number }).catch((error) =>
    logFailure(database, "home", error),
  );
  await database.db.write([
    ...advance(database, move, "here"),
    named("note-arrival", sql`UPDATE moves SET arrival = number WHERE owner = ${owner}`),
    thaw(owner),
    // A deploy has shortened the window, perhaps after the owner's row was copied, so its sessions may be due sooner.
    sql`UPDATE owners SET review_after = 0 WHERE id = ${owner} AND (SELECT retention_seconds FROM store) <> ${move.window_seconds}`,
    // The rows may be under a key that this database had been rid of, so its round starts again.
    sql`UPDATE store SET text_round = NULL, sizes = NULL`,
  ]);
}

/** Deletes the owner's rows, and no object: the packs are the other database's. */
async function clear(side: Side, mayGoOn: () => boolean): Promise<void> {
  const task: Task = {
    sets: rowSetsOf(side.move.owner, side.move.started_at).reverse(),
    schema: await readSchema(side.database),
    columns: identityOf,
    statements(table, columns, rows) {
      const chosen = sql`FROM ${raw(table)} WHERE (${columns}) IN (${rows})`;
      const forwardShares = sql`INSERT OR REPLACE INTO moved_shares SELECT hash, owner, expires_at ${chosen}`;
      return [...(table === "shares" ? [forwardShares] : []), sql`DELETE ${chosen}`];
    },
  };
  await forEachPage(task, side, side, "gone", mayGoOn);
}

/**
 * Reads pages at one side and writes them at the other, or at the same. Each is written with the progress, and the last
 * with the state `final`. Returns whether it came to that.
 */
async function forEachPage(
  task: Task,
  reader: Side,
  { database, move: first }: Side,
  final: "copied" | "gone",
  mayGoOn: () => boolean,
): Promise<boolean> {
  for (let move = first; mayGoOn(); ) {
    const unchanged = guardUnchanged(move.owner, reader.database === database ? move : reader.move);
    const progress = await withMemory(database, PAGE_MEMORY, async () => {
      const { statements, next } = await readPage(reader.database, unchanged, task, progressOf(move.progress));
      const isLast = next.set === task.sets.length;
      // What a move adds or takes is no growth.
      const forgetSizes: Sql | false = isLast && sql`UPDATE store SET sizes = NULL`;
      const text = JSON.stringify(next);
      await database.db.write([
        ...advance(database, move, isLast ? final : move.state, text),
        final === "copied" && guardNotSwept(move),
        ...statements,
        forgetSizes,
      ]);
      return isLast ? undefined : text;
    });
    if (progress === undefined) return true;
    move = { ...move, progress };
  }
  return false;
}
