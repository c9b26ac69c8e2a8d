import { dirname, join } from "node:path";
import type { SlashCommand } from "../core/agent.js";

/** Claude Code offers a skill as the slash command of its name. */
export const SKILL: SlashCommand = {
  path: (settings) => join(dirname(settings), "skills", "checkpoint", "SKILL.md"),
  text: (program, mark) => skill(program, mark),
};

const skill = (program: string, mark: string): string => `---
name: checkpoint
description: Create, list or restore Cairn checkpoints of this conversation and its files.
argument-hint: "[create [NAME] | list | restore REF]"
disable-model-invocation: true
allowed-tools: ${JSON.stringify(`Bash(${program} checkpoint:*)`)}
---
<!-- ${mark} -->

The user asked for: $ARGUMENTS

Run the one command that fits, quoting NAME and REF for the shell, and report what it prints.
If nothing was asked for, create a checkpoint.

- create: \`${program} checkpoint create --conversation "\${CLAUDE_SESSION_ID}" [NAME]\`
- list: \`${program} checkpoint list --conversation "\${CLAUDE_SESSION_ID}"\`
- restore: \`${program} checkpoint restore --conversation "\${CLAUDE_SESSION_ID}" REF\`

A restore changes the files on disk and not this conversation, so read a file again before you edit it.
`;
