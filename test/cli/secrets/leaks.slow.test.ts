import { execFileSync } from "node:child_process";
import { copyFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { parseWorkspaceIndex } from "../../../src/client/index.js";
import { newAgent, startAgent } from "../agents/agent.js";
import { commit, git, prose, read, repository, tree, write } from "../workspace/files.js";
import { useWorkspaces } from "../workspace/fixture.js";

const start = useWorkspaces();
const GITHUB_TOKEN = `ghp_${"a1B2".repeat(9)}`;

async function setUp() {
  const machine = await start();
  const { cairn } = machine;
  const latest = () => cairn.sessions.latest("run");
  const part = async (name: string) => Buffer.from(await cairn.checkpoints.readPart((await latest()).id, name));
  /** All that the server has of the newest checkpoint, as text. */
  const uploaded = async () => {
    const checkpoint = await latest();
    return [JSON.stringify(checkpoint), ...(await Promise.all(Object.keys(checkpoint.parts).map(part)))].join("\n");
  };
  const index = async () => parseWorkspaceIndex(await part("workspace.tar.index"));
  return { ...machine, latest, part, uploaded, index };
}

describe("redaction", () => {
  it("a hook uploads no secret that the agent printed, even after it has changed, and the run resumes", async () => {
    const machine = await setUp();
    const { home, token, uploaded, part, wire } = machine;
    const app = write(repository(machine.folder("app"), { ".gitignore": ".env\nlocal/\n" }), {
      ".env": "PORT=3000\nNODE_ENV=development\nDB_PASSWORD=first-Passw0rd\n",
      "local/prod.tfvars": 'admin_password = "ignored-Fold3r"',
    });
    write(home, { ".aws/credentials": "[default]\naws_session_token = in-the-h0me\n" });
    const other = write(machine.folder("other"), { ".env": "SECRET=next-d00r" });
    machine.env.DEPLOY_TOKEN = "from-the-envir0nment";
    const secrets = ["first-Passw0rd", "ignored-Fold3r", "in-the-h0me", "next-d00r", "from-the-envir0nment", token];
    const agent = await startAgent(machine, app);
    await agent.hook("UserPromptSubmit");
    await agent.turn(`Use ${secrets.join(" and ")}`, () => {
      agent.useTool("Bash", { command: `cat .env ${other}/.env` }, read(app, ".env") + prose(1, 100_000), true);
      agent.add("assistant", [{ type: "thinking", thinking: "It is first-Passw0rd", signature: "c2lnbmVk" }]);
      write(agent.companions, {
        "tool-results/a.txt": secrets.join("\n"),
        "subagents/a.jsonl": JSON.stringify(secrets),
      });
      write(app, { ".env": "DB_PASSWORD=second-Passw0rd\n", "notes.txt": "Now second-Passw0rd", "a.txt": "3000" });
    });
    const first = (await part("history")).toString();
    expect(first).toContain("PORT=3000\\nNODE_ENV=development\\nDB_PASSWORD=[REDACTED: DB_PASSWORD from .env]");

    rmSync(join(app, ".env"));
    wire.up = 0;
    await agent.turn("Again first-Passw0rd and second-Passw0rd", undefined, { DEPLOY_TOKEN: undefined });
    expect(wire.up).toBeLessThan(10_000);
    await machine.ok(["checkpoint", "create", "with first-Passw0rd"], { cwd: app });
    const all = await uploaded();
    expect([...secrets, "second-Passw0rd", "c2lnbmVk"].filter((secret) => all.includes(secret))).toEqual([]);
    expect(read(app, "notes.txt")).toBe("Now second-Passw0rd");

    const elsewhere = machine.another();
    const { transcript } = await elsewhere.json(["resume", "--workspace", elsewhere.folder("app")]);
    const idsIn = (path) =>
      read(path, "")
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line).uuid);
    expect(idsIn(transcript)).toEqual(idsIn(agent.transcript));
    expect(Object.keys(tree(join(elsewhere.root, "app")))).toEqual([
      ".claude/settings.json",
      ".claude/skills/checkpoint/SKILL.md",
      ".gitignore",
      "a.txt",
    ]);
    const remembered = read(home, ".local/state/cairn/held-secrets").split("\n").map(atob).join();
    expect([remembered.includes("first-Passw0rd"), remembered.includes(token)]).toEqual([true, false]);
  });

  it("--no-redact opts out, and hooks with --redact go on working", async () => {
    const machine = await setUp();
    const agent = await startAgent(machine, machine.folder("app"), "--no-redact");
    await agent.turn(`Use ${GITHUB_TOKEN}`);
    expect((await machine.part("history")).toString()).toBe(read(agent.transcript, ""));
    const settings = read(machine.root, "app/.claude/settings.json").replaceAll("--no-redact", "--redact");
    write(machine.root, { "app/.claude/settings.json": settings });
    await agent.turn("More");
    expect((await machine.part("history")).toString()).toBe(
      read(agent.transcript, "").replaceAll(GITHUB_TOKEN, "[REDACTED: GitHub token]"),
    );
  });

  it("parts and notes are redacted, and a binary part with a secret is refused", async () => {
    const { root, ok, run, uploaded } = await setUp();
    write(root, {
      ".env": "PASSWORD=Tr0ub4dor&3",
      "log.txt": `Tr0ub4dor&3 ${GITHUB_TOKEN}`,
      "a.db": `\0${GITHUB_TOKEN}`,
    });
    const saved = await ok([
      "save",
      "-p",
      "log=log.txt",
      "-p",
      "env=.env",
      "--notes",
      GITHUB_TOKEN,
      "--metadata",
      '{"a":"Tr0ub4dor&3"}',
    ]);
    expect(saved.stderr).toContain("redacted PASSWORD from .env, GitHub token");
    await ok(["tag", "latest", "--name", GITHUB_TOKEN]);
    expect(await uploaded()).not.toMatch(/Tr0ub4dor|ghp_/);
    await ok(["fork", "latest", "copy", "--part", "more=log.txt"]);
    expect((await ok(["cat", "latest", "more", "--session", "copy"])).stdout).not.toMatch(/Tr0ub4dor|ghp_/);
    expect(await run(["save", "-p", "db=a.db"])).toMatchObject({
      code: 64,
      stderr: expect.stringContaining("--no-redact"),
    });
    await ok(["save", "-p", "db=a.db", "--no-redact"]);
    expect(await uploaded()).toContain(GITHUB_TOKEN);
  });
});

