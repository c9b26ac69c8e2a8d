/*
 * A move copies no bytes, so an owner's packs keep their keys, under the store id of the database that wrote them. One
 * rule keeps the databases from taking each other's packs: before a sweep gives up an object of an owner that has left
 * its database, it asks the owner's home, and leaves the object alone unless the home has no row for it.
 *
 * That answer cannot go out of date. It is given behind the owner's fence, so from all of the owner's rows. A pack that
 * is not live then can become so only if it is staged, which it can be only in the database whose store id it has. That
 * database has its row, so it is neither an orphan there, nor garbage anywhere.
 */
import { hasCode } from "../../protocol/errors.js";
import { type Context, logFailure } from "../platform/context.js";
import { inDatabase, ownerFence } from "../platform/databases.js";
import { jsonList } from "../platform/json-rows.js";
import { sql } from "../platform/sql.js";

/** Each takes a call or more, and a step of the sweep may make only a few. */
const OWNERS_AT_ONCE = 4;

/** An SQL value: whether any owner has ever been moved to or from this database. */
export const HAS_MOVES = sql`EXISTS (SELECT 1 FROM moves)`;

export interface Verdicts {
  /** The keys that no other database has a row for. */
  free: string[];
  /** Those that their owner's home has a row for. It will delete them in its own time. */
  held: string[];
  /** Those whose owner's home did not answer, or does not know the owner. */
  unsure: string[];
  /** If some keys were left for another step: the last one that was not. */
  cutAfter?: string;
}

/** A pack's key is `<store id>/<owner>/<name>`. */
const ownerOf = (key: string): number => Number.parseInt(key.split("/")[1] ?? "", 36);

/** Says which of these objects the database may give up, in the order of their keys, and for a few moved owners at most. */
export async function askHomes(context: Context, keys: string[]): Promise<Verdicts> {
  const byOwner = Map.groupBy(keys.toSorted(), ownerOf);
  const away = await context.db.all(sql<{ owner: number; other: number }>`
    SELECT owner, other FROM moves WHERE owner IN (${jsonList([...byOwner.keys()])}) AND state = 'gone'`);
  const verdicts: Verdicts = { free: [], held: [], unsure: [] };
  let [asked, last] = [0, ""];
  for (const [owner, ofOwner] of byOwner) {
    const move = away.find((row) => row.owner === owner);
    if (move && ++asked > OWNERS_AT_ONCE) return { ...verdicts, cutAfter: last };
    const held = move ? await heldAtHome(context, owner, move.other, ofOwner) : new Set<string>();
    for (const key of ofOwner) verdicts[!held ? "unsure" : held.has(key) ? "held" : "free"].push(key);
    last = ofOwner.at(-1) as string;
  }
  return verdicts;
}

async function heldAtHome(
  context: Context,
  owner: number,
  wentTo: number,
  keys: string[],
): Promise<Set<string> | undefined> {
  const home = inDatabase(context, wentTo, ownerFence(context, owner));
  try {
    const { arrived, packs } = await home.db.read({
      // A database that has been rewound to before the move has no such row.
      arrived: sql`SELECT 1 FROM moves WHERE owner = ${owner}`,
      packs: sql<{ key: string }>`SELECT key FROM packs WHERE key IN (${jsonList(keys)})`,
    });
    return arrived.length > 0 ? new Set(packs.map(({ key }) => key)) : undefined;
  } catch (error) {
    if (!hasCode(error, "UNAVAILABLE")) throw error;
    logFailure(context, "moved packs", error);
    return undefined;
  }
}
