import { CARRIED_REFS } from "../../../formats/workspace/git-names.js";
import { git, tryGit } from "./run.js";

export const BRANCHES = "refs/heads/";

export const isCarriedRef = (name: string): boolean => CARRIED_REFS.some((prefix) => name.startsWith(prefix));

export interface Ref {
  name: string;
  object: string;
  /** The commit that it leads to, if any. For an annotated tag, that is not `object`. */
  commit?: string;
  isAnnotated: boolean;
  isHead: boolean;
}

/** The refs under these prefixes, by default those that a checkpoint carries. A symbolic ref is only another name for one. */
export async function listRefs(folder: string, prefixes = CARRIED_REFS): Promise<Ref[]> {
  return (await readRefs(folder, prefixes)).refs;
}

/** Also gives the branches that remotes' HEADs name, by their full names, as in `refs/remotes/origin/main`. */
export async function readRefs(folder: string, prefixes: string[]): Promise<{ refs: Ref[]; remoteHeads: string[] }> {
  const format = "%(refname) %(objectname) %(objecttype) %(*objectname) %(*objecttype) %(symref) %(HEAD)";
  const refs: Ref[] = [];
  const remoteHeads: string[] = [];
  for (const line of (await git(folder, ["for-each-ref", `--format=${format}`, ...prefixes])).split("\n")) {
    const [name = "", object = "", type, target, targetType, symbolic, mark] = line.split(" ");
    const commit = type === "commit" ? object : targetType === "commit" ? target : undefined;
    if (name && !symbolic) refs.push({ name, object, commit, isAnnotated: type === "tag", isHead: mark === "*" });
    if (symbolic && name.startsWith("refs/remotes/") && name.endsWith("/HEAD")) remoteHeads.push(symbolic);
  }
  return { refs, remoteHeads };
}

/** The stash's entries, newest first. */
export async function listStash(folder: string): Promise<[commit: string, message: string][]> {
  const args = ["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "refs/stash", "--"];
  const text = (await tryGit(folder, args)) ?? "";
  return [...text.matchAll(/^(\w+) (.*)$/gm)].map(([, commit = "", message = ""]) => [commit, message]);
}

/** Those of `ids` that the repository has. */
export async function presentObjects(folder: string, ids: string[]): Promise<Set<string>> {
  if (ids.length === 0) return new Set();
  const text = await git(folder, ["cat-file", "--batch-check=%(objectname)"], { input: `${ids.join("\n")}\n` });
  return new Set(text.match(/^\w+$/gm));
}
