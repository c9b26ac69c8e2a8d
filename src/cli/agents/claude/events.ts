import { CliError } from "../../base/errors.js";
import { isRecord } from "../../base/files.js";
import type { HookEvent } from "../core/event.js";
import { isDestructive, isTestRun, reportsTestFailure } from "../core/shell-commands.js";
import { isConversationId } from "./paths.js";

/** The events that `cairn init claude` adds hooks for. The value is the hook's matcher: the tools that it runs for. */
export const HOOKED_EVENTS: Record<string, string | undefined> = {
  SessionStart: undefined,
  UserPromptSubmit: undefined,
  PreToolUse: "Bash|Task|Agent",
  PostToolUse: "Bash",
  PreCompact: undefined,
  Stop: undefined,
  StopFailure: undefined,
  SessionEnd: undefined,
};

export function isPassingTestRun(input: Record<string, unknown>, response: unknown): boolean {
  if (!isTestRun(text(input.command)) || input.run_in_background) return false;
  const result = isRecord(response) ? response : { stdout: response };
  const status = result.exitCode ?? result.exit_code ?? 0;
  if (status !== 0 || result.interrupted || result.backgroundTaskId || result.is_error) return false;
  const output = `${text(result.stdout).slice(-100_000)}\n${text(result.stderr).slice(-100_000)}`;
  return !reportsTestFailure(output);
}

const text = (value: unknown): string => (typeof value === "string" ? value : "");

/** Reads the JSON that Claude Code gives a hook on standard input. Returns undefined if the event needs no action. */
export function parseEvent(json: string): HookEvent | undefined {
  let input: unknown;
  try {
    input = JSON.parse(json);
  } catch {
    // Text that is not JSON gets the error below, like any other input that is not a hook's.
  }
  if (!isRecord(input) || !isConversationId(input.session_id) || !text(input.hook_event_name)) {
    throw new CliError("USAGE", "The input is not a Claude Code hook's: it needs session_id and hook_event_name");
  }
  const effect = effectOf(input);
  const { hook_event_name: name, session_id: conversation, transcript_path: transcript, cwd } = input;
  return (
    effect && {
      name: text(name),
      conversation,
      transcript: text(transcript),
      cwd: text(cwd) || ".",
      project: process.env.CLAUDE_PROJECT_DIR,
      ...effect,
    }
  );
}

function effectOf(input: Record<string, unknown>): Partial<HookEvent> | undefined {
  const tool = isRecord(input.tool_input) ? input.tool_input : {};
  switch (input.hook_event_name) {
    case "SessionStart":
      return { status: "running", isStart: true };
    case "UserPromptSubmit":
      return { status: "running" };
    case "PreToolUse":
      if (input.tool_name === "Task" || input.tool_name === "Agent") return { trigger: "before-subagent" };
      return input.tool_name === "Bash" && isDestructive(text(tool.command))
        ? { trigger: "before-destructive" }
        : undefined;
    case "PostToolUse":
      return input.tool_name === "Bash" && isPassingTestRun(tool, input.tool_response)
        ? { trigger: "tests-passed" }
        : undefined;
    case "PreCompact":
      return { trigger: "before-compaction" };
    case "Stop":
      return { trigger: "turn", status: "running", reply: text(input.last_assistant_message).trim() || undefined };
    case "StopFailure": {
      const kind = /^\w{1,64}$/.test(text(input.error)) ? text(input.error) : "unknown";
      const message = text(input.error_details) || text(input.last_assistant_message) || text(input.error);
      return { trigger: "failure", status: "failed", failure: { kind, message } };
    }
    case "SessionEnd":
      return { trigger: "exit", status: "completed" };
    default:
      return undefined;
  }
}

/**
 * Claude Code adds the standard output of these events' hooks to the model's context, so they must print nothing there.
 */
export const SILENT_EVENTS = ["SessionStart", "UserPromptSubmit"];
