import { rmSync } from "node:fs";
import { join } from "node:path";
import type { CommitPack, GitState, Unpushed, Withheld } from "../../../formats/workspace/types.js";
import { MIB } from "../../../protocol/limits.js";
import { hashOf, readChunks, statIfPresent } from "../../base/disk.js";
import type { LocalStore } from "../local/store.js";
import { git } from "./run.js";
import { type CommitGraph, digestOfRules, selectCommits, type UploadRules } from "./withhold.js";

export const MAX_UNPUSHED_BYTES = 1024 * MIB;
/**
 * The limit of packs, because a restore runs git once for each. At the limit, all but the first, which is usually the
 * largest, are merged into one.
 */
const MOST_PACKS = 32;
const JSON_NAME = "unpushed";

/**
 * The result of packing, which is cached in the store. `key` is a hash of the refs and the rules, so the result is used
 * again while neither changes.
 */
interface PackResult {
  key?: string;
  unpushed?: Unpushed;
  withheld?: Withheld;
  tooLarge?: boolean;
  shallow?: string[];
}

/** The commits at which a repository's history ends. */
export interface Tips {
  head: string | undefined;
  branches: Unpushed["branches"];
  /** Those of tags, the stash and an operation under way. */
  others: string[];
  /** Those that a restore gets elsewhere, with all their ancestors. */
  pushed: string[];
  shallow: string[];
}

/** Lets the next capture build on the packs of a checkpoint that was restored. They must be in the store. */
export function rememberPacks(store: LocalStore, { unpushed, shallow = [] }: GitState): void {
  store.writeJson(JSON_NAME, { unpushed, shallow } satisfies PackResult);
}

/**
 * Packs into the store the commits that the tips reach and `pushed` does not, apart from those that
 * `rules` withhold. The last capture's packs are used again as long as all their commits are still to be carried, so a
 * new commit costs one small pack, however long the history is.
 */
export async function packUnpushed(
  folder: string,
  store: LocalStore,
  rules: UploadRules,
  { head, branches, others, pushed, shallow }: Tips,
): Promise<PackResult> {
  const tips = [...new Set([...(head ? [head] : []), ...branches.map(([, commit]) => commit), ...others])];
  if (tips.every((tip) => pushed.includes(tip))) return {};
  const key = hashOf(JSON.stringify([head, branches, others, pushed, shallow, digestOfRules(rules)]));
  const known = store.readJson<PackResult>(JSON_NAME);
  if (known?.key === key) return known;

  const graph = await listCommits(folder, tips, pushed);
  const {
    carried: commits,
    newestKept,
    withheld,
  } = await selectCommits(folder, store, graph, { head, branches }, rules);
  // A pack that ends at the edge of a shallow history lacks the commits that a deeper one has.
  const old = (String(known?.shallow ?? "") === String(shallow) && known?.unpushed?.packs) || [];
  const stale = old.findIndex(
    ({ tips, requires }) => !tips.every((id) => commits.has(id)) || requires.some((id) => commits.has(id)),
  );
  const packs = stale < 0 ? [...old] : old.slice(0, stale);
  if (packs.length >= MOST_PACKS) packs.length = 1;

  const packed = new Set(packs.flatMap((pack) => pack.tips));
  for (const [commit, parents] of [...graph].reverse())
    if (packed.has(commit)) for (const parent of parents) packed.add(parent);
  const rest = new Set([...commits].filter((commit) => !packed.has(commit)));
  const room = MAX_UNPUSHED_BYTES - packs.reduce((sum, { size }) => sum + size, 0);
  const result: PackResult = { key, withheld, shallow };
  if (rest.size > 0) {
    const parents = new Set([...rest].flatMap((commit) => graph.get(commit) ?? []));
    const newTips = [...rest].filter((commit) => !parents.has(commit));
    const boundary = [...parents].filter((commit) => !rest.has(commit));
    const object = await writePack(folder, store, ["--revs", "--thin"], revisions(newTips, boundary), room);
    if (object) packs.push({ ...object, tips: newTips, requires: boundary.filter((id) => !commits.has(id)) });
    else result.tooLarge = true;
  }
  if (packs.length > 0 && !result.tooLarge) {
    const kept = branches.map(([name, tip]): [string, string] => [name, newestKept(tip) ?? ""]);
    result.unpushed = { branches: kept.filter(([, tip]) => commits.has(tip)), packs };
  }
  store.writeJson(JSON_NAME, result);
  return result;
}

const revisions = (tips: string[], excluded: string[]): string =>
  [...tips, ...excluded.map((id) => `^${id}`)].map((line) => `${line}\n`).join("");

/** The commits that `tips` reach and `excluded` do not. */
async function listCommits(folder: string, tips: string[], excluded: string[]): Promise<CommitGraph> {
  const args = ["rev-list", "--parents", "--topo-order", "--reverse", "--stdin"];
  const lines = (await git(folder, args, { input: revisions(tips, excluded) })).split("\n").filter(Boolean);
  return new Map(lines.map((line) => line.split(" ")).map(([commit = "", ...parents]) => [commit, parents]));
}

/** Runs `git pack-objects`, and puts the pack into the store unless it is larger than `room`. */
export async function writePack(
  folder: string,
  store: LocalStore,
  options: string[],
  input: string,
  room: number,
): Promise<Pick<CommitPack, "sha256" | "size"> | undefined> {
  const scratch = store.makeScratchFolder();
  try {
    const outputFile = join(scratch, "pack");
    await git(folder, ["pack-objects", "--quiet", ...options, "--delta-base-offset", "--stdout"], {
      input,
      outputFile,
    });
    const size = statIfPresent(outputFile)?.size ?? 0;
    return size > room ? undefined : store.put(readChunks(outputFile, size));
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
