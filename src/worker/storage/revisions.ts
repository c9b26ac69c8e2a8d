import type { Context } from "../platform/context.js";
import { jsonRows } from "../platform/json-rows.js";
import { named, type Sql, sql } from "../platform/sql.js";
import { Damage } from "./blocks.js";
import { compose, decodeRecipe, encodeRecipe, lengthOf, type Recipe } from "./recipes.js";

/** Names a revision. */
export interface RevisionRef {
  log: number;
  revision: number;
}

/** A revision as ranges of its log, valid for as long as the log's count of scrubs stays the same. */
export interface FlatRevision extends RevisionRef {
  flat: Recipe;
  scrubs: number;
  epoch: number;
}

export interface RevisionRow {
  log: number;
  number: number;
  base: number | null;
  origin: number;
  recipe: string;
}

/** A chain may weigh this much before it is flattened, however light its flat form. About 64 appends. */
export const MIN_ALLOWANCE = 320;
/** What a revision's row weighs, beside one for each of its pieces. */
export const ROW_WEIGHT = 3;

export const revisionKey = ({ log, revision }: RevisionRef): string => `${log}.${revision}`;

/** The flat form of each revision, by `keyOf`, in one query. One that has been collected is left out. */
export async function loadFlatRevisions(
  context: Context,
  owner: number,
  refs: readonly RevisionRef[],
): Promise<Map<string, FlatRevision>> {
  const layouts = new Map<string, FlatRevision>();
  if (refs.length === 0) return layouts;
  type Row = RevisionRow & { size: number; scrubs: number; epoch: number };
  const chains = sql<Row>`
    WITH RECURSIVE chain (log, number) AS (
      ${jsonRows(["log", "revision"], refs)}
      UNION
      SELECT r.log, r.base FROM chain c
      JOIN revisions r ON r.log = c.log AND r.number = c.number
      WHERE r.base IS NOT NULL
    )
    SELECT r.log, r.number, r.base, r.origin, r.recipe, r.size, l.scrubs, l.epoch
    FROM chain c
    CROSS JOIN revisions r ON r.log = c.log AND r.number = c.number
    CROSS JOIN logs l ON l.id = r.log AND l.owner = ${owner}`;
  const rows = await context.db.all(named("load-recipes", chains));
  const byKey = new Map(rows.map((row) => [revisionKey({ log: row.log, revision: row.number }), row]));

  // Oldest first, so that a chain can stop at a revision that is already flat in memory.
  for (const { log, revision } of [...refs].sort((a, b) => a.revision - b.revision)) {
    const row = byKey.get(revisionKey({ log, revision }));
    if (!row) continue;
    const chain: Recipe[] = [];
    try {
      for (let number: number | null = revision; number !== null; ) {
        const key = revisionKey({ log, revision: number });
        const known = layouts.get(key);
        const link = byKey.get(key);
        if (!link || (link.base ?? 0) >= number) throw new RangeError("A base is missing");
        chain.push(known?.flat ?? decodeRecipe(link));
        number = known ? null : link.base;
      }
      const flat = compose(chain.reverse());
      if (lengthOf(flat) !== row.size || flat.some((piece) => piece.fromBase)) throw new RangeError("The size differs");
      layouts.set(revisionKey({ log, revision }), { log, revision, flat, scrubs: row.scrubs, epoch: row.epoch });
    } catch (error) {
      throw new Damage(log, "a revision's recipe is broken", error);
    }
  }
  return layouts;
}

export async function loadFlatRevision(
  context: Context,
  owner: number,
  ref: RevisionRef,
): Promise<FlatRevision | undefined> {
  return (await loadFlatRevisions(context, owner, [ref])).get(revisionKey(ref));
}

/** Replaces a revision's recipe by a flat one with the same content. Only in a batch that has claimed the log. */
export function setFlat({ log, revision }: RevisionRef, flat: Recipe): Sql {
  return sql`UPDATE revisions SET base = NULL, origin = 0, recipe = ${encodeRecipe(flat)}, ranges = ${flat.length},
      allowance = ${Math.max(MIN_ALLOWANCE, flat.length)}
    WHERE log = ${log} AND number = ${revision}`;
}

/** Marks revisions that nothing holds any more, given as a query for `(log, revision)`. The sweep collects them. */
export function markDead(unheld: Sql): Sql {
  return sql`UPDATE revisions SET dead = 1 WHERE (log, number) IN (${unheld})`;
}
