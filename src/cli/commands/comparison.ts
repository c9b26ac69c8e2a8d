import type { Cairn, Checkpoint, Diff, EntryChange, PartDiff, ValueChange } from "../../client/index.js";
import { pathSteps } from "../../formats/text/value-path.js";
import { holdsFiles, withoutWorkspaces } from "../../formats/workspace/diff-query.js";
import { formatBytes } from "../frame/text.js";
import { describeWorkspaceDiffs, diffWorkspaces, type VolumeDiff } from "../workspace/diff.js";

export interface CompareOptions {
  part?: string[];
  summary?: boolean;
  limit?: number;
}

/** The server's diff, with the files of workspaces in place of the parts that hold them. */
export interface Comparison extends Diff {
  workspaces: VolumeDiff[];
}

export async function compare(
  cairn: Cairn,
  before: Checkpoint,
  after: Checkpoint,
  options: CompareOptions,
): Promise<Comparison> {
  const limit = options.summary ? 0 : options.limit;
  const query = options.part ? { part: options.part, limit } : withoutWorkspaces([before, after], limit);
  const [diff, workspaces] = await Promise.all([
    cairn.checkpoints.diff(before.id, after.id, query),
    diffWorkspaces(cairn, before, after, { patches: !options.summary && !options.part }),
  ]);
  return { ...diff, parts: diff.parts.filter(({ name }) => !holdsFiles([before, after], name)), workspaces };
}

export function describeComparison({ fields, vars, volumes, parts, workspaces, truncated }: Comparison): string[] {
  const sections = Object.entries({ fields, vars, volumes }).filter(([, changes]) => changes.length > 0);
  return [
    ...sections.flatMap(([title, changes]) => [title, ...changes.map(describeValue)]),
    ...parts.flatMap(describePart),
    ...describeWorkspaceDiffs(workspaces),
    ...(truncated ? ["Not every change is listed."] : []),
  ];
}

const SIGNS = { added: "+", removed: "-", changed: "~" };

function describeValue({ change, path, before, after }: ValueChange): string {
  const values = [before, after].filter((value) => value !== undefined).join(" -> ");
  return `  ${SIGNS[change]} ${pathSteps(path) || "."}: ${values}`;
}

function describeEntry({ before, after, changes }: EntryChange): string[] {
  if (after && changes?.length)
    return [`  ~ the entry at byte ${after.offset}`, ...changes.map((change) => `  ${describeValue(change)}`)];
  return Object.entries({ "-": before, "+": after }).flatMap(([sign, entry]) =>
    entry ? [`  ${sign} ${entry.invalid ? "(not JSON) " : ""}${entry.text}`] : [],
  );
}

function describePart({
  name,
  change,
  before,
  after,
  counts,
  changes,
  entries,
  patch,
  patchOffset,
  cut,
}: PartDiff): string[] {
  const sizes = [before, after].flatMap((side) => (side ? [formatBytes(side.size)] : [])).join(" -> ");
  const tally = Object.entries(counts ?? {}).flatMap(([kind, count]) => (count > 0 ? [`${count} ${kind}`] : []));
  return [
    `part ${name}: ${change === "unknown" ? "too large to compare" : change}, ${sizes}${tally.length > 0 ? `; entries: ${tally.join(", ")}` : ""}`,
    ...(changes?.map(describeValue) ?? []),
    ...(entries?.flatMap(describeEntry) ?? []),
    ...(patchOffset ? [`  (lines are counted from byte ${patchOffset})`] : []),
    ...(patch ? patch.replace(/\n$/, "").split("\n") : []),
    ...(cut ? [`  (${cut})`] : []),
  ];
}
