import { mkdirSync, mkdtempSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { GitIndex, StagedEntry } from "../../../formats/workspace/types.js";
import { foldersAbove, statIfPresent } from "../../base/disk.js";
import { filtersNotSetUp, filtersOf, withoutProjectFilters } from "../git/filters.js";
import { gitFoldersOf } from "../git/layout.js";
import { presentObjects } from "../git/refs.js";
import { git, tryGit } from "../git/run.js";
import { hasContent, listIndex } from "../git/staged.js";
import { isPathFree } from "./plan.js";

/** The marks are set as they were recorded, so git must not derive them from sparse patterns meanwhile. */
const settings = ["core.sparseCheckout=false", "index.sparse=false"];

const nulTerminated = (lines: string[]): string => lines.map((line) => `${line}\0`).join("");

/**
 * Makes git's index that of `commit` with the recorded differences. The present entries of the paths in `notHeld` stay,
 * because no checkpoint has them. Returns the paths whose staged content the repository lacks.
 */
export async function setIndex(
  folder: string,
  commit: string | undefined,
  wanted: Pick<GitIndex, "staged" | "skipWorktree" | "assumeUnchanged">,
  { notHeld, scratch }: { notHeld: string[]; scratch: string },
): Promise<string[]> {
  const staying = notHeld.length > 0 ? (await listIndex(folder)).filter(({ path }) => notHeld.includes(path)) : [];
  const recorded = wanted.staged.filter(({ path }) => !notHeld.includes(path));
  const contents = recorded.filter((entry) => hasContent(entry) && !entry.intentToAdd);
  const present = await presentObjects(
    folder,
    contents.map(({ object }) => object),
  );
  const lacking = new Set(contents.filter(({ object }) => !present.has(object)).map(({ path }) => path));
  const entries: StagedEntry[] = [...recorded.filter(({ path }) => !lacking.has(path)), ...staying];

  const env = await withoutProjectFilters(folder);
  const update = async (args: string[], lines: string[]): Promise<unknown> =>
    lines.length > 0 && git(folder, ["update-index", "-z", ...args], { env, settings, input: nulTerminated(lines) });
  await git(folder, ["read-tree", commit ?? "--empty"], { env, settings });
  // Each path is removed first, because the stages of a conflict do not replace the committed entry.
  const added = entries.filter(({ mode, intentToAdd }) => mode !== "0" && !intentToAdd);
  await update(
    ["--index-info"],
    [
      ...entries.map(({ object, path }) => `0 ${"0".repeat(object.length)}\t${path}`),
      ...added.map(({ mode, object, stage, path }) => `${mode} ${object} ${stage}\t${path}`),
    ],
  );
  await addIntents(
    folder,
    entries.filter(({ intentToAdd }) => intentToAdd),
    scratch,
    env,
  );

  const marks = {
    "--skip-worktree": new Set(wanted.skipWorktree),
    "--assume-unchanged": new Set(wanted.assumeUnchanged),
  };
  for (const [option, marked] of Object.entries(marks)) {
    if (marked.size === 0) continue;
    const paths = (await listIndex(folder, settings)).flatMap(({ path, stage }) => (stage === 0 ? path : []));
    await update(
      [option, "--stdin"],
      paths.filter((path) => [path, ...foldersAbove(path)].some((one) => marked.has(one))),
    );
  }
  return [...lacking];
}

/** `git add -N` needs each file to exist, which it may no longer do. So git is shown empty ones in a scratch folder. */
async function addIntents(
  folder: string,
  entries: StagedEntry[],
  scratch: string,
  env: Record<string, string>,
): Promise<void> {
  if (entries.length === 0) return;
  const standIn = mkdtempSync(join(scratch, "intents-"));
  for (const { path, mode } of entries) {
    mkdirSync(dirname(join(standIn, path)), { recursive: true });
    if (mode === "120000") symlinkSync(".", join(standIn, path));
    else writeFileSync(join(standIn, path), "", { mode: mode === "100755" ? 0o755 : 0o644, flag: "wx" });
  }
  await git(standIn, ["add", "--intent-to-add", "--force", "--pathspec-from-file=-", "--pathspec-file-nul"], {
    input: nulTerminated(entries.map(({ path }) => path)),
    env: { ...env, GIT_DIR: gitFoldersOf(folder).own, GIT_WORK_TREE: standIn, GIT_LITERAL_PATHSPECS: "1" },
    settings,
  });
}

/**
 * Checks out the tracked files that the checkpoint skipped, and creates the folders of submodules that have no files.
 * Git would otherwise show both as deleted. Returns the filters that the files need and that are not set up.
 */
export async function completeCheckout(folder: string, skipped: string[]): Promise<string[]> {
  const leftOut = new Set(skipped);
  const entries = await listIndex(folder);
  const missing: string[] = [];
  for (const { path, mode, mark } of entries) {
    const isSubmodule = mode === "160000";
    if (!(isSubmodule || leftOut.has(path)) || /s/i.test(mark)) continue;
    if (statIfPresent(join(folder, path)) || !isPathFree(folder, path)) continue;
    if (isSubmodule) mkdirSync(join(folder, path), { recursive: true });
    else missing.push(path);
  }
  const env = await withoutProjectFilters(folder);
  if (missing.length > 0)
    await tryGit(folder, ["checkout-index", "--quiet", "-z", "--stdin"], { env, input: nulTerminated(missing) });
  await tryGit(folder, ["update-index", "-q", "--unmerged", "--refresh"], { env });
  const paths = entries.map(({ path }) => path);
  const hasAttributes = paths.some((path) => path.endsWith(".gitattributes"));
  return hasAttributes ? filtersNotSetUp(folder, await filtersOf(folder, paths)) : [];
}
