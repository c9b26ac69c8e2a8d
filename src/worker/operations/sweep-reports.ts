import { SweepCounts, type SweepReport } from "../../protocol/sweep.js";

export const noCounts = (): SweepCounts =>
  Object.fromEntries(Object.keys(SweepCounts.shape).map((name) => [name, 0])) as SweepCounts;

/** The reports of several databases as one, with the time of the earliest. */
export function joinReports(reports: SweepReport[]): SweepReport {
  const counts = noCounts();
  for (const name of Object.keys(counts) as (keyof SweepCounts)[])
    counts[name] = reports.reduce((sum, report) => sum + report[name], 0);
  return {
    at: reports.map(({ at }) => at).sort()[0] as string,
    dryRun: reports.some(({ dryRun }) => dryRun),
    more: reports.some(({ more }) => more),
    ...counts,
  };
}
