import { randomBytes } from "node:crypto";
import { appendFileSync } from "node:fs";
import { asObject, asString, tryParseJson } from "../../../formats/text/json-values.js";
import { codexFolder } from "../../base/agent-folders.js";
import type { AgentResume } from "../core/agent.js";
import { linesOfFile } from "../core/lines.js";
import { findRollout, rolloutName, rolloutPath } from "./rollouts.js";
import { placeSubagents } from "./subagents.js";

export const RESUME: AgentResume = {
  // Codex's databases and forks refer to offsets in a rollout, so one that it has is never replaced.
  idFor: (savedId) => (findRollout(savedId) ? newId() : savedId),
  transcriptPath: ({ id }) => rolloutPath(rolloutName(new Date(), id)),

  rewriter({ id }) {
    let savedId: string | undefined;
    return (line) => {
      // Each rollout's header names the conversation. A subagent's has an `id` of its own too.
      savedId ??= asString(asObject(asObject(tryParseJson(line)).payload).session_id) ?? id;
      return line.replaceAll(`"${savedId}"`, `"${id}"`);
    };
  },
  async register({ id }, transcript) {
    closeAnsweredTurn(transcript);
    placeSubagents(id);
  },

  variables: (): Record<string, string> => (process.env.CODEX_HOME ? { CODEX_HOME: codexFolder() } : {}),
  // Without --cd, Codex offers to go on in the folder that the conversation was saved in.
  command: ({ id }) => ["codex", "resume", id, "--cd", "."],
};

/** Codex records a turn's end only after the hook that saves it. Without that record it would call the turn interrupted. */
function closeAnsweredTurn(transcript: string): void {
  let [openTurn, lastOrdinal]: unknown[] = [];
  let isAnswered = false;
  for (const { record } of linesOfFile(transcript)) {
    const { type, role, turn_id: turn } = asObject(record.payload);
    if (type === "task_started") [openTurn, isAnswered] = [turn, false];
    else if (type === "task_complete" || type === "turn_aborted") openTurn = undefined;
    else if (record.type === "response_item") isAnswered = role === "assistant";
    lastOrdinal = record.ordinal;
  }
  // A last line with no ordinal is broken, or comes from a version that did not number them.
  if (openTurn === undefined || !isAnswered || typeof lastOrdinal !== "number") return;
  const payload = { type: "task_complete", turn_id: openTurn, last_agent_message: null };
  const end = { timestamp: new Date().toISOString(), ordinal: lastOrdinal + 1, type: "event_msg", payload };
  appendFileSync(transcript, `${JSON.stringify(end)}\n`);
}

/** A UUID of version 7, as Codex makes them: the time, and then random digits. */
function newId(): string {
  const digits = Date.now().toString(16).padStart(12, "0") + randomBytes(9).toString("hex");
  return digits.replace(/(.{8})(.{4})(.{3})(.{3})/, "$1-$2-7$3-8$4-");
}
