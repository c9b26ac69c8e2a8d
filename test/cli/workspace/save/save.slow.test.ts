import {
  appendFileSync,
  chmodSync,
  existsSync,
  readdirSync,
  rmSync,
  symlinkSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { captureWorkspace, releaseCapture } from "../../../../src/cli/workspace/capture/capture.js";
import { saveWithWorkspaces } from "../../../../src/cli/workspace/save/save.js";
import { diffWorkspaces } from "../../../../src/cli/workspace/stored/diff.js";
import { streamWorkspaceFile } from "../../../../src/cli/workspace/stored/volume.js";
import { Cairn } from "../../../../src/client/index.js";
import { CLI } from "../../harness.js";
import { commit, git, prose, read, repository, tree, write } from "../files.js";
import { useWorkspaces } from "../fixture.js";

const start = useWorkspaces();

test("in 5,000 files and 50 MB, a one-line edit uploads under 20 KB, from a new machine too", async () => {
  const { folder, save, wire, another, token } = await start();
  const work = folder("work");
  git(work, "init", "-q");
  for (let n = 0; n < 5000; n++)
    write(work, { [`src/${n % 50}/file-${n}.txt`]: prose(n, n === 77 ? 900_000 : 10_000) });
  await sleep(50);
  const first = await save(work);
  expect(first.workspaces[0]).toMatchObject({ files: 5000, read: 5000 });
  expect(first.workspaces[0].bytes).toBeGreaterThan(50e6);

  const edit = (path: string) => write(work, { [path]: read(work, path).replace(/^(.{5000})/s, "$1one more line\n") });
  edit("src/20/file-2520.txt");
  wire.up = 0;
  expect((await save(work)).workspaces[0].read).toBe(1);
  expect(wire.up).toBeLessThan(5000);

  edit("src/27/file-77.txt");
  wire.up = 0;
  const last = await another().json(["save", "--workspace", work]);
  expect(wire.up).toBeLessThan(5000);

  wire.down = 0;
  const viaWire = new Cairn({ url: wire.url, token });
  const chunks = [];
  for await (const chunk of await streamWorkspaceFile(viaWire, last, "src/27/file-77.txt")) chunks.push(chunk);
  expect(Buffer.concat(chunks).toString()).toBe(read(work, "src/27/file-77.txt"));
  expect(wire.down).toBeLessThan(2e6);
});

test("a new commit uploads only itself, on a new machine too, and an amended one leaves the checkpoint", async () => {
  const { folder, save, restore, wire, another } = await start();
  const work = repository(folder("work"), { "long.txt": prose(1, 300_000) });
  await save(work);
  const dropped = commit(work, { "oops.txt": "1" });
  await save(work);

  const elsewhere = another();
  const copy = elsewhere.folder("copy");
  await elsewhere.ok(["restore", "latest", "-w", copy]);
  git(write(copy, { "oops.txt": "2" }), "commit", "-qa", "--amend", "--no-edit");
  wire.up = 0;
  const { id } = await elsewhere.json(["save", "-w", copy]);
  expect(wire.up).toBeLessThan(5000);
  await restore(id, folder("fresh"));
  expect(git(folder("fresh"), "log", "-p")).toBe(git(copy, "log", "-p"));
  expect(() => git(folder("fresh"), "cat-file", "-e", dropped)).toThrow();
});

test("odd names, symlinks, modes and a file that became a folder come back exactly", async () => {
  const { folder, save, restore } = await start();
  const work = repository(folder("work"), { thing: "a file", "was/folder": "x", "moved/inner": "y" });
  const before = tree(work);
  const first = await save(work);
  for (const path of ["thing", "was", "moved"]) rmSync(join(work, path), { recursive: true });
  const names = [
    "日本語.txt",
    "with space",
    "new\nline",
    "-dash",
    "n".repeat(200),
    "tab\t",
    "back\\slash",
    "__proto__x",
    "...",
    "thing/in",
    "was",
  ];
  write(work, {
    ...Object.fromEntries(names.map((name) => [name, name])),
    "run.sh": "#!/bin/sh\n",
    empty: "",
    private: "p",
  });
  chmodSync(join(work, "run.sh"), 0o755);
  chmodSync(join(work, "private"), 0o400);
  symlinkSync("nowhere/ü", join(work, "dangling"));
  const outside = write(folder("outside"), { inner: "not the workspace's" });
  symlinkSync(outside, join(work, "moved"));
  const after = tree(work);
  const second = await save(work);

  await restore(second.id, folder("fresh"));
  expect(tree(folder("fresh"))).toEqual(after);
  await restore(first.id, work);
  expect(tree(work)).toEqual(before);
  await restore(second.id, work);
  expect(tree(work)).toEqual(after);
  expect(read(outside, "inner")).toBe("not the workspace's");
});

test("secrets, oversized files and a remote's password are left out and reported", async () => {
  const { folder, ok, save, cairn } = await start();
  const work = repository(folder("work"), { ".gitignore": "*.log\n" });
  git(work, "remote", "add", "origin", "https://me:hunter2@git.invalid/app.git");
  const key = `-----BEGIN RSA ${"PRIVATE"} KEY-----\nhunter2\n`;
  write(work, {
    ".env": "A=hunter2",
    "deploy/key": key,
    ".env.example": "A=",
    "a.log": "hunter2",
    "data.bin": "",
    "mid.txt": prose(1, 2000),
  });
  git(work, "remote", "add", "fork", "https://hunter2@git.invalid/fork.git");
  git(work, "config", "remote.fork.pushurl", "ssh://me:hunter2@git.invalid/fork.git");
  git(work, "config", "branch.main.pushRemote", "https://git.invalid/fork.git?token=hunter2");
  truncateSync(join(work, "data.bin"), 5e9);
  writeFileSync(Buffer.from([...Buffer.from(`${work}/latin-`), 0xe9]), "hunter2");

  const { stdout, stderr } = await ok(["save", "--workspace", work]);
  expect(stdout).toMatch(/^workspace: 3 files/m);
  for (const line of [".env (looks like", "deploy/key (looks like", "data.bin (too large", "latin-\ufffd (not a plain"])
    expect(stdout).toContain(`skipped ${line}`);
  for (const what of ["URL of the remote origin", "URL of the remote fork", "push URL of the remote fork"])
    expect(stderr).toContain(`credentials in the ${what} were left out`);
  const saved = await cairn.sessions.latest("run");
  expect(saved.volumes[0].remote).toBe("https://git.invalid/app.git");
  for (const name of Object.keys(saved.parts))
    expect(Buffer.from(await cairn.checkpoints.readPart(saved.id, name)).includes("hunter2")).toBe(false);

  const { workspaces } = await save(work, "--max-file-size", "1KB", "--allow-secret", "deploy/", "--dry-run");
  expect(workspaces[0].skipped.map(({ path }) => path).sort()).toEqual([".env", "data.bin", "latin-\ufffd", "mid.txt"]);
  expect((await save(work, "--dry-run")).workspaces[0].skipped).toContainEqual({
    path: "deploy/key",
    reason: "secret",
  });
  expect((await cairn.sessions.latest("run")).id).toBe(saved.id);
});

test("saving and pushing change nothing in the repository, whatever git settings are inherited", async () => {
  const { clone, folder, json, home } = await start();
  const { work, remote } = clone({ "a.txt": "1", "gone.txt": "x" });
  const other = repository(folder("other"));
  git(write(work, { "a.txt": "stashed" }), "stash");
  git(write(work, { "a.txt": "staged" }), "add", "a.txt");
  write(work, { "a.txt": "edited", "new.txt": "new", ".env": "A=1" });
  rmSync(join(work, "gone.txt"));
  write(home, { ".gitconfig": "[commit]\ngpgSign = true\n[user]\nuseConfigOnly = true\n" });
  const before = [work, other].map((folder) => tree(folder, { withGit: true }));

  const env = { GIT_DIR: join(other, ".git"), GIT_INDEX_FILE: join(other, ".git/index"), GIT_WORK_TREE: other };
  const { volumes } = await json(["save", "--workspace", work, "--push"], { env });
  expect([work, other].map((folder) => tree(folder, { withGit: true }))).toEqual(before);
  const { branch, commitId } = volumes[0].snapshot;
  expect(git(remote, "rev-parse", branch)).toBe(commitId);
  expect(git(remote, "ls-tree", "--name-only", branch)).toBe("a.txt\nnew.txt");
  expect(git(remote, "show", `${branch}:a.txt`)).toBe("edited");
});

test("a clean tree is pushed too, and a push that fails still leaves the checkpoint", async () => {
  const { clone, save, run, cairn } = await start();
  const { work, remote } = clone();
  const head = commit(work, { "b.txt": "2" });
  const { snapshot } = (await save(work, "--push")).volumes[0];
  expect([snapshot.commitId, git(remote, "rev-parse", snapshot.branch)]).toEqual([head, head]);

  rmSync(remote, { recursive: true });
  const failed = await run(["save", "--workspace", `app=${work}`, "--push"]);
  expect([failed.code, failed.stderr]).toEqual([1, expect.stringContaining('Volume "app": git push failed')]);
  expect((await cairn.sessions.latest("run")).volumes.at(-1)).toMatchObject({
    name: "app",
    snapshot: { branch: "main" },
  });
});

test("the files of a submodule, a nested repository and a linked worktree are saved, and no .git changes", async () => {
  const { folder, save, restore } = await start();
  const work = repository(folder("work"));
  git(work, "submodule", "add", "-q", repository(folder("lib"), { "lib.c": "int x;" }), "vendor/lib");
  commit(work, { "a.txt": "1" });
  write(repository(folder("work/nested"), { ".gitignore": "*.tmp\n" }), { "draft.txt": "d" });
  git(work, "worktree", "add", "-q", "linked", "-b", "side");
  const files = tree(write(work, { "vendor/lib/edit.c": "e", "linked/own.txt": "o" }));
  write(work, { "nested/skip.tmp": "ignored" });
  const before = tree(work, { withGit: true });

  const saved = await save(work);
  expect(tree(work, { withGit: true })).toEqual(before);
  await restore(saved.id, folder("fresh"));
  expect(tree(folder("fresh"))).toEqual(files);
  expect((await save(folder("fresh"))).parts["workspace.tar"].size).toBe(saved.parts["workspace.tar"].size);
  expect((await save(join(work, "linked"))).volumes[0].snapshot.branch).toBe("side");
});

test("no commit yet, a detached HEAD and a plain folder each work, as named volumes", async () => {
  const { folder, json, run, root } = await start();
  git(write(folder("unborn"), { a: "1" }), "init", "-q", "-b", "first");
  git(repository(folder("detached")), "checkout", "-q", "--detach");
  write(folder("plain"), {
    ".gitignore": "build/\n*.log\n",
    "build/x": "",
    "sub/.gitignore": "!keep.log\n",
    "sub/keep.log": "k",
    "sub/no.log": "",
    "A.LOG": "",
  });
  const names = ["unborn", "detached", "plain"];
  const saved = await json(["save", ...names.flatMap((name) => ["--workspace", name])]);
  expect(saved.volumes.map(({ name }) => name)).toEqual(names);

  await json(["restore", saved.id, ...names.flatMap((name) => ["--workspace", `${name}=new/${name}-2`])]);
  expect(git(join(root, "new/unborn-2"), "status", "-sb")).toBe("## No commits yet on first\n?? a");
  expect(git(join(root, "new/detached-2"), "status", "-sb")).toBe("## HEAD (no branch)");
  expect(Object.keys(tree(join(root, "new/plain-2"), { withGit: true })).sort()).toEqual([
    ".gitignore",
    "A.LOG",
    "sub/.gitignore",
    "sub/keep.log",
  ]);

  expect((await run(["restore", saved.id, "--workspace", "which"])).stderr).toContain('It has "');
  expect((await run(["save", "--workspace", "plain", "--workspace", "api=missing"])).stderr).toMatch(
    /Volume "api": .* is not a folder/,
  );
});

test("a folder inside a repository follows its ignore rules, unless they ignore the folder itself", async () => {
  const { folder, json } = await start();
  const outer = repository(folder("outer"), { ".gitignore": "*.log\nscratch/\n" });
  write(outer, { "app/a.txt": "", "app/a.log": "", "scratch/b.txt": "" });
  const { workspaces } = await json(["save", "-w", "outer/app", "-w", "outer/scratch", "--dry-run"]);
  expect(workspaces.map(({ files }) => files)).toEqual([1, 1]);
});

test("a save that is killed changes no repository, and the next one works", async () => {
  const { folder, save, start: spawn, wire } = await start();
  const work = repository(folder("work"));
  repository(folder("work/nested"));
  const before = tree(work, { withGit: true });
  const { child, done } = spawn(process.execPath, [CLI, "save", "-w", work]);
  wire.before = (route) => (route.startsWith("POST") && child.kill("SIGKILL") ? 503 : undefined);
  expect([(await done).code, tree(work, { withGit: true })]).toEqual([null, before]);
  wire.before = undefined;
  expect(await save(work)).toMatchObject({ sequence: 1, workspaces: [{ files: 2 }] });
});

test("an edit that keeps a file's size and time is saved", async () => {
  const { folder, save, restore } = await start();
  const work = folder("work");
  let saved = { id: "" };
  for (const text of ["one", "two"]) {
    utimesSync(join(write(work, { a: text }), "a"), 1000, 1000);
    await sleep(40);
    saved = await save(work);
  }
  await restore(saved.id, folder("fresh"));
  expect(read(folder("fresh"), "a")).toBe("two");
});

test("a part that grew uploads only its end, and the volumes of the parent stay", async () => {
  const { folder, save, json, wire, cairn } = await start();
  const history = join(write(folder("agent"), { "t.jsonl": prose(1, 300_000) }), "t.jsonl");
  const first = await save(repository(folder("work")), "--part", `history=${history}`);
  appendFileSync(history, "{}\n");
  wire.up = 0;
  const second = await json(["save", "--part", `history=${history}`]);
  expect(wire.up).toBeLessThan(2000);
  expect([second.volumes, second.name]).toEqual([first.volumes, expect.stringMatching(/^[a-z]+-[a-z]+-\d+$/)]);
  expect(Buffer.from(await cairn.checkpoints.readPart(second.id, "history")).toString()).toBe(read(history, ""));
});

test("queued captures outlive tidying and their folder, and are sent in order even if their base is gone", async () => {
  const { folder, home, cairn, restore } = await start();
  vi.stubEnv("XDG_STATE_HOME", home);
  onTestFinished(() => void vi.unstubAllEnvs());
  const work = write(folder("work"), { same: prose(1, 9000) });
  const capture = (text: string, queued: boolean) =>
    captureWorkspace({ name: "app", folder: write(work, { turn: text }) }, { queued });
  const unwanted = await capture("0", false);
  const queue = JSON.stringify([await capture("1", true), await capture("2", true), await capture("3", true)]);
  rmSync(work, { recursive: true });

  const stores = join(home, "cairn/workspaces");
  const store = join(stores, readdirSync(stores)[0]);
  releaseCapture(unwanted);
  for (const path of readdirSync(store, { recursive: true })) utimesSync(join(store, String(path)), 1, 1);
  releaseCapture(unwanted);
  expect(existsSync(join(store, "objects", unwanted.digest))).toBe(false);

  const sent = [];
  for (const queued of JSON.parse(queue)) {
    if (sent.length === 2) await cairn.checkpoints.delete(sent[1].id);
    const contents = new Map([["note", { source: Buffer.from("n"), contentType: "text/plain" }]]);
    sent.push(await saveWithWorkspaces(cairn, { session: "run" }, [queued], { base: sent.at(-1), contents }));
  }
  for (const [turn, { id }] of [
    ["1", sent[0]],
    ["3", sent[2]],
  ]) {
    await restore(id, folder(turn));
    expect([read(folder(turn), "turn"), read(folder(turn), "same")]).toEqual([turn, prose(1, 9000)]);
  }
});

test("a diff lists the changed files with their patches", async () => {
  const { folder, save, cairn } = await start();
  const work = write(folder("work"), {
    "a.txt": "one\ntwo\n",
    "old.txt": "bye\n",
    "run.sh": "x",
    "pic.png": Buffer.from([0, 1]),
    same: "s",
  });
  const before = await save(work);
  rmSync(join(work, "old.txt"));
  chmodSync(
    join(write(work, { "a.txt": "one\n2\n", "new.txt": "hi\n", "pic.png": Buffer.from([0, 2]) }), "run.sh"),
    0o755,
  );
  const after = await save(work);

  const [{ files }] = await diffWorkspaces(cairn, before, after);
  expect(files.map(({ path, change, patch, omitted }) => [path, change, patch ?? omitted])).toEqual([
    ["a.txt", "changed", "--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"],
    ["new.txt", "added", "--- /dev/null\n+++ b/new.txt\n@@ -0,0 +1,1 @@\n+hi\n"],
    ["old.txt", "removed", "--- a/old.txt\n+++ /dev/null\n@@ -1,1 +0,0 @@\n-bye\n"],
    ["pic.png", "changed", "binary"],
    ["run.sh", "changed", undefined],
  ]);
  expect(await diffWorkspaces(cairn, after, after)).toEqual([]);
});
