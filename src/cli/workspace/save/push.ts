import { mkdirSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { statIfPresent } from "../../base/disk.js";
import { CliError } from "../../base/errors.js";
import { type Capture, indexOfCapture, listingOfCapture } from "../capture/capture.js";
import { filtersNotSetUp, filtersOf, settingsAsVariables } from "../git/filters.js";
import { CAIRN_IDENTITY, git, REMOTE_TIMEOUT_MS } from "../git/run.js";
import { listIndex } from "../git/staged.js";
import { LocalStore } from "../local/store.js";
import { withVolumeInErrors } from "../local/volume-error.js";

/**
 * Pushes a commit of the captured files to a new branch on the remote, and records both in the capture's volume.
 * The commit is made with an index and objects of its own, and pushed to a URL, so the repository does not change.
 */
export function pushCapture(capture: Capture, session: string): Promise<void> {
  return withVolumeInErrors(capture.name, async () => {
    const { folder } = capture;
    const { git: state, files } = indexOfCapture(capture);
    if (!state?.remote) throw new CliError("USAGE", `--push needs ${state ? "a remote" : "a git repository"}`);
    // Pushing a commit publishes its ancestors, so the snapshot builds on the newest one that is not withheld.
    const base = state.withheld?.head ? state.withheld.head.base : state.commit;
    const marked = await markedPaths(folder);
    const { nested } = await listingOfCapture(capture);
    const scratch = new LocalStore(folder).makeScratchFolder();
    try {
      const objects = resolve(folder, await git(folder, ["rev-parse", "--git-path", "objects"]));
      mkdirSync(join(scratch, "objects"));
      const env = {
        ...CAIRN_IDENTITY,
        GIT_INDEX_FILE: join(scratch, "index"),
        GIT_OBJECT_DIRECTORY: join(scratch, "objects"),
        GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(objects),
      };
      const run = (args: string[], paths: string[] = []): Promise<string> =>
        git(folder, args, { env, input: paths.map((path) => `${path}\0`).join(""), timeoutMs: REMOTE_TIMEOUT_MS });

      // The commit starts from that commit's tree, so a tracked file that the capture skipped stays as it was committed. The
      // files of nested repositories are not added.
      await run(["read-tree", base ?? "--empty"]);
      const committed = (await run(["ls-files", "-z"])).split("\0").filter((path) => path && !marked.has(path));
      const saved = files
        .map(({ path }) => path)
        .filter((path) => !marked.has(path) && !nested.some((top) => path.startsWith(top)));
      const filters = await checkFilters(folder, [...committed, ...saved], env);
      // Git adds a file as it is if its filter fails, unless the filter is required.
      Object.assign(env, settingsAsVariables(filters.map((name) => [`filter.${name}.required`, "true"])));
      const update = ["update-index", "--no-split-index", "-z"];
      await run(
        [...update, "--force-remove", "--stdin"],
        committed.filter(
          (path) => !nested.includes(`${path}/`) && (statIfPresent(join(folder, path))?.isDirectory() ?? true),
        ),
      );
      await run([...update, "--add", "--replace", "--stdin"], saved);
      const tree = await run(["write-tree"]);
      const isClean = base && tree === (await run(["rev-parse", `${base}^{tree}`]));
      const parent = base ? ["-p", base] : [];
      const commitId =
        (isClean && base) || (await run(["commit-tree", "--no-gpg-sign", "-m", "Cairn snapshot", ...parent, tree]));

      const branch = `cairn/${session.replace(/[^\w-]+/g, "-").slice(0, 60)}/${commitId.slice(0, 12)}`;
      const url = await git(folder, ["remote", "get-url", "--push", "--", state.remote.name]);
      if (filters.includes("lfs")) {
        const withheld = capture.notCarried?.find(({ message }) => message.startsWith("an LFS object"));
        if (withheld) throw new CliError("USAGE", `--push was refused, because ${withheld.message}`);
        // Git LFS uploads from a hook, and hooks are off. For a remote that is a path, it runs git in that bare repository.
        const settings = ["safe.bareRepository=all"];
        await git(folder, ["lfs", "push", state.remote.name, commitId], {
          env,
          settings,
          timeoutMs: REMOTE_TIMEOUT_MS,
        });
      }
      await run([
        "push",
        "--quiet",
        "--no-verify",
        "--no-follow-tags",
        "--no-signed",
        "--recurse-submodules=no",
        "--",
        url,
        `${commitId}:refs/heads/${branch}`,
      ]);
      capture.volume.snapshot = { branch, commitId };
    } finally {
      rmSync(scratch, { recursive: true, force: true });
    }
  });
}

/**
 * The files that are marked skip-worktree or assume-unchanged, which stay as they were committed, as with
 * `git add`. They lie outside a sparse checkout, or hold local edits that are not meant to be published.
 */
async function markedPaths(folder: string): Promise<Set<string>> {
  return new Set((await listIndex(folder)).flatMap(({ path, mark }) => (/[Shs]/.test(mark) ? path : [])));
}

/**
 * The filters that the attributes give to `paths`, now or as committed. It throws if one is not set up, because git
 * would then add the files as they are: for git-crypt, in clear.
 */
async function checkFilters(folder: string, paths: string[], env: Record<string, string>): Promise<string[]> {
  const found = await Promise.all([false, true].map((cached) => filtersOf(folder, paths, { env, cached })));
  const filters = [...new Set(found.flat())];
  const [missing] = await filtersNotSetUp(folder, filters);
  if (missing === undefined) return filters;
  throw new CliError("USAGE", `--push was refused, because the filter ${missing} of .gitattributes is not set up here`);
}
