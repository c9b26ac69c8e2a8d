import { asObject, asString } from "../../../formats/text/json-values.js";
import { reportsFailedCommand } from "../../../formats/transcripts/gemini.js";
import { statIfPresent } from "../../base/disk.js";
import { safeJson } from "../../base/text.js";
import { commonFields, type Happening, type HookEvent, type ToolCall } from "../core/event.js";
import { linesOfFile } from "../core/lines.js";

const SHELL_TOOL = "run_shell_command";
const SUBAGENT_TOOL = "invoke_agent";

/** The events that `cairn init gemini` adds hooks for. The value is the hook's matcher. */
export const HOOKED_EVENTS: Record<string, string | undefined> = {
  SessionStart: undefined,
  BeforeAgent: undefined,
  BeforeTool: `${SHELL_TOOL}|${SUBAGENT_TOOL}`,
  AfterTool: undefined,
  // With the trigger `auto`, this event comes before every request to the model, whether or not a compaction follows.
  PreCompress: "manual",
  AfterAgent: undefined,
  SessionEnd: undefined,
};

export function readEvent(input: Record<string, unknown>): HookEvent | undefined {
  const fields = commonFields(input);
  const happening = happeningOf(input);
  // At the start of a resumed conversation, the path is that of an empty transcript which Gemini CLI then deletes.
  const transcript = input.source === "resume" ? "" : fields.transcript;
  return happening && { ...fields, transcript, project: fields.cwd, ...happening };
}

function happeningOf(input: Record<string, unknown>): Happening | undefined {
  switch (input.hook_event_name) {
    case "SessionStart":
      return { kind: "start" };
    case "BeforeAgent":
      return { kind: "prompt" };
    case "BeforeTool":
      return { kind: "before-tool", tool: toolCallOf(input) };
    case "AfterTool":
      return { kind: "after-tool", tool: toolCallOf(input) };
    case "PreCompress":
      return { kind: "before-compaction" };
    case "AfterAgent":
      return endsInAnswer(asString(input.transcript_path) ?? "") ? { kind: "turn-end" } : NO_ANSWER;
    case "SessionEnd":
      return { kind: "exit" };
    default:
      return undefined;
  }
}

const NO_ANSWER: Happening = {
  kind: "failure",
  failure: { kind: "no_answer", message: "The turn ended without the model's answer" },
};

/** In a terminal, Gemini CLI ends a turn with the same event if the model's API has failed. Only the transcript shows that. */
function endsInAnswer(transcript: string): boolean {
  if (!statIfPresent(transcript)) return true;
  let isAnswered = false;
  for (const { record } of linesOfFile(transcript))
    if (record.type === "user" || record.type === "gemini") isAnswered = record.type === "gemini" && !record.toolCalls;
  return isAnswered;
}

function toolCallOf({ tool_name: name, tool_input, tool_response }: Record<string, unknown>): ToolCall {
  const { command, is_background: isInBackground } = asObject(tool_input);
  const { llmContent, error } = asObject(tool_response);
  const text = asString(llmContent) ?? "";
  return {
    command: name === SHELL_TOOL ? asString(command) : undefined,
    startsSubagent: name === SUBAGENT_TOOL,
    succeeded: !error && !isInBackground && !reportsFailedCommand(text) && !/^(<\w+>\n)?Command was /.test(text),
    output: [text.replace(/^Output: /m, "")],
  };
}

export const output = (_: HookEvent, remark: string): string => safeJson({ systemMessage: remark });
