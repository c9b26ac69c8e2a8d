import { existsSync, readdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { hashOf } from "../../../../src/cli/base/disk.js";
import { tarHeader } from "../../../../src/cli/workspace/stored/tar.js";
import { formatWorkspaceIndex } from "../../../../src/formats/workspace/index-file.js";
import { WORKSPACE_INDEX_TYPE } from "../../../../src/formats/workspace/parts.js";
import { layOutWorkspace } from "../../../../src/formats/workspace/tar-layout.js";
import { commit, git, prose, read, repository, tree, write } from "../files.js";
import { useWorkspaces } from "../fixture.js";

const start = useWorkspaces();
const gitState = (folder: string) => [
  git(folder, "status", "-sb"),
  git(folder, "log", "--format=%H"),
  git(folder, "branch", "-v"),
];

/** Runs a restore that must exit with the code for "not everything is back", and returns its result. */
async function restorePartly(run, id: string, folder: string, ...flags: string[]) {
  const { code, stdout } = await run(["--json", "restore", id, "-w", folder, ...flags]);
  expect(code).toBe(9);
  return JSON.parse(stdout);
}

test("an empty folder on another machine becomes the same repository, with unpushed commits and uncommitted files", async () => {
  const { clone, save, another } = await start();
  const { work, remote } = clone({ "a.txt": "1", "gone.txt": "x", ".env": "COMMITTED=1" });
  git(work, "checkout", "-qb", "side");
  commit(work, { "side.txt": "s" });
  git(work, "checkout", "-q", "main");
  await save(work);
  commit(work, { "b.txt": "unpushed" });
  rmSync(join(write(work, { "a.txt": "edited", "new.txt": "untracked" }), "gone.txt"));
  const saved = await save(work);
  expect(saved.volumes).toMatchObject([
    { driver: "git", remote, snapshot: { branch: "main", commitId: git(work, "rev-parse", "HEAD") } },
  ]);

  const elsewhere = another();
  const fresh = join(elsewhere.root, "not/there/yet");
  expect(await elsewhere.json(["restore", "latest", "--workspace", fresh])).toMatchObject({
    id: saved.id,
    safety: null,
    headMoved: false,
  });
  expect([tree(fresh), gitState(fresh)]).toEqual([tree(work), gitState(work)]);
  git(fresh, "fsck", "--strict");
  git(fresh, "push", "-q");
});

test("with the remote out of reach the files come back with a warning, and the repository once it is back", async () => {
  const { clone, save, ok, run, folder } = await start();
  const { work, remote } = clone();
  commit(work, { "b.txt": "unpushed" });
  const { id } = await save(work);
  renameSync(remote, `${remote}.away`);

  const fresh = folder("fresh");
  expect(await run(["restore", id, "-w", fresh])).toMatchObject({
    code: 9,
    stderr: expect.stringContaining("only the files were restored"),
  });
  expect(tree(fresh, { withGit: true })).toEqual(tree(work));
  await ok(["restore", id, "-w", fresh, "--remote", "workspace=remote.git.away"]);
  expect(gitState(fresh)).toEqual(gitState(work));
});

test("a shallow clone's own commits are carried", async () => {
  const { clone, save, restore, folder } = await start();
  const { work, remote } = clone();
  commit(work, { "b.txt": "2" });
  git(work, "push", "-q");
  const shallow = folder("shallow");
  git(shallow, "clone", "-q", "--depth=1", `file://${remote}`, ".");
  git(shallow, "update-ref", "-d", "refs/remotes/origin/main");
  const head = commit(shallow, { "c.txt": "3" });
  await restore((await save(shallow)).id, folder("fresh"));
  expect(git(folder("fresh"), "log", "--format=%H").split("\n")).toEqual([head, git(work, "rev-parse", "HEAD")]);
});

test("a webhook checkpoint is restored from its remote, branch and commit", async () => {
  const { clone, cairn, run, restore, folder } = await start();
  const { work, remote } = clone({ "a.txt": "1", ".env": "COMMITTED=1" });
  const [files, commitId] = [tree(work), git(work, "rev-parse", "HEAD")];
  commit(work, { "a.txt": "later", "b.txt": "2" });
  git(work, "push", "-q");
  await cairn.sessions.put("run", {});
  const volumeSnapshots = [{ name: "app", driver: "git", mountPath: "/app", snapshot: { branch: "main", commitId } }];
  const json = { runId: "run", sessionId: "s", sessionHistory: "{}\n", volumeSnapshots };
  await cairn.http.json({ method: "POST", path: "/api/webhooks/agent/checkpoints", json });

  expect((await run(["restore", "latest", "-w", "fresh"])).stderr).toContain("--remote");
  for (const target of [folder("fresh"), work]) {
    await restore("latest", target, "--remote", `app=${remote}`);
    expect([tree(target), git(target, "rev-parse", "HEAD"), git(target, "status", "-sb")]).toEqual([
      files,
      commitId,
      "## main...origin/main [behind 1]",
    ]);
  }
});

test("undo returns to the files, commits and head that a restore replaced, and redo goes back", async () => {
  const { clone, save, restore, ok, run, cairn } = await start();
  const { work } = clone();
  const then = [tree(write(work, { "draft.txt": "1" })), git(work, "rev-parse", "HEAD")];
  const first = await save(work);
  commit(work, { "b.txt": "2" });
  const second = await save(work);
  git(work, "checkout", "-qb", "feature");
  commit(work, { "c.txt": "never saved" });
  const now = [tree(write(work, { "notes/untracked.txt": "only here" })), gitState(work)];

  const preview = await restore(first.id, work, "--dry-run");
  expect(preview.workspaces[0].removed).toEqual(["b.txt", "c.txt", "notes/untracked.txt"]);
  expect([tree(work), gitState(work)]).toEqual(now);

  const { safety } = await restore(first.id, work);
  expect([tree(work), git(work, "rev-parse", "main")]).toEqual(then);
  expect([existsSync(join(work, "notes")), git(work, "status", "-s")]).toEqual([false, "?? draft.txt"]);
  expect(await cairn.checkpoints.get(safety)).toMatchObject({ tags: ["safety"], parent: second.id });

  await ok(["undo"]);
  expect([tree(work), gitState(work), (await cairn.sessions.latest("run")).id]).toEqual([...now, second.id]);
  expect((await run(["undo"])).stderr).toContain("nothing to undo");
  await ok(["redo"]);
  expect([tree(work), git(work, "rev-parse", "HEAD"), (await cairn.sessions.latest("run")).id]).toEqual([
    ...then,
    first.id,
  ]);
});

test("prev and next walk the checkpoints in the current folder, past safety checkpoints", async () => {
  const { folder, save, ok, run } = await start();
  const cwd = folder("work");
  for (const turn of ["1", "2", "3"]) await save(write(cwd, { turn }));
  const seen = [];
  for (const command of ["prev", "prev", "next", "next"]) {
    await ok([command], { cwd });
    seen.push(read(cwd, "turn"));
  }
  expect(seen).toEqual(["2", "1", "2", "3"]);
  expect((await run(["next"], { cwd })).code).toBe(3);
});

test("if the safety checkpoint cannot be saved, nothing is touched", async () => {
  const { folder, save, run, wire, cairn } = await start();
  const work = repository(folder("work"));
  const { id } = await save(work);
  commit(work, { "b.txt": "2" });
  const head = await save(work);
  const before = tree(write(work, { "untracked.txt": "only here" }), { withGit: true });
  wire.before = (route) => (route === "POST /v1/checkpoints" ? 403 : undefined);
  const { code, stderr } = await run(["restore", id, "-w", work]);
  expect([code === 0, stderr]).toEqual([false, expect.stringContaining("safety checkpoint could not be saved")]);
  expect([tree(work, { withGit: true }), (await cairn.sessions.latest("run")).id]).toEqual([before, head.id]);
});

test.each(["repository", "plain folder"])(
  "in a %s, what a later rule ignores survives restore, a rerun and undo",
  async (kind) => {
    const { folder, save, run, ok } = await start();
    const work = kind === "repository" ? repository(folder("work")) : folder("work");
    const { id } = await save(write(work, { "data/old.csv": "saved" }));
    write(work, { ".gitignore": "data/\n", "data/old.csv": "changed since", "data/new.csv": "precious" });
    const data = tree(join(work, "data"));

    expect((await restorePartly(run, id, work)).workspaces[0].kept).toEqual([
      { path: "data/old.csv", reason: "not-held" },
    ]);
    expect([existsSync(join(work, ".gitignore")), tree(join(work, "data"))]).toEqual([false, data]);
    await restorePartly(run, id, work);
    expect(tree(join(work, "data"))).toEqual(data);
    for (const _ of [1, 2]) await ok(["undo"]);
    expect([read(work, ".gitignore"), tree(join(work, "data"))]).toEqual(["data/\n", data]);
  },
);

test("nothing that the safety checkpoint lacks is replaced, removed or written through", async () => {
  const { folder, save, run, wire } = await start();
  const work = write(folder("work"), {
    ".gitignore": "*.log\n",
    big: "small",
    key: "plain",
    spot: "file",
    "link/x": "x",
    busy: "1",
  });
  const { id } = await save(work);
  for (const path of ["spot", "link"]) rmSync(join(work, path), { recursive: true });
  symlinkSync(folder("outside"), join(work, "link"));
  const key = `-----BEGIN ${"PRIVATE"} KEY-----\n`;
  write(work, {
    ".gitignore": "link\n*.tmp\n",
    big: prose(1, 2000),
    key,
    ".env": "A=1",
    "spot/a.tmp": "t",
    "was-ignored.log": "l",
    busy: "2",
    extra: "e",
  });
  const before = tree(work);
  wire.before = (route) => void (route === "POST /v1/checkpoints" && write(work, { busy: "3", extra: "f" }));

  const { workspaces } = await restorePartly(run, id, work, "--max-file-size", "1KB");
  expect(Object.fromEntries(workspaces[0].kept.map(({ path, reason }) => [path, reason]))).toEqual({
    big: "not-held",
    key: "not-held",
    spot: "not-held",
    "link/x": "not-held",
    "was-ignored.log": "not-covered",
    busy: "changed",
    extra: "changed",
  });
  expect(tree(work)).toEqual({
    ...before,
    ".gitignore": expect.any(String),
    busy: expect.any(String),
    extra: expect.any(String),
  });
  expect([read(work, "busy"), read(work, "extra"), readdirSync(folder("outside"))]).toEqual(["3", "f", []]);
});

test("undo brings back a merge that was under way, and a version that was only staged", async () => {
  const { folder, save, restore, ok } = await start();
  const work = repository(folder("work"));
  const { id } = await save(work);
  git(work, "checkout", "-qb", "side");
  const merged = commit(work, { "b.txt": "2" });
  git(work, "checkout", "-q", "main");
  commit(work, { "c.txt": "3" });
  git(work, "merge", "--no-commit", "side");
  git(write(work, { "c.txt": "only staged" }), "add", "c.txt");

  await restore(id, write(work, { "c.txt": "edited again" }));
  expect([git(work, "status", "-s"), existsSync(join(work, ".git/MERGE_HEAD"))]).toEqual(["", false]);
  await ok(["undo"]);
  expect([git(work, "show", ":c.txt"), git(work, "rev-parse", "MERGE_HEAD")]).toEqual(["only staged", merged]);
});

test("a restore that is killed midway can be run again, and undo leads to the state before the first", async () => {
  const { folder, save, restore, run, ok } = await start();
  const work = repository(folder("work"), { a: "old", "sub/b": "old", z: "old" });
  const then = [tree(work), gitState(work)];
  const { id } = await save(work);
  commit(work, { a: "new", "sub/b": "new" });
  const now = [tree(write(work, { z: "new", untracked: "only here" })), gitState(work)];

  const env = {
    NODE_OPTIONS: `--import=${new URL("kill-at-rename.mjs", import.meta.url)}`,
    KILL_AT: join(work, "sub/b"),
  };
  expect((await run(["restore", id, "-w", work], { env })).code).toBe(null);
  expect([read(work, "a"), read(work, "sub/b")]).toEqual(["old", "new"]);
  await restore(id, work);
  expect([tree(work), gitState(work)]).toEqual(then);
  await ok(["undo"]);
  expect([tree(work), gitState(work)]).toEqual(now);
});

test("files only and conversation only each leave the other, and undo brings back what --out replaced", async () => {
  const { folder, save, restore, ok, cairn, root } = await start();
  const [work, out] = [folder("work"), folder("out")];
  const saveTurn = (turn: string) =>
    save(write(work, { turn }), "--part", `history=${join(write(root, { turn }), "turn")}`);
  const [first, second] = [await saveTurn("1"), await saveTurn("2")];
  const state = async () => [read(work, "turn"), read(out, "history"), (await cairn.sessions.latest("run")).id];
  write(out, { history: "mine", unrelated: "u" });

  await restore(first.id, work, "--out", out, "--conversation-only");
  expect([await state(), readdirSync(out)]).toEqual([
    ["2", "1", first.id],
    ["history", "unrelated"],
  ]);
  await ok(["undo"]);
  expect(await state()).toEqual(["2", "mine", second.id]);
  await restore(first.id, work, "--out", out, "--files-only");
  expect(await state()).toEqual(["1", "mine", second.id]);
});

test("a read-only token fills an empty folder, --out included, and is refused over one that has files", async () => {
  const { folder, save, run, cairn } = await start();
  const work = write(folder("work"), { a: "1" });
  const { id } = await save(work, "--part", `history=${work}/a`);
  const env = { CAIRN_TOKEN: (await cairn.tokens.create({ scopes: ["read"] })).token };
  const args = ["restore", id, "-w", "fresh", "--out", "fresh/parts"];
  expect(await run(args, { env })).toMatchObject({ code: 0 });
  write(folder("fresh"), { a: "2" });
  expect([(await run(args, { env })).code, read(folder("fresh"), "a")]).toEqual([4, "2"]);
  await run(args);
  expect([read(folder("fresh"), "a"), read(folder("fresh"), "parts/history")]).toEqual(["1", "1"]);
});

test("a branch that another worktree has checked out is not moved", async () => {
  const { folder, save, restore } = await start();
  const work = repository(folder("work"));
  const { id, volumes } = await save(work);
  const tip = commit(work, { "b.txt": "2" });
  const linked = folder("linked");
  git(work, "worktree", "add", "-q", linked, "-b", "side");
  expect((await restore(id, linked)).workspaces[0].git).toEqual({ commit: volumes[0].snapshot.commitId });
  expect([git(linked, "status", "-sb"), git(work, "rev-parse", "main")]).toEqual(["## HEAD (no branch)", tip]);
});

test("an archive that leads out of its folder, or differs from its index, is refused before anything is written", async () => {
  const { folder, cairn, run } = await start();
  const file = (path: string, target?: string) => ({
    path,
    mode: 0o644,
    size: 0,
    sha256: hashOf(target ?? ""),
    target,
  });
  const outside = folder("outside");
  const cases = [
    { listed: [file("../outside/x")], why: '".."' },
    { listed: [file(`${outside}/x`)], why: "is absolute" },
    { listed: [file(".git/hooks/post-checkout")], why: "into .git" },
    { listed: [file("link", outside), file("link/x")], why: "through a symlink" },
    { listed: [file("x")], archived: [file("../outside/x")], why: "does not match its index" },
  ];
  for (const { listed, archived = listed, why } of cases) {
    const index = formatWorkspaceIndex(layOutWorkspace({ skipped: [] }, listed));
    const tar = Buffer.concat([...archived.map(tarHeader), Buffer.alloc(1024)]);
    const parts = {
      "workspace.tar": { base64: tar.toString("base64") },
      "workspace.tar.index": { text: index, contentType: WORKSPACE_INDEX_TYPE },
    };
    const { id } = await cairn.checkpoints.save({ session: "run", parts });
    expect(await run(["restore", id, "-w", folder("target")])).toMatchObject({
      code: 7,
      stderr: expect.stringContaining(why),
    });
    expect([readdirSync(folder("target")), readdirSync(outside)]).toEqual([[], []]);
  }
});
