import { dirname, join } from "node:path";
import type { SlashCommand } from "../core/agent.js";
import { CHECKPOINT_DESCRIPTION, checkpointInstructions } from "../core/slash-command.js";

/** Claude Code offers a skill as the slash command of its name. */
export const SKILL: SlashCommand = {
  path: (settings) => join(dirname(settings), "skills", "checkpoint", "SKILL.md"),
  text: (program, mark) => skill(program, mark),
};

const skill = (program: string, mark: string): string => `---
name: checkpoint
description: ${CHECKPOINT_DESCRIPTION}
argument-hint: "[create [NAME] | list | restore REF]"
disable-model-invocation: true
allowed-tools: ${JSON.stringify(`Bash(${program} checkpoint:*)`)}
---
<!-- ${mark} -->

The user asked for: $ARGUMENTS

${checkpointInstructions(program, `--conversation "\${CLAUDE_SESSION_ID}"`)}`;
