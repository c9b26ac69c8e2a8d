import { LIMITS, MIB } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import { sql } from "../platform/sql.js";
import { Damage, type KeyFault } from "./blocks.js";
import type { Fault, Survey } from "./check-blocks.js";
import { decodeRecipe, endOf, lastAtOrBefore, lengthOf, type Range } from "./recipes.js";
import { loadFlatRevisions, type RevisionRow, revisionKey } from "./revisions.js";

const REVISIONS_AT_ONCE = 2000;
const RECIPE_BYTES_AT_ONCE = 2 * MIB;
/** Of revisions that have to be composed. */
const LAYOUTS_AT_ONCE = 250;
const RANGES_AT_ONCE = 2 * LIMITS.partRanges;

/** Where a walk over a log's revisions is. */
export interface Walk {
  /** The last revision that is done. */
  revision: number;
  /** Whether a recipe so far is at fault, so that any later revision may inherit that. */
  suspect: boolean;
}

export interface Verdict extends Walk {
  /** The unreadable revisions, in order. */
  unreadable: Map<number, Damage | KeyFault>;
  more: boolean;
}

type Row = RevisionRow & { size: number; ranges: number; base_size: number | null; log_length: number; more: number };

/**
 * Judges the next few of a log's revisions by a survey of its blocks. Each recipe is first checked alone, which
 * proves a sound log sound. Only from the first faulty one on are recipes composed, to see which revisions still
 * hold the bad bytes.
 */
export async function judgeRevisions(context: Context, survey: Survey, walk: Walk): Promise<Verdict> {
  const log = survey.log.id;
  const rows = await context.db.all(sql<Row>`
    SELECT page.*, (SELECT size FROM revisions WHERE log = ${log} AND number = page.base) AS base_size,
      (SELECT length FROM logs WHERE id = ${log}) AS log_length,
      EXISTS (SELECT 1 FROM revisions WHERE log = ${log} AND number > page.number) AS more
    FROM (
      SELECT *, sum(length(recipe)) OVER (ORDER BY number) - length(recipe) AS before FROM (
        SELECT log, number, base, origin, recipe, size, ranges FROM revisions
        WHERE log = ${log} AND number > ${walk.revision} ORDER BY number LIMIT ${walk.suspect ? LAYOUTS_AT_ONCE : REVISIONS_AT_ONCE})
    ) page WHERE before < ${RECIPE_BYTES_AT_ONCE} ORDER BY number`);
  const first = walk.suspect ? 0 : rows.findIndex((row) => !isSound(row, survey.faults));
  const suspects = first < 0 ? [] : withinBounds(rows.slice(first));
  const { judged, unreadable } = await judgeInFull(context, survey, suspects);
  const last = judged.at(-1) ?? rows.at(-1);
  return { revision: last?.number ?? walk.revision, suspect: first >= 0, unreadable, more: last?.more === 1 };
}

function isSound(row: Row, faults: Fault[]): boolean {
  try {
    const recipe = decodeRecipe(row);
    return (
      lengthOf(recipe) === row.size &&
      (row.base === null || (row.base < row.number && row.base_size !== null)) &&
      recipe.every((piece) =>
        piece.fromBase
          ? endOf(piece) <= (row.base_size ?? 0)
          : endOf(piece) <= row.log_length && faultsIn(faults, piece).length === 0,
      )
    );
  } catch {
    return false;
  }
}

function withinBounds(rows: Row[]): Row[] {
  let ranges = 0;
  return rows.slice(0, LAYOUTS_AT_ONCE).filter((row, index) => {
    ranges += row.ranges;
    return index === 0 || ranges <= RANGES_AT_ONCE;
  });
}

/** Judges the rows, or if one's recipes are broken, only the first few: a failed load does not say whose. */
async function judgeInFull(
  context: Context,
  survey: Survey,
  rows: Row[],
): Promise<{ judged: Row[]; unreadable: Verdict["unreadable"] }> {
  const { log, faults } = survey;
  const refs = rows.map(({ number }) => ({ log: log.id, revision: number }));
  const unreadable: Verdict["unreadable"] = new Map();
  try {
    const layouts = await loadFlatRevisions(context, log.owner, refs);
    for (const ref of refs) {
      const flat = layouts.get(revisionKey(ref))?.flat ?? [];
      const beyond = flat.some((piece) => endOf(piece) > (rows[0] as Row).log_length);
      const met = flat.flatMap((piece) => faultsIn(faults, piece));
      const worst = met.find(({ error }) => !error || error instanceof Damage) ?? met[0];
      if (worst || beyond) unreadable.set(ref.revision, worst?.error ?? new Damage(log.id, "a block is missing"));
    }
  } catch (error) {
    if (!(error instanceof Damage)) throw error;
    if (rows.length > 1) return judgeInFull(context, survey, rows.slice(0, Math.ceil(rows.length / 16)));
    for (const ref of refs) unreadable.set(ref.revision, error);
  }
  return { judged: rows, unreadable };
}

function faultsIn(faults: Fault[], range: Range): Fault[] {
  const before = (address: number): number =>
    lastAtOrBefore(faults.length, (index) => (faults[index] as Fault).start, address);
  return faults
    .slice(Math.max(0, before(range.start)), before(endOf(range) - 1) + 1)
    .filter((fault) => endOf(fault) > range.start);
}
