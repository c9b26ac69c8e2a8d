/* A database's row in `moves` for one owner, and the statements that change it. `protocol.ts` says what the states mean. */
import type { Context } from "../platform/context.js";
import { guard } from "../platform/guards.js";
import { named, type Sql, sql } from "../platform/sql.js";

export type MoveState = "here" | "leaving" | "arriving" | "copied" | "clearing" | "gone";

export interface MoveRow {
  owner: number;
  number: number;
  state: MoveState;
  other: number;
  progress: string | null;
  started_at: number;
  advanced_at: number;
  window_seconds: number | null;
  last_sweep: string | null;
}

export function isUnderWay(
  move: MoveRow | undefined,
): move is MoveRow & { state: Exclude<MoveState, "here" | "gone"> } {
  return move !== undefined && move.state !== "here" && move.state !== "gone";
}

export const moveOf = (owner: number): Sql<MoveRow> => sql`SELECT * FROM moves WHERE owner = ${owner}`;

export const readMove = ({ db }: Context, owner: number): Promise<MoveRow | undefined> => db.first(moveOf(owner));

export const MOVE_UNCHANGED = "move-unchanged";

/** Aborts its batch unless the owner's row is as it was read. No row ever has the same three values twice. */
export function guardUnchanged(owner: number, seen: MoveRow | undefined): Sql {
  return guard(
    MOVE_UNCHANGED,
    seen
      ? sql`(SELECT (number, state, progress) IS (${seen.number}, ${seen.state}, ${seen.progress}) FROM moves WHERE owner = ${owner})`
      : sql`NOT EXISTS (${moveOf(owner)})`,
  );
}

/**
 * Aborts its batch if version 0.1.0 has swept this database since the move began there. Today's sweep is not recorded
 * during a move. That one knows no fences, and may have changed rows between two pages, or taken a part for the whole.
 */
export function guardNotSwept({ last_sweep }: MoveRow): Sql {
  return guard("not-swept-since", sql`(SELECT last_sweep FROM store) IS ${last_sweep}`);
}

/** Takes the row from what was read to another state or progress. A test can stop the batch by the name `move-STATE`. */
export function advance(context: Context, seen: MoveRow, state: MoveState, progress: string | null = null): Sql[] {
  return [
    guardUnchanged(seen.owner, seen),
    named(
      `move-${state}`,
      sql`UPDATE moves SET state = ${state}, progress = ${progress}, advanced_at = ${context.now()} WHERE owner = ${seen.owner}`,
    ),
  ];
}

/** Stops the sweeps that are running, and from now on version 0.1.0's comparison of the bucket. */
export const COUNT_MOVE = sql`UPDATE store SET moves_begun = moves_begun + 1, reconcile_twin = reconcile_at`;

/** Starts a database's part in a move, in place of what was read of its last. */
export function begin(
  context: Context,
  seen: MoveRow | undefined,
  { owner, number, state, other, started_at }: Pick<MoveRow, "owner" | "number" | "state" | "other" | "started_at">,
): Sql[] {
  return [
    guardUnchanged(owner, seen),
    named(
      `move-${state}`,
      sql`INSERT OR REPLACE INTO moves (owner, number, state, other, arrival, started_at, advanced_at, window_seconds, last_sweep)
        SELECT ${owner}, ${number}, ${state}, ${other}, coalesce((SELECT arrival FROM moves WHERE owner = ${owner}), 0),
          ${started_at}, ${context.now()}, retention_seconds, last_sweep
        FROM store`,
    ),
    COUNT_MOVE,
  ];
}

/** The value must be the one that the column's check works out: see `migrations/0016_moves.sql`. */
export function freeze(owner: number): Sql {
  return sql`UPDATE owners SET frozen = position || ' ' || sessions || ' ' || checkpoints || ' ' || logical_bytes || ' ' || stored_bytes
    WHERE id = ${owner}`;
}

export const thaw = (owner: number): Sql => sql`UPDATE owners SET frozen = NULL WHERE id = ${owner}`;
