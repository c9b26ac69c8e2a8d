import { join } from "node:path";
import { isObject } from "../../../formats/text/json-values.js";
import { isBareHeader } from "../../../formats/transcripts/codex.js";
import { codexFolder } from "../../base/agent-folders.js";
import type { Agent } from "../core/agent.js";
import { hooksInSettings } from "../core/hook-settings.js";
import { HOOKED_EVENTS, output, readEvent, timeoutSecondsOf } from "./events.js";
import { planMcp } from "./mcp.js";
import { readMessages } from "./messages.js";
import { RESUME } from "./resume.js";
import { conversationId, readRollout } from "./rollouts.js";
import { SKILL } from "./skill.js";
import { SUBAGENTS } from "./subagents.js";

const SETTINGS = hooksInSettings("codex", HOOKED_EVENTS, (event) => ({ timeout: timeoutSecondsOf(event) }));

export const CODEX: Agent = {
  id: "codex",
  name: "codex",
  title: "Codex",
  hooks: {
    files: (project) => ({ project: join(project, ".codex", "hooks.json"), user: join(codexFolder(), "hooks.json") }),
    installedCommands: SETTINGS.installedCommands,
    plan: async (path, command, mcp) => [...(await SETTINGS.plan(path, command)), planMcp(path, mcp)],
    slashCommand: SKILL,
    afterInstall:
      "Codex runs hooks only once you have trusted the folder and, with /hooks, the hooks. Where nobody can, give " +
      "`codex exec` the flag --dangerously-bypass-hook-trust.",
    readEvent,
    output,
  },
  transcript: {
    readMessages,
    recognises: (record) => (record.type === "session_meta" && isObject(record.payload)) || isBareHeader(record),
    conversationId,
    read: readRollout,
    companions: SUBAGENTS,
  },
  resume: RESUME,
};
