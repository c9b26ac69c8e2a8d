// Random sequences of ordinary git commands and edits. SEEDS says how many to run, and FIRST_SEED where to begin.
import { createHash } from "node:crypto";
import { chmodSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { restoreWithUndo } from "../../../../src/cli/actions/restore-with-undo.js";
import { statIfPresent } from "../../../../src/cli/base/disk.js";
import { captureWorkspace } from "../../../../src/cli/workspace/capture/capture.js";
import { readJournal } from "../../../../src/cli/workspace/restore/journal.js";
import { whatIsNotBack } from "../../../../src/cli/workspace/restore/target.js";
import { saveWithWorkspaces } from "../../../../src/cli/workspace/save/save.js";
import { Cairn } from "../../../../src/client/index.js";
import { useServer } from "../../../harness/server.js";
import { newMachine } from "../../harness.js";
import { commit, git, repository, write } from "../files.js";
import { attempt, refsOf, reportOf } from "./report.js";

const server = useServer();
const FIRST_SEED = Number(process.env.FIRST_SEED ?? 1);
const seeds = Array.from({ length: Number(process.env.SEEDS ?? 4) }, (_, at) => FIRST_SEED + at);
const PATHS = ["a.txt", "a.txt", "b.txt", "app/c.txt", "docs/d.txt", "docs/deep/é f.txt", "new.txt", "out.log"];

/** Returns a function that takes some random steps in a repository, and the list of all the git commands so far. */
function randomUser(seed: number) {
  let draws = 0;
  const below = (limit: number) => createHash("sha256").update(`${seed} ${draws++}`).digest().readUInt32BE() % limit;
  const pick = <Item>(items: Item[]) => items[below(items.length)];
  const commands: string[] = [];
  const work = (folder: string, count: number) => {
    const run = (...args: string[]) => commands.push(args.join(" ")) && attempt(folder, ...args);
    const [path, branch] = [() => pick(PATHS), () => pick(["main", "side", "topic"])];
    const remove = (file: string) => rmSync(join(folder, file), { force: true });
    const edit = (file = path()) => {
      remove(file);
      write(folder, { [file]: below(8) ? `version ${below(1000)}\n` : "" });
      return file;
    };
    const steps = [
      edit,
      () => remove(path()),
      () => chmodSync(join(folder, edit()), 0o755),
      () => statIfPresent(join(folder, "link")) ?? symlinkSync("a.txt", join(folder, "link")),
      () => run("add", "-f", edit()),
      () => run("add", edit("b.txt")) + edit("b.txt"),
      () => run("add", "-A"),
      () => run("add", "-N", edit()),
      () => run("rm", pick(["--cached", "-f"]), path()),
      () => run("mv", path(), "moved.txt"),
      () => run("update-index", pick(["--skip-worktree", "--assume-unchanged", "--chmod=+x"]), path()),
      () => run("commit", "-am", `Change ${edit()}`),
      () => run("commit", "--amend", "-am", `Amend ${edit()}`),
      () => run("checkout", ...pick([[branch()], ["-b", branch()], ["--detach", "HEAD~"], ["--orphan", "alone"]])),
      () => run("branch", pick(["-f", "-D"]), branch()),
      () => run("reset", pick(["--soft", "--mixed", "--hard"]), pick(["HEAD", "HEAD~"])),
      () => run("stash", "push", pick(["-u", "-k", "-q"]), "-m", edit()),
      () => run("stash", pick(["pop", "drop", "apply"])),
      () => run("tag", "-f", ...pick([[], ["-m", "A release"]]), pick(["v1", "v2"])),
      () => run("notes", "add", "-fm", "A note"),
      () => run("merge", pick(["--no-edit", "--no-commit", "--squash", "--autostash"]), branch()),
      () => run("rebase", pick(["--merge", "--apply", "--autostash", "--rebase-merges"]), branch()),
      () => run(pick(["cherry-pick", "revert"]), pick([branch(), `HEAD..${branch()}`, "HEAD~"])),
      () => run("add", "-A") + run(pick(["merge", "rebase", "cherry-pick"]), pick(["--continue", "--abort"])),
      () => run("bisect", ...pick([["start", "HEAD", "HEAD~2"], ["reset"]])),
      () => run("sparse-checkout", ...pick([["set", "app"], ["set", "--no-cone", "/*.txt"], ["disable"]])),
    ];
    for (let step = 0; step < count; step++) pick(steps)();
  };
  return { work, commands, below };
}

test.each(seeds)(
  "seed %i: git reports the same after a restore into an empty folder or a dirty one, and after undo",
  async (seed) => {
    const { root, home, folder } = newMachine();
    for (const name of Object.keys(process.env)) if (/^(XDG_|GIT_|CAIRN_)/.test(name)) vi.stubEnv(name, undefined);
    vi.stubEnv("HOME", home).stubEnv("GIT_CONFIG_NOSYSTEM", "1");
    onTestFinished(() => void vi.unstubAllEnvs());
    const cairn = new Cairn({ url: server.url, token: (await server.newOwner()).token });
    const user = randomUser(seed);

    const files = Object.fromEntries(PATHS.slice(0, 6).map((path) => [path, "first\n"]));
    const work = repository(folder("work"), { ...files, ".gitignore": "*.log\n" });
    if (user.below(2)) {
      git(root, "clone", "-q", "--bare", work, "remote.git");
      git(work, "remote", "add", "-f", "origin", join(root, "remote.git"));
      git(work, "branch", "-u", "origin/main");
    }
    git(work, "checkout", "-qb", "side");
    commit(work, { "a.txt": "side\n" });
    commit(work, { "b.txt": "side\n" });
    git(work, "checkout", "-q", "main");
    commit(work, { "a.txt": "main\n" });

    // Two saves, so that the second builds on the caches and the packs of the first.
    let checkpoint = null;
    for (const _ of [1, 2]) {
      user.work(work, 1 + user.below(6));
      const capture = await captureWorkspace({ name: "workspace", folder: work });
      expect(capture.warnings).toEqual([]);
      checkpoint = await saveWithWorkspaces(cairn, { session: "run" }, [capture], { base: checkpoint });
    }
    // An ignored file is in no checkpoint unless git tracks it.
    const observe = (where: string) => {
      const {
        files: { "out.log": _, ...files },
        ...rest
      } = reportOf(where);
      return { files, ...rest };
    };
    const saved = { ...observe(work), refs: refsOf(work) };
    const restore = async (where: string) => {
      const { volumes } = await restoreWithUndo(cairn, checkpoint, [{ name: "workspace", folder: where, force: true }]);
      return whatIsNotBack(volumes[0]).filter((path) => path !== "out.log");
    };

    const fresh = folder("fresh");
    expect(await restore(fresh)).toEqual([]);
    expect({ ...observe(fresh), refs: refsOf(fresh) }, user.commands.join("; ")).toEqual(saved);
    git(fresh, "fsck", "--connectivity-only");

    const dirty = user.below(2) ? work : fresh;
    user.work(dirty, 1 + user.below(6));
    if (!git(dirty, "ls-files", "out.log")) rmSync(join(dirty, "out.log"), { force: true });
    const before = { ...observe(dirty), refs: refsOf(dirty) };
    expect(await restore(dirty)).toEqual([]);
    expect({ ...observe(dirty), refs: saved.refs }, user.commands.join("; ")).toEqual(saved);

    const entry = (await readJournal(cairn.url, "run")).undo.at(-1);
    await restoreWithUndo(
      cairn,
      await cairn.checkpoints.get(entry.safety),
      entry.targets.map((target) => ({ ...target, force: true })),
      { reverts: { direction: "undo", entry } },
    );
    expect({ ...observe(dirty), refs: refsOf(dirty) }, user.commands.join("; ")).toEqual(before);
  },
);
