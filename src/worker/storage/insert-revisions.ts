import { jsonRowsInGroups } from "../platform/json-rows.js";
import { type Sql, sql } from "../platform/sql.js";
import { encodeRecipe, lengthOf, multiplicity, type Recipe } from "./recipes.js";
import { MIN_ALLOWANCE, ROW_WEIGHT } from "./revisions.js";

/** A revision that a write will add. Its number, and the address of its new bytes, are known only in the batch. */
export interface RevisionDraft {
  /** In its log pieces, 0 stands for the first of the write's new bytes. */
  recipe: Recipe;
  base: number | null;
  /**
   * True for an append to whatever the base is when the batch runs. The revision is then all of that base, followed by
   * `recipe`. This is what lets two appends to one part both succeed.
   */
  baseFoundAtCommit?: boolean;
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
    revisions.map(({ recipe, base, baseFoundAtCommit = false, sha256, hashed, ranges }, index) => ({
      log: log.id,
      nth: index + 1,
      base,
      baseFoundAtCommit,
      size: lengthOf(recipe),
      sha256,
      hashed,
      ranges,
      pieces: recipe.length + Number(baseFoundAtCommit),
      baseCopies: baseFoundAtCommit ? 1 : multiplicity(recipe),
      // Where the batch finds the base, it also writes the recipe's first piece: `[-1,<the base's size>`, which means
      // all of the base. So only the rest of the JSON array is sent.
      recipe: baseFoundAtCommit
        ? `${recipe.length > 0 ? "," : ""}${encodeRecipe(recipe).slice(1)}`
        : encodeRecipe(recipe),
    })),
  );
  // Counting the ranges would mean loading the base's chain. An upper bound is enough: every range of the base, as
  // often as the recipe copies any one byte of it, and one more for each piece.
  const ranges = sql`coalesce(draft.ranges, coalesce(base.ranges, 0) * draft.baseCopies + draft.pieces)`;
  // A base whose allowance is used up is about to be flattened. Its child starts from the allowance that the base will
  // then have. Otherwise every later revision of the chain would be due for flattening too.
  const baseAllowance = sql`iif(base.allowance > 0, base.allowance, max(${MIN_ALLOWANCE}, base.ranges))`;
  const allowance = sql`iif(base.number IS NULL, max(${MIN_ALLOWANCE}, draft.pieces),
    ${baseAllowance} - draft.pieces - ${ROW_WEIGHT})`;
  return jsonRowsInGroups(
    ["log", "nth", "base", "baseFoundAtCommit", "size", "sha256", "hashed", "ranges", "pieces", "baseCopies", "recipe"],
    drafts,
  ).map(
    (group) => sql`INSERT INTO revisions (log, number, base, size, sha256, hashed, ranges, allowance, origin, recipe)
      SELECT
        l.id AS log,
        l.last_revision + draft.nth AS number,
        iif(draft.baseFoundAtCommit, base.number, draft.base) AS base,
        iif(draft.baseFoundAtCommit, base.size, 0) + draft.size AS size,
        unhex(draft.sha256) AS sha256,
        draft.hashed,
        ${ranges} AS ranges,
        ${allowance} AS allowance,
        l.length AS origin,
        iif(draft.baseFoundAtCommit, '[-1,' || base.size, '') || draft.recipe AS recipe
      FROM (${group}) draft
      CROSS JOIN logs l ON l.id = draft.log
      LEFT JOIN revisions base
        ON base.log = l.id AND base.number = iif(draft.baseFoundAtCommit, ${baseAtCommit}, draft.base)`,
  );
}
