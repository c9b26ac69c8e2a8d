/*
 * A fence is a statement that goes first in every batch of a request or a sweep, and aborts it if a move is in the way.
 * So no other code needs to know that an owner's rows can be on their way between two databases. It costs no call.
 */
import { ApiError } from "../../protocol/errors.js";
import { type Sql, sql } from "./sql.js";

export interface Fence {
  statement(writes: boolean): Sql;
  /** Takes the statement's first row, after a batch has passed. */
  passed?(row: unknown): void;
  /** Takes the statement's report, and returns the database to send the batch to instead, or throws. */
  stopped(report: string[], hops: number): number;
  /** Called when a database has failed. It may name another one for later calls. */
  findDetour?(failed: number): Promise<number | undefined>;
}

/** With the SDK's five retries, a write rides out a pause of five times this. */
const RETRY_AFTER_SECONDS = 5;

/** A fence has stopped a batch, which can succeed once a move has ended. */
export class WaitsForMove extends ApiError {
  constructor() {
    super("UNAVAILABLE", "The owner is being moved to another database, and takes no changes meanwhile", {
      hint: "Try again. Reads go on.",
      details: { reason: "moving", retryAfterSeconds: RETRY_AFTER_SECONDS },
    });
  }
}

/** For a write that a read makes on the side, and can do without. */
export function unlessMoving(error: unknown): false {
  if (error instanceof WaitsForMove) return false;
  throw error;
}

/** A condition on `moves`: this database has rows of the owner that are frozen, or not all there. */
export const UNDER_WAY = sql`state <> 'here' AND state <> 'gone'`;
export const HAS_MOVE_UNDER_WAY = sql`EXISTS (SELECT 1 FROM moves INDEXED BY moves_under_way WHERE ${UNDER_WAY})`;

/** An expression that aborts its batch, as a guard does, with a report of words and numbers that colons separate. */
export const stopWith = (report: Sql): Sql => sql`json_extract('{}', 'fence:' || ${report})`;

export function fenceReportIn(message: string): string[] | undefined {
  return /'fence:([\w:]+)'/.exec(message)?.[1]?.split(":");
}

/**
 * The sweep's jobs work across owners, and must neither change the rows of one that is leaving, nor take a partial copy
 * for all that there is. So they stand still while their database has a move under way. A run also stops if a move has
 * begun since its first call, even one that has ended, because what it read before may lack that owner's rows.
 */
export function sweepFence(): Fence {
  let movesBegun: number | null = null;
  return {
    statement: () => sql`SELECT iif(${HAS_MOVE_UNDER_WAY} OR moves_begun <> ${movesBegun},
      ${stopWith(sql`moves_begun`)}, moves_begun) AS moves_begun FROM store`,
    passed(row) {
      movesBegun = (row as { moves_begun: number }).moves_begun;
    },
    stopped() {
      throw new WaitsForMove();
    },
  };
}
