import { asObject, isObject } from "../../../formats/text/json-values.js";
import { safeJson } from "../../base/text.js";
import { commonFields, type Happening, type HookEvent, type ToolCall } from "../core/event.js";

/** The events that `cairn init claude` adds hooks for. The value is the hook's matcher: the tools that it runs for. */
export const HOOKED_EVENTS: Record<string, string | undefined> = {
  SessionStart: undefined,
  UserPromptSubmit: undefined,
  PreToolUse: "Bash|Task|Agent",
  PostToolUse: undefined,
  PostToolUseFailure: undefined,
  PreCompact: undefined,
  Stop: undefined,
  StopFailure: undefined,
  SessionEnd: undefined,
};

const text = (value: unknown): string => (typeof value === "string" ? value : "");

export function readEvent(input: Record<string, unknown>): HookEvent | undefined {
  const fields = commonFields(input);
  const happening = happeningOf(input);
  return happening && { ...fields, project: process.env.CLAUDE_PROJECT_DIR, ...happening };
}

function happeningOf(input: Record<string, unknown>): Happening | undefined {
  switch (input.hook_event_name) {
    case "SessionStart":
      return { kind: "start" };
    case "UserPromptSubmit":
      return { kind: "prompt" };
    case "PreToolUse":
      return { kind: "before-tool", tool: toolCallOf(input) };
    case "PostToolUse":
      return { kind: "after-tool", tool: toolCallOf(input) };
    case "PostToolUseFailure":
      return { kind: "after-tool", tool: { ...toolCallOf(input), succeeded: false } };
    case "PreCompact":
      return { kind: "before-compaction" };
    case "Stop":
      return { kind: "turn-end", reply: text(input.last_assistant_message).trim() || undefined };
    case "StopFailure": {
      const kind = /^\w{1,64}$/.test(text(input.error)) ? text(input.error) : "unknown";
      const message = text(input.error_details) || text(input.last_assistant_message) || text(input.error);
      return { kind: "failure", failure: { kind, message } };
    }
    case "SessionEnd":
      return { kind: "exit" };
    default:
      return undefined;
  }
}

function toolCallOf(event: Record<string, unknown>): ToolCall {
  const { tool_name: name, tool_input, tool_response, tool_use_id, agent_id } = event;
  const input = asObject(tool_input);
  const result = isObject(tool_response) ? tool_response : { stdout: tool_response };
  const isUnfinished = input.run_in_background || result.interrupted || result.backgroundTaskId;
  return {
    id: text(tool_use_id) || undefined,
    inSubagent: !!agent_id,
    command: name === "Bash" ? text(input.command) : undefined,
    startsSubagent: name === "Task" || name === "Agent",
    succeeded: (result.exitCode ?? result.exit_code ?? 0) === 0 && !result.is_error && !isUnfinished,
    output: [text(result.stdout), text(result.stderr)],
  };
}

/** Claude Code adds what a hook prints at a start or a prompt to the model's context, so those print nothing. */
export function output({ kind }: HookEvent, remark: string): string | undefined {
  return kind === "start" || kind === "prompt" ? undefined : safeJson({ systemMessage: remark });
}
