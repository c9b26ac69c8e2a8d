import type { SessionStatus } from "../../../client/index.js";
import { CliError } from "../../frame/errors.js";
import { isRecord } from "../../frame/files.js";
import { isConversationId } from "./paths.js";

/** Why a checkpoint was saved: its `metadata.trigger`. */
export type Trigger =
  | "turn"
  | "before-compaction"
  | "before-destructive"
  | "before-subagent"
  | "tests-passed"
  | "failure"
  | "exit"
  | "manual";

/** What a hook's input asks for. */
export interface HookEvent {
  name: string;
  conversation: string;
  transcript: string;
  cwd: string;
  trigger?: Trigger;
  status?: SessionStatus;
  /** The turn's last message, which may not be in the transcript yet. */
  reply?: string;
  failure?: { kind: string; message: string };
}

/** The events that `cairn init claude` installs, with the tools that each is for. */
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

const anyOf = (...patterns: string[]): RegExp => new RegExp(patterns.join("|"), "m");
/** The start of a word that could be a program's name or path. A false alarm only costs a checkpoint. */
const PROGRAM = String.raw`(?<![\w.=-])`;
const ARGUMENTS = String.raw`[^\n;&|]{0,500}?`;
const END = String.raw`(?![\w./-])`;

const DESTRUCTIVE = anyOf(
  String.raw`${PROGRAM}(rm|rmdir|unlink|shred|truncate|mv|rimraf|dd|mkfs[.\w]*)${END}`,
  String.raw`${PROGRAM}git\s${ARGUMENTS}\b(reset|clean|checkout|restore|rebase|stash|filter-branch|filter-repo)${END}`,
  String.raw`${PROGRAM}git\s${ARGUMENTS}\s(--force|--force-with-lease|--discard-changes|--amend|--abort|-f|-D)${END}`,
  String.raw`${PROGRAM}(find|rsync)\s${ARGUMENTS}\s--?delete\b`,
  String.raw`${PROGRAM}(sed|perl)\s(${ARGUMENTS}\s)?(-[a-zA-Z]*i|--in-place)`,
  String.raw`${PROGRAM}(chmod|chown)\s${ARGUMENTS}-R`,
  String.raw`\b(DROP|TRUNCATE|drop|truncate)\s+(TABLE|DATABASE|SCHEMA|table|database|schema)\b`,
);

/** Here the runner must be what is run: `cat jest.config.js` and `npm i vitest` are no test runs. */
const RUN = String.raw`(^|[;&|(])[ \t]*(\w+=\S*\s+|(time|npx|bunx|timeout\s+\S+|python[\d.]*\s+-m|(uv|poetry|pipenv)\s+run|(bundle|pnpm|npm)\s+exec|pnpm|yarn)\s+){0,8}(\S{0,200}/)?`;
const TEST_RUN = new RegExp(
  `${RUN}(${[
    String.raw`(npm|pnpm|yarn|bun|deno)\s+(run\s+|task\s+)?(t|test(:\S+)?)`,
    "vitest|jest|mocha|ava|pytest|unittest|tox|nox|rspec|phpunit|ctest",
    String.raw`(go|cargo|dotnet|swift|mix|flutter|dart|bazel|playwright|rake|rails|sbt|stack|cabal)\s+(test|nextest)`,
    String.raw`(make|just|task|mise|mvnw?|gradlew?)\s(${ARGUMENTS}\s)?(test|tests|check|verify)(:\S+)?`,
    String.raw`node\s+--test`,
  ].join("|")})${END}`,
  "m",
);
/** A pipe into `tail` hides the runner's exit status, so its output is read too. */
const TEST_FAILURE =
  /\b[1-9]\d* (failed|failing|failures?)\b|^[^\w\n\r]*FAIL(ED)?\b|^# fail [1-9]|BUILD FAIL|npm (ERR!|error)/m;

export const isDestructive = (command: string): boolean => DESTRUCTIVE.test(command);

export function isPassingTestRun(input: Record<string, unknown>, response: unknown): boolean {
  if (!TEST_RUN.test(text(input.command)) || input.run_in_background) return false;
  const result = isRecord(response) ? response : { stdout: response };
  const status = result.exitCode ?? result.exit_code ?? 0;
  if (status !== 0 || result.interrupted || result.backgroundTaskId || result.is_error) return false;
  const output = `${text(result.stdout).slice(-100_000)}\n${text(result.stderr).slice(-100_000)}`;
  return !TEST_FAILURE.test(output.replace(/\p{Cc}\[[\d;]*m/gu, ""));
}

const text = (value: unknown): string => (typeof value === "string" ? value : "");

/** Reads a hook's standard input. Undefined if there is nothing to do. */
export function parseEvent(json: string): HookEvent | undefined {
  let input: unknown;
  try {
    input = JSON.parse(json.trim());
  } catch {
    // Reported below, like any other input that is not a hook's.
  }
  if (!isRecord(input) || !isConversationId(input.session_id) || !text(input.hook_event_name)) {
    throw new CliError("USAGE", "The input is not a Claude Code hook's: it needs session_id and hook_event_name");
  }
  const wish = wishOf(input);
  const { hook_event_name: name, session_id: conversation, transcript_path: transcript, cwd } = input;
  return wish && { name: text(name), conversation, transcript: text(transcript), cwd: text(cwd) || ".", ...wish };
}

function wishOf(input: Record<string, unknown>): Partial<HookEvent> | undefined {
  const tool = isRecord(input.tool_input) ? input.tool_input : {};
  switch (input.hook_event_name) {
    case "SessionStart":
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
