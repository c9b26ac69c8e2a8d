import { asString } from "../../../formats/text/json-values.js";
import { CliError } from "../../base/errors.js";
import { isDestructive, isTestRun, reportsTestFailure } from "./shell-commands.js";

/** What an agent told a hook, in the form that is the same for every agent. */
export type HookEvent = EventSource & Happening;

export interface EventSource {
  /** The agent's own id for the conversation. It passes `isConversationId`. */
  conversation: string;
  /** The path of the transcript, or empty if the agent gave none. */
  transcript: string;
  cwd: string;
  /** The folder that the agent was started in, if the agent tells its hooks. */
  project?: string;
}

export interface Happening {
  /** `start` is also a resume. `failure` is a turn that ends in an error, and `exit` the end of the agent's process. */
  kind: "start" | "prompt" | "before-tool" | "after-tool" | "before-compaction" | "turn-end" | "failure" | "exit";
  tool?: ToolCall;
  /** At the end of a turn, its last message. The hook waits for that to reach the transcript. */
  reply?: string;
  failure?: { kind: string; message: string };
}

export interface ToolCall {
  /** The id that the call and its result have in the transcript. */
  id?: string;
  /** Set if a subagent made the call, which is then not in the conversation's own transcript. */
  inSubagent?: boolean;
  /** Present if the tool runs a shell command. */
  command?: string;
  startsSubagent?: boolean;
  /** After the call: whether it ran to its end without an error. */
  succeeded?: boolean;
  /** After a shell command: what it printed, on each of its streams. */
  output?: string[];
}

/** Why a checkpoint was saved: its `metadata.trigger`. */
export type Trigger =
  | "turn"
  | "tool"
  | "before-compaction"
  | "before-destructive"
  | "before-subagent"
  | "tests-passed"
  | "failure"
  | "exit"
  | "flush"
  | "manual";

/** Asks for a snapshot. Without a name, the checkpoint is named after its turn and trigger. */
export interface SnapshotRequest extends Pick<Happening, "reply" | "failure"> {
  trigger: Trigger;
  name?: string;
  notes?: string;
  /** The call that has just finished. Its result is added to the checkpoint once it reaches the transcript. */
  finishedCall?: ToolCall;
  /** Saves even if nothing has changed. */
  force?: boolean;
  /** Sends the snapshot without deltas. */
  whole?: boolean;
  /** Saves only if the transcript or its companion files have changed, whatever the workspaces hold. */
  onlyIfTalked?: boolean;
  /** Captures no workspace, whatever the conversation's options say. */
  withoutFiles?: boolean;
}

/** A conversation's id is used in file names and in a shell command, so only plain characters are accepted. */
export const isConversationId = (id: unknown): id is string => typeof id === "string" && /^\w[\w.-]{0,199}$/.test(id);

/** Reads the fields that most agents give every hook, under the same names. */
export function commonFields(input: Record<string, unknown>): EventSource {
  if (!isConversationId(input.session_id) || !asString(input.hook_event_name))
    throw new CliError("USAGE", "The input is not a hook's: it needs session_id and hook_event_name");
  return {
    conversation: input.session_id,
    transcript: asString(input.transcript_path) ?? "",
    cwd: asString(input.cwd) || ".",
  };
}

/** Why the event calls for a checkpoint, if it does. */
export function triggerOf({ kind, tool = {} }: Happening): Trigger | undefined {
  switch (kind) {
    case "start":
    case "prompt":
      return undefined;
    case "before-tool":
      if (tool.startsSubagent) return "before-subagent";
      return isDestructive(tool.command ?? "") ? "before-destructive" : undefined;
    case "after-tool":
      return isPassingTestRun(tool) ? "tests-passed" : "tool";
    case "turn-end":
      return "turn";
    default:
      return kind;
  }
}

function isPassingTestRun({ command = "", succeeded, output = [] }: ToolCall): boolean {
  return !!succeeded && isTestRun(command) && !output.some((text) => reportsTestFailure(text.slice(-100_000)));
}
