import type { WorkspaceEntry, WorkspaceFile } from "./types.js";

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

export function sameEntry(a: WorkspaceEntry, b: WorkspaceEntry): boolean {
  return a.sha256 === b.sha256 && a.size === b.size && a.mode === b.mode && a.target === b.target;
}
