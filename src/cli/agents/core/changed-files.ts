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
function differingPaths(before: Buffer, after: Buffer): string[] {
  const [old = [], now = []] = [before, after].map((index) => index.toString().split("\n"));
  let first = 1;
  while (first < old.length && old[first] === now[first]) first++;
  while (Math.min(old.length, now.length) > first && old.at(-1) === now.at(-1)) {
    old.pop();
    now.pop();
  }
  const lines = new Set(old.slice(first));
  for (const line of now.slice(first)) if (!lines.delete(line)) lines.add(line);
  return [...lines].map((line) => (JSON.parse(line) as WorkspaceEntry).path);
}
