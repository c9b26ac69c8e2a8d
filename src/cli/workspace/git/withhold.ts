// Decides which unpushed commits may leave the machine. The rules are those for files: what a workspace withholds as a
// file is not carried in a commit either, even if a later commit deleted it.

import type { Withheld, WithheldCommit } from "../../../formats/workspace/types.js";
import { MIB } from "../../../protocol/limits.js";
import { pathWithin } from "../../base/disk.js";
import { privateFolders } from "../../base/folders.js";
import { hasSecretName, secretCheck, secretRulesDigest } from "../../secrets/files.js";
import type { SecretFinder } from "../../secrets/finder.js";
import type { LocalStore } from "../local/store.js";
import { git, gitBytes } from "./run.js";

export interface UploadRules {
  finder: SecretFinder;
  maxFileSize: number;
  /** The patterns of `--allow-secret`, and whether they match a path. */
  allowSecrets: string[];
  isAllowed: (path: string) => boolean;
}

/** Commits with their parents, each commit after its parents. */
export type CommitGraph = Map<string, string[]>;

export interface LooseObject {
  object: string;
  /** The file that it is a version of. */
  path?: string;
}

/** An object that a commit brings: a version of a file, or else the commit itself, for its message. */
interface Brought extends LooseObject {
  commit: string;
}

/** What earlier captures found. A commit never changes, so it is read once for as long as the rules stay the same. */
interface Checked {
  rules: string;
  clean: string[];
  causes: WithheldCommit[];
}

const JSON_NAME = "checked-commits";
const MOST_CAUSES = 100;
/** Objects are read from git in batches of about this size, and searched in chunks. */
const BATCH_BYTES = 32 * MIB;
const CHUNK_BYTES = 8 * MIB;

export const digestOfRules = ({ finder, maxFileSize, allowSecrets }: UploadRules): string =>
  JSON.stringify([secretRulesDigest(finder), maxFileSize, allowSecrets]);

export interface Selection {
  /** The commits that may be packed. */
  carried: Set<string>;
  /** The commit itself unless it is withheld, else its newest ancestor along first parents that is not. */
  newestKept(commit: string): string | undefined;
  withheld?: Withheld;
}

/** Withholds each commit that breaks the rules, and its descendants, which git cannot have without it. */
export async function selectCommits(
  folder: string,
  store: LocalStore,
  graph: CommitGraph,
  tips: { head: string | undefined; branches: [name: string, commit: string][] },
  rules: UploadRules,
): Promise<Selection> {
  const causes = await findCauses(folder, store, [...graph.keys()], rules);
  const left = new Set(causes.map(({ commit }) => commit));
  for (const [commit, parents] of graph) if (parents.some((parent) => left.has(parent))) left.add(commit);
  const newestKept = (commit: string): string | undefined => {
    let kept: string | undefined = commit;
    while (kept !== undefined && left.has(kept)) kept = graph.get(kept)?.[0];
    return kept;
  };
  const isFirstOfReason = (cause: WithheldCommit): boolean =>
    causes.find(({ reason }) => reason === cause.reason) === cause;
  const withheld: Withheld = {
    causes: causes.filter((cause, at) => at < MOST_CAUSES - 1 || isFirstOfReason(cause)),
    count: left.size,
    branches: tips.branches.filter(([, tip]) => left.has(tip)).map(([name]) => name),
    head: tips.head && left.has(tips.head) ? { base: newestKept(tips.head) } : undefined,
  };
  const carried = new Set([...graph.keys()].filter((commit) => !left.has(commit)));
  return { carried, newestKept, withheld: left.size > 0 ? withheld : undefined };
}

async function findCauses(
  folder: string,
  store: LocalStore,
  commits: string[],
  rules: UploadRules,
): Promise<WithheldCommit[]> {
  const digest = digestOfRules(rules);
  const stored = store.readJson<Checked>(JSON_NAME);
  const known = stored?.rules === digest ? stored : undefined;
  const clean = new Set(known?.clean);
  const causes = new Map(known?.causes.map((cause) => [cause.commit, cause]));
  const unchecked = commits.filter((commit) => !clean.has(commit) && !causes.has(commit));
  for (const cause of await checkCommits(folder, unchecked, rules)) causes.set(cause.commit, cause);
  const found = commits.flatMap((commit) => causes.get(commit) ?? []);
  const checked: Checked = { rules: digest, clean: commits.filter((commit) => !causes.has(commit)), causes: found };
  if (unchecked.length > 0) store.writeJson(JSON_NAME, checked);
  return found;
}

