import { join } from "node:path";
import { asObject, asString } from "../../../formats/text/json-values.js";
import { isOpencodeHeader } from "../../../formats/transcripts/opencode.js";
import { opencodeConfigFolder } from "../../base/agent-folders.js";
import type { Agent } from "../core/agent.js";
import { readEvent } from "./events.js";
import { lastingId } from "./import-document.js";
import { COMMAND, folderOf, installedCommands, planPlugin, pluginIn } from "./install.js";
import { readMessages } from "./messages.js";
import { companionFolder, SUBAGENTS, TOOL_RESULTS } from "./plugin/paths.js";
import { RESUME } from "./resume.js";

export const OPENCODE: Agent = {
  id: "opencode",
  name: "opencode",
  title: "opencode",
  hooks: {
    files: (project) => ({ project: pluginIn(join(project, ".opencode")), user: pluginIn(opencodeConfigFolder()) }),
    folderOf,
    installedCommands,
    plan: planPlugin,
    slashCommand: COMMAND,
    readEvent,
    // The plugin shows what the hook writes to standard error.
    output: () => undefined,
  },
  transcript: {
    readMessages,
    lastingId,
    recognises: isOpencodeHeader,
    conversationId: ([header]) => asString(asObject(header?.record.session).id),
    companions: { folder: (_, id) => companionFolder(id), subfolders: () => [SUBAGENTS, TOOL_RESULTS] },
  },
  resume: RESUME,
};