it("a file is withheld for a secret far inside it, and for a value that becomes secret later", async () => {
  const { folder, save } = await setUp();
  const far = `${" ".repeat(8 * 1024 * 1024 - 20)}${GITHUB_TOKEN}\n`;
  const work = write(folder("work"), { "far.log": far, "notes.md": "Try Tr0ub4dor&3", "compose.yml": "dev-Passw0rd" });
  const skipped = async (...flags) => (await save(work, ...flags)).workspaces[0].skipped.map(({ path }) => path);
  expect(await skipped()).toEqual(["far.log"]);
  write(work, { ".env": "A_PASSWORD=Tr0ub4dor&3\nB_PASSWORD=dev-Passw0rd", ".env.example": "B_PASSWORD=dev-Passw0rd" });
  expect(await skipped()).toEqual([".env", "far.log", "notes.md"]);
  expect(await skipped("--allow-secret", ".env")).toEqual(["far.log"]);
});

it("a secret leaves neither in a name or a link, nor in a settings file, and harmless values withhold nothing", async () => {
  const { clone, save, uploaded, index } = await setUp();
  const { work } = clone();
  git(work, "checkout", "-qb", `try-${GITHUB_TOKEN}`);
  symlinkSync(GITHUB_TOKEN, join(work, "link"));
  commit(work, { [`${GITHUB_TOKEN}.txt`]: "" });
  const harmless = {
    ...{ STORAGE_KEY: "shop_settings_v2", DB_PASSWORD: "password123", JWT_SECRET: "dev-secret-1" },
    ...{ VITE_APP: "1a2b3c4d5e6f7a8b9c0d1e2f", TENANT: "3f2b8c1e-9a4d-4e6f-8b1a-7c5d2e9f0a3b" },
  };
  write(work, {
    ".env": Object.entries(harmless)
      .map((pair) => pair.join("="))
      .join("\n"),
    "app.js": JSON.stringify(harmless),
    "config/database.yml": "production:\n  password: Xk39dLq02mZp7wRt5Yb8\n",
    "locales/auth.json": '{"password": "Please enter your password"}',
  });
  await save(work);
  expect(await uploaded()).not.toMatch(/ghp_|Xk39dLq/);
  const { files, git: state } = await index();
  expect(files.map(({ path }) => path)).toEqual(["app.js", "locales/auth.json", "readme.md"]);
  expect(state).toMatchObject({ branch: "try-REDACTED", withheld: { count: 1 } });
});

