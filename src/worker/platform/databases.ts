/* Working with the databases of a deployment that has several. */
import { ApiError } from "../../protocol/errors.js";
import type { Context } from "./context.js";
import { Database } from "./database.js";
import { type Fence, stopWith, WaitsForMove } from "./fences.js";
import { type Sql, sql } from "./sql.js";

/** A batch may pass through every database, and go back and forth while an owner is being handed over. */
const SPARE_HOPS = 4;

/** The same request or sweep, with its calls going to this database. */
export function inDatabase(context: Context, number: number, fence?: Fence): Context {
  return { ...context, db: new Database(context.db.connections, number, fence) };
}

export function requireDatabase({ settings: { databases } }: Context, number: number): void {
  if (databases.includes(number)) return;
  throw new ApiError("BAD_REQUEST", `There is no database ${number}: this deployment has ${databases.length}`, {
    hint: "The option --databases of `npm run deploy` and of `cairn serve` adds more.",
  });
}

/** Does work in every database at once. Gives the results of those in which it succeeded, and the others' errors. */
export async function inEachDatabase<Result>(
  context: Context,
  work: (database: Context) => Promise<Result>,
): Promise<{ results: Map<number, Result>; errors: Map<number, unknown> }> {
  const [results, errors] = [new Map<number, Result>(), new Map<number, unknown>()];
  const { databases } = context.settings;
  const outcomes = await Promise.allSettled(databases.map((number) => work(inDatabase(context, number))));
  for (const [index, outcome] of outcomes.entries()) {
    if (outcome.status === "fulfilled") results.set(index + 1, outcome.value);
    else errors.set(index + 1, outcome.reason);
  }
  return { results, errors };
}

/**
 * Keeps batches to the database that has all of an owner's rows, and keeps writes from it while it is being moved. A
 * database that the owner has left sends the batch on, and the isolate remembers where to. `owner` is a query if the
 * request does not name it.
 */
export function ownerFence(context: Context, owner: number | Sql): Fence {
  /** The number of the move that the last database has handed over. That move's copy is whole, and so may be read. */
  let handedOver = 0;
  return {
    statement: (writes) => sql`SELECT ${stopWith(sql`state || ':' || other || ':' || number`)} FROM moves
      WHERE owner = (${owner}) AND state <> 'here'
        AND (${writes} OR NOT (state = 'leaving' OR (state = 'copied' AND number = ${handedOver})))`,
    stopped([state, other, number], hops) {
      if (state === "leaving" || (state === "copied" && Number(number) === handedOver)) throw new WaitsForMove();
      if (hops > context.settings.databases.length + SPARE_HOPS) {
        throw new ApiError("UNAVAILABLE", "No database has the owner", {
          hint: 'One has been rewound to before a move. See "Rewinding" in docs/databases.md.',
        });
      }
      handedOver = state === "clearing" || state === "gone" ? Number(number) : 0;
      if (typeof owner === "number") context.homes.set(owner, Number(other));
      return Number(other);
    },
  };
}
