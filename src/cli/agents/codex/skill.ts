import { dirname, join } from "node:path";
import type { SlashCommand } from "../core/agent.js";
import { CHECKPOINT_DESCRIPTION, checkpointInstructions } from "../core/slash-command.js";

/** Codex takes no slash commands from a project. A skill is what it has instead: the user writes `$checkpoint`. */
export const SKILL: SlashCommand = {
  path: (hookFile) => join(dirname(hookFile), "skills", "checkpoint", "SKILL.md"),
  text: (program, mark) => `---
name: checkpoint
description: ${CHECKPOINT_DESCRIPTION}
---
<!-- ${mark} -->

What the user asked for follows $checkpoint in their message.

${checkpointInstructions(program, '--conversation "$CODEX_SESSION_ID"')}
The commands need the network and write to the home folder, so ask to run them outside a sandbox that forbids that.
`,
};
