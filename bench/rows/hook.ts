import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { TestServer } from "../../test/harness/server.js";
import { withFolder } from "../folder.js";
import { median, meteredClient, millisecondsOf } from "../measures.js";
import { CLI, newProject } from "../project.js";
import { bytes, number, type Row, time } from "../report.js";
import { withCairn } from "../servers.js";
import { realText } from "../text.js";

const TURNS = 21;
const LAST_TURN = 3 * TURNS;
const RESIDENT_READY_MS = 150;
const FILE_BYTES = 2000;
const READ_ONLY = { hook_event_name: "PreToolUse", tool_name: "Bash", tool_input: { command: "ls" } };

/** Each of the first turns changes one file, and then runs the hook, git and Node. Later turns run only the hook. */
async function timeTurns(server: TestServer, root: string, files: number) {
  const { cairn, options } = await meteredClient(server);
  const project = await newProject(root, options, files, FILE_BYTES);
  const { run, folder: cwd } = project;
  const transcript = join(root, "conversation.jsonl");
  const event = { hook_event_name: "Stop", session_id: randomUUID(), transcript_path: transcript, cwd };
  const runHook = async (more = {}, variables = {}): Promise<void> => {
    const input = JSON.stringify({ ...event, ...more });
    const { stderr } = await run(process.execPath, [CLI, "hook", "claude"], input, variables);
    assert.equal(stderr, "");
  };
  /** Times a hook, and then waits while its resident gets ready for the next, which must not slow what is timed then. */
  const timeHook = async (more = {}, variables = {}): Promise<number> => {
    const milliseconds = await millisecondsOf(() => runHook(more, variables));
    await sleep(RESIDENT_READY_MS);
    return milliseconds;
  };
  const flush = () => run(process.execPath, [CLI, "flush"]);
  const text = realText();
  const converse = (turn: number): void => {
    for (const role of ["user", "assistant"]) {
      const entry = { type: role, uuid: `${role}-${turn}`, message: { role, content: text(1000) } };
      appendFileSync(transcript, `${JSON.stringify(entry)}\n`);
    }
  };

  const times = { hook: [], unchanged: [], idle: [], git: [], node: [], added: [], alone: [] };
  for (let turn = 0; turn <= TURNS; turn++) {
    project.edit(turn);
    converse(turn);
    times.hook.push(await timeHook());
    // The hook has left a process to send the checkpoint, which must not run beside what is timed next.
    await flush();
    times.unchanged.push(await timeHook());
    times.git.push(await millisecondsOf(() => run(...project.commit)));
    await project.markAsPushed();
    times.idle.push(await timeHook(READ_ONLY));
    times.node.push(await millisecondsOf(() => run(process.execPath, ["-e", ""])));
  }
  for (let turn = TURNS + 1; turn <= 2 * TURNS; turn++) {
    writeFileSync(join(cwd, `${project.pathOf(turn)}.new`), text(FILE_BYTES));
    converse(turn);
    times.added.push(await timeHook());
    await flush();
  }
  const { stdout: resident } = await run("pgrep", ["-f", `claude.${event.session_id}`]);
  const residentBytes = 1024 * Number((await run("ps", ["-o", "rss=", "-p", resident.trim()])).stdout);
  for (let turn = 2 * TURNS + 1; turn <= LAST_TURN; turn++) {
    project.edit(turn);
    converse(turn);
    times.alone.push(await timeHook({}, { CAIRN_RESIDENT_SECONDS: "0" }));
    await flush();
  }

  const saved = await cairn.checkpoints.list().toArray();
  assert.equal(saved.length, LAST_TURN + 1);
  const { stdout } = await run(process.execPath, [CLI, "cat", saved[0].id, "--file", project.pathOf(LAST_TURN)]);
  assert.equal(stdout, readFileSync(join(cwd, project.pathOf(LAST_TURN)), "utf8"));
  return { ...times, residentBytes };
}

export const hook: Row = async function* ({ scaled, times }) {
  if (!times) return;
  const files = Math.max(LAST_TURN + 1, scaled(5000));
  const all = await withCairn((server) => withFolder((root) => timeTurns(server, root, files)));
  const [hook, unchanged, idle, git, node] = [all.hook, all.unchanged, all.idle, all.git, all.node].map(median);
  yield {
    work: `A hook in ${number(files)} files, one changed`,
    result: `${time(hook)}; \`git add -A && git commit\` ${time(git)}, Node's start ${time(node)}`,
    target: `Twice git, plus Node: ${time(2 * git + node)}`,
    met: hook <= 2 * git + node,
  };
  yield { work: "A hook after a new file, with no commit since the last", result: time(median(all.added)) };
  yield { work: "A hook that looks at the files and finds nothing changed", result: time(unchanged) };
  yield { work: "A hook for an event that asks for no checkpoint", result: time(idle) };
  yield { work: "A hook without a resident, one file changed and no commit", result: time(median(all.alone)) };
  yield { work: "The resident's memory", result: bytes(all.residentBytes) };
};
