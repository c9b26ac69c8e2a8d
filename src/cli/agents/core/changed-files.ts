import { resolve } from "node:path";
import type { WorkspaceEntry } from "../../../formats/workspace/types.js";
import { pathWithin } from "../../base/disk.js";
import type { Capture } from "../../workspace/capture/capture.js";
import { LocalStore } from "../../workspace/local/store.js";
import type { LastSnapshot } from "./conversation.js";
import type { Turn } from "./turn.js";

/**
 * The paths that changed since the last snapshot. They come from comparing the two workspace indexes, which also finds
 * what a shell command changed. If there is no earlier index, they are the paths that the agent gave to its editing
 * tools.
 */
export function changedFiles(
  captures: Capture[],
  last: LastSnapshot | undefined,
  turn: Turn,
  project: string,
): string[] {
  const edited = [...turn.edited].map((path) => resolve(project, path));
  if (captures.length === 0) return edited.flatMap((path) => pathWithin(project, path) ?? []);
  return captures.flatMap((capture) => {
    const before = last && Object.hasOwn(last.digests, capture.name) ? last.digests[capture.name] : undefined;
    if (before === capture.digest) return [];
    const store = new LocalStore(capture.folder);
    const index = before && store.find(before);
    const paths = index
      ? differingPaths(index, store.read(capture.digest))
      : edited.flatMap((path) => pathWithin(capture.folder, path) ?? []);
    return captures.length > 1 ? paths.map((path) => `${capture.name}/${path}`) : paths;
  });
}

/**
 * The paths whose lines differ between two indexes. An index is a header followed by one line for each file, so the
 * lines are compared as text, and only those that differ are parsed.
 */
export function differingPaths(before: Buffer, after: Buffer): string[] {
  const [old, now] = [before.subarray(before.indexOf("\n")), after.subarray(after.indexOf("\n"))];
  // The bytes that both start and end with are most of them, and are never decoded.
  const shortest = Math.min(old.length, now.length);
  const head = largest(shortest, (size) => old.subarray(0, size).equals(now.subarray(0, size)));
  const tail = largest(shortest - head, (size) => old.subarray(-size).equals(now.subarray(-size)));
  const linesBetween = (index: Buffer): string[] => {
    const end = tail === 0 ? index.length : index.indexOf("\n", -tail);
    return index
      .toString("utf8", index.lastIndexOf("\n", head - 1), end)
      .split("\n")
      .filter(Boolean);
  };
  const lines = new Set(linesBetween(old));
  for (const line of linesBetween(now)) if (!lines.delete(line)) lines.add(line);
  return [...lines].map((line) => (JSON.parse(line) as WorkspaceEntry).path);
}

/** The largest size up to `most` that `holds` for, or 0. It must hold for every smaller size too. */
function largest(most: number, holds: (size: number) => boolean): number {
  let [low, high] = [0, most];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (holds(middle)) low = middle;
    else high = middle - 1;
  }
  return low;
}
