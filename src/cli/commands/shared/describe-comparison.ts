import type { EntryChange, PartDiff, ValueChange } from "../../../client/index.js";
import { pathSteps } from "../../../formats/text/value-path.js";
import type { Comparison } from "../../actions/diff.js";
import { formatBytes, plural } from "../../base/text.js";
import type { VolumeDiff } from "../../workspace/stored/diff.js";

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

function describeEntry({ before, after, changes, moreChanges }: EntryChange): string[] {
  if (after && changes?.length)
    return [
      `  ~ the entry at byte ${after.offset}`,
      ...changes.map((change) => `  ${describeValue(change)}`),
      ...(moreChanges ? ["    (and more in this entry)"] : []),
    ];
  return Object.entries({ "-": before, "+": after }).flatMap(([sign, entry]) =>
    entry ? [`  ${sign} ${entry.notUtf8 ? "(not UTF-8) " : entry.invalid ? "(not JSON) " : ""}${entry.text}`] : [],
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
  format,
  cut,
}: PartDiff): string[] {
  const sizes = [before, after].flatMap((side) => (side ? [formatBytes(side.size)] : [])).join(" -> ");
  const tally = Object.entries(counts ?? {}).flatMap(([kind, count]) => (count > 0 ? [`${count} ${kind}`] : []));
  return [
    `part ${name}: ${change === "unknown" ? "too large to compare" : change}, ${sizes}${tally.length > 0 ? `; entries: ${tally.join(", ")}` : ""}`,
    ...(format === "binary" ? ["  (binary, or text that is not UTF-8)"] : []),
    ...(changes?.map(describeValue) ?? []),
    ...(entries?.flatMap(describeEntry) ?? []),
    ...(patchOffset ? [`  (lines are counted from byte ${patchOffset})`] : []),
    ...(patch ? patch.replace(/\n$/, "").split("\n") : []),
    ...(cut ? [`  (${cut})`] : []),
  ];
}

const OMITTED = { binary: "binary", "too-large": "too large to compare", limit: "no patch: too many changes" };

/** Lines for a person: each volume's changed files, then their patches. */
function describeWorkspaceDiffs(diffs: VolumeDiff[]): string[] {
  return diffs.flatMap(({ name, files }) => [
    `volume ${name}: ${plural(files.length, "file")} changed`,
    ...files.map(({ path, change, before, after, reason, omitted }) => {
      const mode =
        before && after && before.mode !== after.mode && `mode ${before.mode.toString(8)} to ${after.mode.toString(8)}`;
      const remarks = [mode, reason, omitted && OMITTED[omitted]].filter(Boolean).join(", ");
      return `  ${change.padEnd(7)}  ${path}${remarks && ` (${remarks})`}`;
    }),
    ...files.flatMap(({ patch }) => patch?.replace(/\n$/, "").split("\n") ?? []),
  ]);
}
