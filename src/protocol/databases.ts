import { z } from "zod";
import { LIMITS } from "./limits.js";
import { Count, Id, Time } from "./values.js";

/** A deployment's databases are numbered from 1. */
export const DatabaseNumber = z.int().min(1).max(LIMITS.databases);

export const MoveRequest = z.strictObject({
  database: DatabaseNumber.meta({ description: "Where the owner is to live. Its present database cancels a move." }),
});
export type MoveRequest = z.output<typeof MoveRequest>;

/** How far a move has come. */
export const Move = z
  .object({
    owner: Id,
    /** Where the owner lives now. */
    database: DatabaseNumber,
    /**
     * `preparing`: what an earlier move left is being removed. `copying`: the owner's writes wait. `clearing`: it works
     * in its new database, and its rows are being removed from the old one.
     */
    phase: z.enum(["preparing", "copying", "clearing", "done"]),
    /** The rows that this phase has dealt with, and the share of the tables that it has finished, from 0 to 1. */
    rows: Count,
    progress: z.number(),
  })
  .meta({ id: "Move" });
export type Move = z.output<typeof Move>;

/** An owner that has rows in a database which it is leaving or arriving in. That database's sweep waits meanwhile. */
export const MoveUnderWay = z.object({
  owner: Id,
  state: z.enum(["leaving", "arriving", "copied", "clearing"]),
  /** The other database of the move. */
  other: DatabaseNumber,
  startedAt: Time,
});
export type MoveUnderWay = z.output<typeof MoveUnderWay>;