async function checkCommits(folder: string, commits: string[], rules: UploadRules): Promise<WithheldCommit[]> {
  if (commits.length === 0) return [];
  const brought: Brought[] = [
    ...(await listNewFiles(folder, commits)),
    ...commits.map((commit) => ({ commit, object: commit })),
  ];
  return (await checkObjects(folder, brought, rules)).map(({ commit, reason, path }) => ({ commit, reason, path }));
}

/** Those of `objects` that may not leave the machine, each with the reason: `secret` or `too-large`. */
export async function checkObjects<Item extends LooseObject>(
  folder: string,
  objects: Item[],
  rules: UploadRules,
): Promise<(Item & { reason: string })[]> {
  if (objects.length === 0) return [];
  const sizes = (await git(folder, ["cat-file", "--batch-check=%(objectsize)"], { input: idsOf(objects) })).split("\n");
  const causes: (Item & { reason: string })[] = [];
  const inside = privateFolders().flatMap((own) => pathWithin(folder, own) || []);
  const isSecret = (path: string): boolean =>
    inside.some((own) => path.startsWith(`${own}/`)) ||
    ((hasSecretName(path) || rules.finder.findSure(Buffer.from(path)) !== undefined) && !rules.isAllowed(path));
  let batch: Item[] = [];
  let batchBytes = 0;
  for (const [at, item] of objects.entries()) {
    const { path } = item;
    const size = Number(sizes[at]);
    const isAllowed = path !== undefined && rules.isAllowed(path);
    if (path !== undefined && isSecret(path)) causes.push({ ...item, reason: "secret" });
    else if (path !== undefined && size > rules.maxFileSize) causes.push({ ...item, reason: "too-large" });
    else if (!isAllowed) {
      batch.push(item);
      batchBytes += size;
    }
    if (batchBytes > BATCH_BYTES || at === objects.length - 1) {
      causes.push(...(await findSecrets(folder, batch, rules.finder)));
      batch = [];
      batchBytes = 0;
    }
  }
  return causes;
}

const idsOf = (items: LooseObject[]): string => items.map(({ object }) => `${object}\n`).join("");

/**
 * The files and symlinks that each commit adds or changes. For a merge, those that differ from all of its parents: any other version
 * came with a parent, and is checked there or is already on the remote.
 */
async function listNewFiles(folder: string, commits: string[]): Promise<Brought[]> {
  const args = ["diff-tree", "--stdin", "-r", "-z", "-c", "--root", "--raw", "--no-renames", "--no-abbrev"];
  const fields = (await git(folder, args, { input: `${commits.join("\n")}\n` })).split("\0");
  const files: Brought[] = [];
  let commit = "";
  for (let at = 0; at < fields.length; at++) {
    const field = fields[at] ?? "";
    if (!field.startsWith(":")) {
      commit = field;
      continue;
    }
    // A change is ":mode mode object object status", with one more colon, mode and object for each further parent.
    const words = field.split(" ");
    const mode = words[(words.length - 3) / 2] ?? "";
    const path = fields[++at];
    if (/^1[02]0/.test(mode)) files.push({ commit, object: words.at(-2) ?? "", path });
  }
  return files;
}

async function findSecrets<Item extends LooseObject>(
  folder: string,
  batch: Item[],
  finder: SecretFinder,
): Promise<(Item & { reason: string })[]> {
  if (batch.length === 0) return [];
  // Git writes each object as its size, a line break, its content and another line break.
  const output = await gitBytes(folder, ["cat-file", "--batch=%(objectsize)"], { input: idsOf(batch) });
  let at = 0;
  return batch.flatMap((item) => {
    const start = output.indexOf("\n", at) + 1;
    const size = Number(output.toString("latin1", at, start));
    // Git writes "ID missing" instead for an object that it lacks, which then cannot be packed either.
    at = Number.isNaN(size) ? start : start + size + 1;
    const isSecret = secretCheck(item.path ?? "", finder);
    for (let from = start; from < at - 1; from += CHUNK_BYTES) {
      if (isSecret(output.subarray(from, Math.min(from + CHUNK_BYTES, at - 1)))) return [{ ...item, reason: "secret" }];
    }
    return [];
  });
}
