import type { WorkspaceEntry, WorkspaceFile, WorkspaceIndex } from "./types.js";

export interface WorkspaceChange {
  path: string;
  change: "added" | "removed" | "changed";
  before?: WorkspaceFile;
  after?: WorkspaceFile;
}

/** The files that differ, by path. */
export function compareWorkspaces(before: WorkspaceFile[], after: WorkspaceFile[]): WorkspaceChange[] {
  const left = new Map(before.map((file) => [file.path, file]));
  const changes: WorkspaceChange[] = [];
  for (const file of after) {
    const old = left.get(file.path);
    left.delete(file.path);
    if (!old) changes.push({ path: file.path, change: "added", after: file });
    else if (!sameEntry(old, file)) changes.push({ path: file.path, change: "changed", before: old, after: file });
  }
  for (const file of left.values()) changes.push({ path: file.path, change: "removed", before: file });
  return changes.sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** A change between two saves of a folder. A file that one of them left out is neither added nor removed. */
export interface SavedChange extends Omit<WorkspaceChange, "change"> {
  change: WorkspaceChange["change"] | "left out" | "no longer left out";
  /** Why it was left out: a `SkippedFile`'s reason, or `ignored`. */
  reason?: string;
}

type Listing = Pick<WorkspaceIndex, "files" | "skipped" | "ignored">;

/** Returns a function that says why a save left out a path, or a folder above it. */
function reasonsOf({ skipped, ignored = [] }: Listing): (path: string) => string | undefined {
  const all = [...ignored.map((path) => ({ path, reason: "ignored" })), ...skipped];
  const reasons = new Map(all.map(({ path, reason }) => [path.replace(/\/$/, ""), reason]));
  const reasonOf = (path: string): string | undefined =>
    reasons.get(path) ?? (path.includes("/") ? reasonOf(path.slice(0, path.lastIndexOf("/"))) : undefined);
  return reasonOf;
}

/** Like `compareWorkspaces`, for showing to a person. */
export function compareSaves(before: Listing, after: Listing): SavedChange[] {
  const [reasonBefore, reasonAfter] = [reasonsOf(before), reasonsOf(after)];
  return compareWorkspaces(before.files, after.files).map((change) => {
    if (change.change === "changed") return change;
    const reason = (change.after ? reasonBefore : reasonAfter)(change.path);
    return reason ? { ...change, change: change.after ? "no longer left out" : "left out", reason } : change;
  });
}

export function sameEntry(a: WorkspaceEntry, b: WorkspaceEntry): boolean {
  return a.sha256 === b.sha256 && a.size === b.size && a.mode === b.mode && a.target === b.target;
}
