import { LIMITS, MIB } from "../../protocol/limits.js";
import type { Context } from "../platform/context.js";
import { sql } from "../platform/sql.js";
import { Damage, type KeyFault } from "./blocks.js";
import type { Fault, Survey } from "./check-blocks.js";
import { decodeRecipe, endOf, lastAtOrBefore, lengthOf, type Range } from "./recipes.js";
import { loadFlatRevisions, type RevisionRow, revisionKey } from "./revisions.js";

const REVISIONS_AT_ONCE = 2000;
const RECIPE_BYTES_AT_ONCE = 2 * MIB;
/** Composing revisions into their flat forms costs more, so it has lower limits. */
const COMPOSED_AT_ONCE = 250;
const RANGES_AT_ONCE = 2 * LIMITS.partRanges;

/** How far the check of a log's revisions has come. */
export interface RevisionCursor {
  /** The last revision that has been checked. */
  revision: number;
  /** True once a faulty recipe has been found. Any later revision may inherit the fault through its base. */
  suspect: boolean;
}

export interface Verdict extends RevisionCursor {
  /** Why each unreadable revision cannot be read, in the order of their numbers. */
  unreadable: Map<number, Damage | KeyFault>;
  more: boolean;
}

type Row = RevisionRow & { size: number; ranges: number; base_size: number | null; log_length: number; more: number };

/**
 * Finds which of a log's next revisions are unreadable, given a survey of its blocks. Each recipe is first checked
 * alone, which is cheap, and if all pass then all are readable. From the first that fails, revisions are composed into
 * their flat forms, to see which of them really include the bad bytes.
 */
export async function judgeRevisions(context: Context, survey: Survey, cursor: RevisionCursor): Promise<Verdict> {
  const log = survey.log.id;
  const rows = await context.db.all(sql<Row>`
    SELECT page.*, (SELECT size FROM revisions WHERE log = ${log} AND number = page.base) AS base_size,
      (SELECT length FROM logs WHERE id = ${log}) AS log_length,
      EXISTS (SELECT 1 FROM revisions WHERE log = ${log} AND number > page.number) AS more
    FROM (
      SELECT *, sum(length(recipe)) OVER (ORDER BY number) - length(recipe) AS bytesBefore FROM (
        SELECT log, number, base, origin, recipe, size, ranges FROM revisions
        WHERE log = ${log} AND number > ${cursor.revision} ORDER BY number
        LIMIT ${cursor.suspect ? COMPOSED_AT_ONCE : REVISIONS_AT_ONCE})
    ) page WHERE bytesBefore < ${RECIPE_BYTES_AT_ONCE} ORDER BY number`);
  const first = cursor.suspect ? 0 : rows.findIndex((row) => !isValidAlone(row, survey.faults));
  const suspects = first < 0 ? [] : asManyAsCanBeComposed(rows.slice(first));
  const { judged, unreadable } = await judgeByComposing(context, survey, suspects);
  const last = judged.at(-1) ?? rows.at(-1);
  return { revision: last?.number ?? cursor.revision, suspect: first >= 0, unreadable, more: last?.more === 1 };
}

/** Whether a recipe has the recorded size, stays within its base and its log, and itself names no faulty range. */
function isValidAlone(row: Row, faults: Fault[]): boolean {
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

function asManyAsCanBeComposed(rows: Row[]): Row[] {
  let ranges = 0;
  return rows.slice(0, COMPOSED_AT_ONCE).filter((row, index) => {
    ranges += row.ranges;
    return index === 0 || ranges <= RANGES_AT_ONCE;
  });
}

/**
 * Composes the revisions, and looks for faults in their ranges. If a recipe is broken, the whole load fails without
 * saying whose. It then tries again with fewer revisions, down to one, so `judged` may be only the first of `rows`.
 */
async function judgeByComposing(
  context: Context,
  survey: Survey,
  rows: Row[],
): Promise<{ judged: Row[]; unreadable: Verdict["unreadable"] }> {
  const { log, faults } = survey;
  const refs = rows.map(({ number }) => ({ log: log.id, revision: number }));
  const unreadable: Verdict["unreadable"] = new Map();
  try {
    const flatRevisions = await loadFlatRevisions(context, log.owner, refs);
    for (const ref of refs) {
      const flat = flatRevisions.get(revisionKey(ref))?.flat ?? [];
      const passesEndOfLog = flat.some((piece) => endOf(piece) > (rows[0] as Row).log_length);
      const faultsMet = flat.flatMap((piece) => faultsIn(faults, piece));
      // Damage, or a gap, is reported in preference to a missing key: supplying the key would not mend the revision.
      const worst = faultsMet.find(({ error }) => !error || error instanceof Damage) ?? faultsMet[0];
      if (worst || passesEndOfLog)
        unreadable.set(ref.revision, worst?.error ?? new Damage(log.id, "a block is missing"));
    }
  } catch (error) {
    if (!(error instanceof Damage)) throw error;
    if (rows.length > 1) return judgeByComposing(context, survey, rows.slice(0, Math.ceil(rows.length / 16)));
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
