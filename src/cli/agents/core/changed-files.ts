import { resolve } from "node:path";
import type { WorkspaceEntry } from "../../../formats/workspace/types.js";
import { pathWithin } from "../../base/disk.js";
import type { Capture } from "../../workspace/capture/capture.js";
import { LocalStore } from "../../workspace/local/store.js";
import type { LastSnapshot } from "./conversation.js";
import type { Turn } from "./turn.js";

/** What differs from the last capture, which sees a shell command's edits too. Failing that, what editing tools named. */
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

/** An index has a header and then a line for each file, so only the lines that differ need parsing. */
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
