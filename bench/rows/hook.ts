import assert from "node:assert/strict";
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { TestServer } from "../../test/harness/server.js";
import { withFolder } from "../folder.js";
import { median, meteredClient, millisecondsOf } from "../measures.js";
import { CLI, newProject } from "../project.js";
import { number, type Row, time } from "../report.js";
import { withCairn } from "../servers.js";
import { realText } from "../text.js";

const TURNS = 21;
const FILE_BYTES = 2000;
const READ_ONLY = { hook_event_name: "PreToolUse", tool_name: "Bash", tool_input: { command: "ls" } };

/** Each turn changes one file, and then runs the hook, git and Node. */
async function timeTurns(server: TestServer, root: string, files: number) {
  const { cairn, options } = await meteredClient(server);
  const project = await newProject(root, options, files, FILE_BYTES);
  const { run, folder: cwd } = project;
  const transcript = join(root, "conversation.jsonl");
  const event = { hook_event_name: "Stop", session_id: "bench", transcript_path: transcript, cwd };
  const runHook = async (more = {}): Promise<void> => {
    const { stderr } = await run(process.execPath, [CLI, "hook", "claude"], JSON.stringify({ ...event, ...more }));
    assert.equal(stderr, "");
  };
  const flush = () => run(process.execPath, [CLI, "flush"]);
  const text = realText();
  const converse = (turn: number): void => {
    for (const role of ["user", "assistant"]) {
      const entry = { type: role, uuid: `${role}-${turn}`, message: { role, content: text(1000) } };
      appendFileSync(transcript, `${JSON.stringify(entry)}\n`);
    }
  };

  const times = { hook: [], unchanged: [], idle: [], git: [], node: [] };
  for (let turn = 0; turn <= TURNS; turn++) {
    project.edit(turn);
    converse(turn);
    times.hook.push(await millisecondsOf(runHook));
    // The hook has left a process to send the checkpoint, which must not run beside what is timed next.
    await flush();
    times.unchanged.push(await millisecondsOf(runHook));
    times.git.push(await millisecondsOf(() => run(...project.commit)));
    await project.markAsPushed();
    times.idle.push(await millisecondsOf(() => runHook(READ_ONLY)));
    times.node.push(await millisecondsOf(() => run(process.execPath, ["-e", ""])));
  }
  const saved = await cairn.checkpoints.list().toArray();
  assert.equal(saved.length, TURNS + 1);
  const { stdout } = await run(process.execPath, [CLI, "cat", saved[0].id, "--file", project.pathOf(TURNS)]);
  assert.equal(stdout, readFileSync(join(cwd, project.pathOf(TURNS)), "utf8"));
  return times;
}

export const hook: Row = async function* ({ scaled, times }) {
  if (!times) return;
  const files = Math.max(TURNS + 1, scaled(5000));
  const all = await withCairn((server) => withFolder((root) => timeTurns(server, root, files)));
  const [hook, unchanged, idle, git, node] = [all.hook, all.unchanged, all.idle, all.git, all.node].map(median);
  yield {
    work: `A hook in ${number(files)} files, one changed`,
    result: `${time(hook)}; \`git add -A && git commit\` ${time(git)}, Node's start ${time(node)}`,
    target: `Twice git, plus Node: ${time(2 * git + node)}`,
    met: hook <= 2 * git + node,
  };
  yield { work: "A hook that looks at the files and finds nothing changed", result: time(unchanged) };
  yield { work: "A hook for an event that asks for no checkpoint", result: time(idle) };
};
