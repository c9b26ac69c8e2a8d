import { randomUUID } from "node:crypto";
import { appendFileSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Machine } from "../harness.js";

/**
 * Plays Claude Code's part in a project: it writes a transcript in the documented format, and runs the hooks that the
 * project's settings name, through a shell and with the documented input.
 */
export function newAgent(machine: Machine, project: string, { id = randomUUID(), transcript = "" } = {}) {
  const config = machine.env.CLAUDE_CONFIG_DIR ?? join(machine.home, ".claude");
  const path = transcript || join(config, "projects", project.replace(/[^A-Za-z0-9]/g, "-"), `${id}.jsonl`);
  let parentUuid = null;
  let seconds = 0;

  function add(type: "user" | "assistant", content: unknown, extra = {}) {
    const uuid = randomUUID();
    const usage = { input_tokens: 10, output_tokens: 5, cache_read_input_tokens: 100 };
    const message = { role: type, content, ...(type === "assistant" && { id: `msg_${uuid}`, usage }) };
    const timestamp = new Date(Date.UTC(2026, 0, 1, 0, 0, seconds++)).toISOString();
    mkdirSync(dirname(path), { recursive: true });
    const entry = { parentUuid, isSidechain: false, cwd: project, sessionId: id, type, message, uuid, timestamp };
    appendFileSync(path, `${JSON.stringify({ ...entry, ...extra })}\n`);
    parentUuid = uuid;
    return uuid;
  }

  function startHook(event: string, fields = {}, env = {}) {
    const { hooks } = JSON.parse(readFileSync(join(project, ".claude", "settings.json"), "utf8"));
    const [{ command }] = hooks[event]
      .filter(({ matcher }) => !matcher || new RegExp(`^(${matcher})$`).test(fields.tool_name))
      .flatMap((group) => group.hooks);
    const input = JSON.stringify({
      session_id: id,
      transcript_path: path,
      cwd: project,
      hook_event_name: event,
      ...fields,
    });
    // On a busy machine a hook would otherwise take the server for slow.
    const patient = { CAIRN_HOOK_WAIT_SECONDS: "50", ...env };
    return machine.start("sh", ["-c", `exec ${command}`], { cwd: project, input, env: patient });
  }

  /** Whatever happens, a hook must exit with 0. */
  async function hook(event: string, fields = {}, env = {}) {
    const ran = await startHook(event, fields, env).done;
    if (ran.code !== 0) throw new Error(`The ${event} hook exited with ${ran.code}:\n${ran.stderr}`);
    return ran;
  }

  const say = (text: string) => add("assistant", [{ type: "text", text }]);

  function useTool(name: string, input: unknown, result = "ok", isError = false) {
    const call = `toolu_${randomUUID()}`;
    add("assistant", [{ type: "tool_use", id: call, name, input }]);
    add("user", [{ type: "tool_result", tool_use_id: call, content: result, is_error: isError }]);
  }

  /** A whole turn, up to its Stop hook. */
  function turn(prompt: string, work = () => {}, env = {}) {
    add("user", prompt);
    work();
    say(`Done: ${prompt}`);
    return hook("Stop", { last_assistant_message: `Done: ${prompt}`, stop_hook_active: false }, env);
  }

  return { id, transcript: path, companions: path.replace(/\.jsonl$/, ""), add, say, useTool, startHook, hook, turn };
}

/** Installs the hooks in a project, and starts a conversation there. */
export async function startAgent(machine: Machine, project: string, ...flags: string[]) {
  await machine.ok(["init", "claude", ...flags], { cwd: project });
  return newAgent(machine, project);
}
