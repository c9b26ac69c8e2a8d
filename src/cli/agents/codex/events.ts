import { asObject, asString } from "../../../formats/text/json-values.js";
import { statIfPresent } from "../../base/disk.js";
import { safeJson } from "../../base/text.js";
import { commonFields, type Happening, type HookEvent, type ToolCall } from "../core/event.js";
import { linesOfFile } from "../core/lines.js";
import { isTestRun } from "../core/shell-commands.js";

/** The events that `cairn init codex` adds hooks for. The value is the hook's matcher. */
export const HOOKED_EVENTS: Record<string, string | undefined> = {
  // Codex also reports a start after each compaction, which may be in the middle of a turn.
  SessionStart: "startup|resume|clear|fork",
  UserPromptSubmit: undefined,
  PreToolUse: "Bash|spawn_agent",
  PostToolUse: undefined,
  PreCompact: undefined,
  Stop: undefined,
  SessionEnd: undefined,
};

/** Codex allows the hook at its exit 3 seconds, and warns at every start if the settings ask for more. */
export const timeoutSecondsOf = (event: string): number => (event === "SessionEnd" ? 3 : 60);

export function readEvent(input: Record<string, unknown>): HookEvent | undefined {
  const fields = commonFields(input);
  const happening = happeningOf(input);
  if (input.agent_id === undefined) return happening && { ...fields, project: fields.cwd, ...happening };
  // A subagent's event has the conversation's id, but the subagent's own transcript. Only its tool calls count.
  return happening?.tool && { ...fields, transcript: "", ...happening };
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
      return { kind: "after-tool", tool: finishedCallOf(input) };
    case "PreCompact":
      return { kind: "before-compaction" };
    case "Stop":
      return { kind: "turn-end", reply: asString(input.last_assistant_message)?.trim() || undefined };
    case "SessionEnd":
      return { kind: "exit" };
    default:
      return undefined;
  }
}

const toolCallOf = ({ tool_name: name, tool_input, tool_use_id, agent_id }: Record<string, unknown>): ToolCall => ({
  id: asString(tool_use_id),
  inSubagent: agent_id !== undefined,
  command: name === "Bash" ? asString(asObject(tool_input).command) : undefined,
  startsSubagent: name === "spawn_agent",
});

function finishedCallOf(input: Record<string, unknown>): ToolCall {
  const call = toolCallOf(input);
  // The hook is not told a command's exit code. The transcript has it, and is read only if that can matter.
  const succeeded = isTestRun(call.command ?? "") && exitCodeOf(asString(input.transcript_path) ?? "", call.id) === 0;
  return { ...call, succeeded, output: [asString(input.tool_response) ?? ""] };
}

function exitCodeOf(transcript: string, callId: string | undefined): unknown {
  if (!statIfPresent(transcript)) return undefined;
  for (const { record } of linesOfFile(transcript)) {
    const item = asObject(asObject(record.payload).item);
    if (item.type === "CommandExecution" && item.id === callId) return item.exit_code;
  }
  return undefined;
}

export const output = (_: HookEvent, remark: string): string => safeJson({ systemMessage: remark });