describe("unpushed commits", () => {
  it("those with a secret or an oversized file are withheld and named, and the rest is restored", async () => {
    const { clone, ok, index, part, another } = await setUp();
    const { work, remote } = clone();
    const clean = commit(work, { "a.txt": "clean" });
    const onBranch = (name: string, change: () => string) => {
      git(work, "checkout", "-qb", name, clean);
      return change();
    };
    const fine = onBranch("fine", () => commit(work, { "b.txt": "fine" }));
    const large = onBranch("large", () => commit(work, { "big.bin": prose(1, 3000) }));
    const message = onBranch("message", () => {
      git(work, "commit", "--allow-empty", "-qm", `Use ${GITHUB_TOKEN}`);
      return git(work, "rev-parse", "HEAD");
    });
    const merge = onBranch("merge", () => {
      git(work, "merge", "--no-ff", "--no-commit", "fine");
      return commit(work, { "deploy.sh": GITHUB_TOKEN });
    });
    git(work, "checkout", "-q", "main");
    const added = commit(work, { "config/.env": "PASSWORD=Tr0ub4dor&3" });
    rmSync(join(work, "config"), { recursive: true });
    const head = commit(work, { "a.txt": "later" });

    const saved = await ok(["save", "--workspace", work, "--push"], { env: { CAIRN_MAX_FILE_SIZE: "2KB" } });
    expect(saved.stderr).toContain(`${added.slice(0, 12)} has a secret in config/.env`);
    const { withheld } = (await index()).git;
    expect(withheld).toMatchObject({
      count: 5,
      branches: ["large", "main", "merge", "message"],
      head: { base: clean },
    });
    expect(new Set(withheld.causes)).toEqual(
      new Set([
        { commit: added, reason: "secret", path: "config/.env" },
        { commit: merge, reason: "secret", path: "deploy.sh" },
        { commit: message, reason: "secret" },
        { commit: large, reason: "too-large", path: "big.bin" },
      ]),
    );
    execFileSync("git", ["index-pack", "--stdin", "--fix-thin"], { cwd: remote, input: await part("workspace.packs") });
    const objects = git(remote, "cat-file", "--batch-all-objects", "--batch");
    expect(objects).not.toMatch(/Tr0ub4dor|ghp_|big\.bin/);
    expect(git(remote, "show", `${git(remote, "for-each-ref", "--format=%(refname)", "refs/heads/cairn")}:a.txt`)).toBe(
      "later",
    );

    const elsewhere = another();
    const copy = elsewhere.folder("copy");
    expect((await elsewhere.run(["restore", "latest", "--workspace", copy])).stderr).toContain("5 unpushed commits");
    expect(tree(copy)).toEqual(tree(work));
    expect(git(copy, "rev-parse", "HEAD", "fine")).toBe(`${clean}\n${fine}`);

    // Where the withheld commits still exist, a restore goes back to them.
    commit(work, { "a.txt": "latest" });
    await ok(["restore", "latest", "--workspace", work]);
    expect(git(work, "rev-parse", "HEAD")).toBe(head);
  });

  it("a commit that was carried is withheld once its content is known to be secret, even the first", async () => {
    const { folder, save, latest, another } = await setUp();
    const work = repository(folder("work"), { ".gitignore": ".env", "a.txt": "Tr0ub4dor&3" });
    commit(work, { "a.txt": "gone" });
    expect(Object.keys((await save(work)).parts)).toContain("workspace.packs");
    await save(write(work, { ".env": "PASSWORD=Tr0ub4dor&3" }));
    expect(Object.keys((await latest()).parts)).not.toContain("workspace.packs");
    const elsewhere = another();
    const copy = elsewhere.folder("copy");
    expect((await elsewhere.run(["restore", "latest", "--workspace", copy])).stderr).toContain("HEAD has no commit");
    expect(git(copy, "status", "--short")).toBe("?? .gitignore\n?? a.txt");
  });
});

describe("the home folder", () => {
  it("is saved only when its path is written out", async () => {
    const { home, root, run, ok, folder } = await setUp();
    write(home, { "diary.txt": "private" });
    symlinkSync(home, join(root, "link"));
    for (const [cwd, given] of [
      [home, "."],
      [folder("home", "app"), "../.."],
      [root, join(root, "link")],
    ]) {
      expect(await run(["save", "-w", given], { cwd })).toMatchObject({
        code: 64,
        stderr: expect.stringContaining("home folder"),
      });
    }
    await ok(["save", "-w", home]);
    expect((await ok(["cat", "latest", "diary.txt"])).stdout).toBe("private");
  });

  it("user-wide hooks save files only in a project's repository, and a dotfiles repository is none", async () => {
    const machine = await setUp();
    const { home, root, ok, folder, latest } = machine;
    repository(home, { "diary.txt": "private" });
    await ok(["init", "claude", "--user"]);
    const [{ hooks }] = JSON.parse(read(home, ".claude/settings.json")).hooks.Stop;
    const savesFiles = async (cwd: string) => {
      const agent = newAgent(machine, cwd);
      agent.add("user", "Hello");
      const input = JSON.stringify({
        session_id: agent.id,
        transcript_path: agent.transcript,
        cwd,
        hook_event_name: "Stop",
      });
      await machine.start("sh", ["-c", hooks[0].command], { cwd, input, env: { CAIRN_HOOK_WAIT_SECONDS: "50" } }).done;
      await ok(["checkpoint", "create", "--claude-session", agent.id]);
      const { parts, metadata } = await latest();
      expect(metadata.agentSessionId).toBe(agent.id);
      return "workspace.tar" in parts;
    };
    const downloads = write(folder("home", "Downloads"), { "tax.txt": "private" });
    for (const cwd of [home, root, downloads]) expect(await savesFiles(cwd), cwd).toBe(false);
    expect(await savesFiles(repository(folder("home", "app")))).toBe(true);
    copyFileSync(join(home, ".claude/settings.json"), join(folder("home", "Downloads", ".claude"), "settings.json"));
    expect(await savesFiles(downloads)).toBe(true);
  });
});
