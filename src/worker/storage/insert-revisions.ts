import { jsonRowsInGroups } from "../platform/json-rows.js";
import { raw, type Sql, sql } from "../platform/sql.js";
import { encodeRecipe, isOldBytes, lengthOf, multiplicity, NEW_BYTES, type Piece, type Recipe } from "./recipes.js";
import { MIN_ALLOWANCE, ROW_WEIGHT } from "./revisions.js";

/** A revision that a write will add. Its number, and the address of its new bytes, are known only in the batch. */
export interface RevisionDraft {
  /** The write's new bytes have the addresses from `NEW_BYTES` on. */
  recipe: Recipe;
  base: number | null;
  /**
   * For an append to whatever the base is when the batch runs: the name by which the batch finds that base. The
   * revision is then all of it, followed by `recipe`. This is what lets two appends to one part both succeed.
   */
  appendsTo?: string;
  sha256: string | null;
  /** True if the Worker computed `sha256`, and false if it is only what a client claimed. */
  hashed: boolean;
  /** The exact number of ranges in its flat form, where the caller had to count them. */
  ranges?: number;
}

/**
 * The statements that insert the drafts as the next revisions of their logs. They must run before the logs' `length` is
 * raised: that length becomes each row's `origin`, the address from which its recipe's log pieces count.
 */
export function insertRevisions(
  writes: readonly { log: { id: number }; revisions: RevisionDraft[] }[],
  baseAtCommit: Sql,
): Sql[] {
  const drafts = writes.flatMap(({ log, revisions }) =>
    revisions.map(({ recipe, base, appendsTo, sha256, hashed, ranges }, index) => {
      const baseFoundAtCommit = appendsTo !== undefined;
      const namesOldBytes = recipe.some(isOldBytes);
      const encoded = encodeRecipe(namesOldBytes ? recipe : recipe.map(countFromOrigin));
      return {
        log: log.id,
        nth: index + 1,
        base,
        appendsTo,
        namesOldBytes,
        size: lengthOf(recipe),
        sha256,
        hashed,
        ranges,
        pieces: recipe.length + Number(baseFoundAtCommit),
        baseCopies: baseFoundAtCommit ? 1 : multiplicity(recipe),
        // Where the batch finds the base, it also writes the recipe's first piece: `[-1,<the base's size>`, which means
        // all of the base. So only the rest of the JSON array is sent.
        recipe: baseFoundAtCommit ? `${recipe.length > 0 ? "," : ""}${encoded.slice(1)}` : encoded,
      };
    }),
  );
  const baseFoundAtCommit = sql`draft.appendsTo IS NOT NULL`;
  // A stored recipe cannot name an address before its origin. So one that names old bytes has the origin 0, and the
  // batch puts the true addresses of its new bytes into it.
  const firstNew = raw(String(NEW_BYTES));
  const withTrueAddresses = sql`(SELECT json_group_array(iif(n.value >= ${firstNew}, n.value - ${firstNew} + l.length, n.value))
    FROM json_each(draft.recipe) n)`;
  // Counting the ranges would mean loading the base's chain. An upper bound is enough: every range of the base, as
  // often as the recipe copies any one byte of it, and one more for each piece.
  const ranges = sql`coalesce(draft.ranges, coalesce(base.ranges, 0) * draft.baseCopies + draft.pieces)`;
  // A base whose allowance is used up is about to be flattened. Its child starts from the allowance that the base will
  // then have. Otherwise every later revision of the chain would be due for flattening too.
  const baseAllowance = sql`iif(base.allowance > 0, base.allowance, max(${MIN_ALLOWANCE}, base.ranges))`;
  const allowanceLeft = sql`${baseAllowance} - draft.pieces - ${ROW_WEIGHT}`;
  // A revision that repeats a flat base is never due itself: flat, it would list the base's ranges for each repeat.
  const allowance = sql`CASE WHEN base.number IS NULL THEN max(${MIN_ALLOWANCE}, draft.pieces)
    WHEN base.base IS NULL AND draft.baseCopies > 1 THEN max(1, ${allowanceLeft})
    ELSE ${allowanceLeft} END`;
  return jsonRowsInGroups(
    [
      "log",
      "nth",
      "base",
      "appendsTo",
      "namesOldBytes",
      "size",
      "sha256",
      "hashed",
      "ranges",
      "pieces",
      "baseCopies",
      "recipe",
    ],
    drafts,
  ).map(
    (group) => sql`INSERT INTO revisions (log, number, base, size, sha256, hashed, ranges, allowance, origin, recipe)
      SELECT
        l.id AS log,
        l.last_revision + draft.nth AS number,
        iif(${baseFoundAtCommit}, base.number, draft.base) AS base,
        iif(${baseFoundAtCommit}, base.size, 0) + draft.size AS size,
        unhex(draft.sha256) AS sha256,
        draft.hashed,
        ${ranges} AS ranges,
        ${allowance} AS allowance,
        iif(draft.namesOldBytes, 0, l.length) AS origin,
        iif(${baseFoundAtCommit}, '[-1,' || base.size, '')
          || iif(draft.namesOldBytes, ${withTrueAddresses}, draft.recipe) AS recipe
      FROM (${group}) draft
      CROSS JOIN logs l ON l.id = draft.log
      LEFT JOIN revisions base
        ON base.log = l.id AND base.number = iif(${baseFoundAtCommit}, ${baseAtCommit}, draft.base)`,
  );
}

function countFromOrigin(piece: Piece): Piece {
  return piece.fromBase ? piece : { ...piece, start: piece.start - NEW_BYTES };
}
