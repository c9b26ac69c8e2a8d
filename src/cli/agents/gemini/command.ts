import { dirname, join } from "node:path";
import type { SlashCommand } from "../core/agent.js";
import { CHECKPOINT_DESCRIPTION, checkpointInstructions } from "../core/slash-command.js";

/** Gemini CLI does not tell a command the conversation's id, so it acts on the one that was last active in the folder. */
export const COMMAND: SlashCommand = {
  path: (settings) => join(dirname(settings), "commands", "checkpoint.toml"),
  text: (program, mark) => `# ${mark}
description = "${CHECKPOINT_DESCRIPTION}"
prompt = """
The user asked for: {{args}}

${checkpointInstructions(program).replace(/["\\]/g, "\\$&")}"""
`,
};
