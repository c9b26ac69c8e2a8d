import { randomBytes } from "node:crypto";
import { asObject, asString, tryParseJson } from "../../../formats/text/json-values.js";
import { codexFolder } from "../../base/agent-folders.js";
import type { AgentResume } from "../core/agent.js";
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
  register: async ({ id }) => placeSubagents(id),

  variables: (): Record<string, string> => (process.env.CODEX_HOME ? { CODEX_HOME: codexFolder() } : {}),
  // Without --cd, Codex offers to go on in the folder that the conversation was saved in.
  command: ({ id }) => ["codex", "resume", id, "--cd", "."],
};

/** A UUID of version 7, as Codex makes them: the time, and then random digits. */
function newId(): string {
  const digits = Date.now().toString(16).padStart(12, "0") + randomBytes(9).toString("hex");
  return digits.replace(/(.{8})(.{4})(.{3})(.{3})/, "$1-$2-7$3-8$4-");
}
