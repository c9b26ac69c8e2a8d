import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import type { TestServer } from "../../test/harness/server.js";
import { withFolder } from "../folder.js";
import { median, meteredClient, millisecondsOf } from "../measures.js";
import { number, type Row, time } from "../report.js";
import { withCairn } from "../servers.js";
import { realText } from "../text.js";

const TURNS = 21;
const READ_ONLY = { hook_event_name: "PreToolUse", tool_name: "Bash", tool_input: { command: "ls" } };
const CLI = resolve("dist/cli.js");

/** In a home and a repository of its own, where each turn changes one file and then runs the hook, git and Node. */
async function timeTurns(server: TestServer, root: string, files: number) {
  const { cairn, options } = await meteredClient(server);
  const [home, cwd, transcript] = ["home", "project", "conversation.jsonl"].map((name) => join(root, name));
  const env = { PATH: process.env.PATH, HOME: home, GIT_CONFIG_NOSYSTEM: "1", CAIRN_HOOK_WAIT_SECONDS: "50" };
  const run = (program: string, args: string[], input = "") => {
    const running = promisify(execFile)(program, args, {
      cwd,
      env: { ...env, CAIRN_URL: options.url, CAIRN_TOKEN: options.token },
    });
    running.child.stdin.on("error", () => {}).end(input);
    return running;
  };
  const git = (...args: string[]) =>
    run("git", ["-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0", ...args]);
  const commit = () => git("add", "-A").then(() => git("commit", "-qm", "Change a file"));
  const event = { hook_event_name: "Stop", session_id: "bench", transcript_path: transcript, cwd };
  const runHook = (more = {}) => run(process.execPath, [CLI, "hook", "claude"], JSON.stringify({ ...event, ...more }));

  const text = realText();
  const pathOf = (index: number): string => `src/${index % 100}/${index}.txt`;
  const converse = (turn: number): void => {
    for (const role of ["user", "assistant"]) {
      const entry = { type: role, uuid: `${role}-${turn}`, message: { role, content: text(1000) } };
      appendFileSync(transcript, `${JSON.stringify(entry)}\n`);
    }
  };
  mkdirSync(home);
  for (let index = 0; index < files; index++) {
    mkdirSync(dirname(join(cwd, pathOf(index))), { recursive: true });
    writeFileSync(join(cwd, pathOf(index)), text(2000));
  }
  await git("init", "-qb", "main");
  await commit();
  // A commit that is on a remote is no part of a checkpoint, so the changed file is all that a hook has to save.
  const push = () => git("update-ref", "refs/remotes/origin/main", "HEAD");
  await git("remote", "add", "origin", "https://example.com/project.git");
  await push();
  converse(0);
  await runHook();
  await run(process.execPath, [CLI, "flush"]);

  const times = { hook: [], idle: [], git: [], node: [] };
  for (let turn = 1; turn <= TURNS; turn++) {
    appendFileSync(join(cwd, pathOf(turn)), text(200));
    converse(turn);
    times.hook.push(await millisecondsOf(async () => assert.equal((await runHook()).stderr, "")));
    times.git.push(await millisecondsOf(commit));
    await push();
    times.idle.push(await millisecondsOf(() => runHook(READ_ONLY)));
    times.node.push(await millisecondsOf(() => run(process.execPath, ["-e", ""])));
  }
  const saved = await cairn.checkpoints.list().toArray();
  assert.equal(saved.length, TURNS + 1);
  const { stdout } = await run(process.execPath, [CLI, "cat", saved[0].id, "--file", pathOf(TURNS)]);
  assert.equal(stdout, readFileSync(join(cwd, pathOf(TURNS)), "utf8"));
  return { hook: median(times.hook), idle: median(times.idle), git: median(times.git), node: median(times.node) };
}

export const hook: Row = async function* ({ scaled, times }) {
  if (!times) return;
  const files = Math.max(TURNS + 1, scaled(5000));
  const { hook, idle, git, node } = await withCairn((server) => withFolder((root) => timeTurns(server, root, files)));
  yield {
    work: `A hook in ${number(files)} files, one changed`,
    result: `${time(hook)}; \`git add -A && git commit\` ${time(git)}, Node's start ${time(node)}`,
    target: `Twice git, plus Node: ${time(2 * git + node)}`,
    met: hook <= 2 * git + node,
  };
  yield { work: "A hook for a tool call that asks for no checkpoint", result: time(idle) };
};
