import { join } from "node:path";
import { asString } from "../../../formats/text/json-values.js";
import { isGeminiHeader } from "../../../formats/transcripts/gemini.js";
import { geminiFolder } from "../../base/agent-folders.js";
import type { Agent } from "../core/agent.js";
import { hooksInSettings } from "../core/hook-settings.js";
import { COMMAND } from "./command.js";
import { COMPANIONS } from "./companions.js";
import { HOOKED_EVENTS, output, readEvent } from "./events.js";
import { readMessages } from "./messages.js";
import { RESUME } from "./resume.js";

const TIMEOUT_MS = 60_000;

export const GEMINI_CLI: Agent = {
  id: "gemini",
  name: "gemini-cli",
  title: "Gemini CLI",
  hooks: {
    files: (project) => ({
      project: join(project, ".gemini", "settings.json"),
      user: join(geminiFolder(), "settings.json"),
    }),
    ...hooksInSettings("gemini", HOOKED_EVENTS, () => ({ timeout: TIMEOUT_MS }), {
      allowsComments: true,
      // Gemini CLI keeps a variable with such a name from a server, unless its settings ask for it.
      mcpFields: { env: { CAIRN_TOKEN: "$CAIRN_TOKEN" } },
    }),
    slashCommand: COMMAND,
    afterInstall: "Gemini CLI runs hooks only in a folder that you have trusted.",
    readEvent,
    output,
  },
  transcript: {
    readMessages,
    needsAllLines: true,
    recognises: isGeminiHeader,
    conversationId: ([header]) => asString(header?.record.sessionId),
    companions: COMPANIONS,
  },
  resume: RESUME,
};
