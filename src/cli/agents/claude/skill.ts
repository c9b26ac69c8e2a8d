import { join } from "node:path";
import { type FileChange, readTextIfPresent } from "../core/install.js";

const SKILL_MARK = "<!-- Written by `cairn init claude`, which also replaces and removes it. -->";

/**
 * The change that installs the `/checkpoint` skill, or removes it if `program` is undefined. Returns "taken" if the
 * user has a skill of that name, and undefined if there is nothing to change.
 */
export function planSkill(claudeFolder: string, program: string | undefined): FileChange | "taken" | undefined {
  const path = join(claudeFolder, "skills", "checkpoint", "SKILL.md");
  const present = readTextIfPresent(path);
  if (present !== undefined && !present.includes(SKILL_MARK)) return program === undefined ? undefined : "taken";
  const content = program === undefined ? undefined : skill(program);
  return content === present ? undefined : { path, content };
}

const skill = (program: string): string => `---
name: checkpoint
description: Create, list or restore Cairn checkpoints of this conversation and its files.
argument-hint: "[create [NAME] | list | restore REF]"
disable-model-invocation: true
allowed-tools: ${JSON.stringify(`Bash(${program} checkpoint:*)`)}
---
${SKILL_MARK}

The user asked for: $ARGUMENTS

Run the one command that fits, quoting NAME and REF for the shell, and report what it prints.
If nothing was asked for, create a checkpoint.

- create: \`${program} checkpoint create --claude-session "\${CLAUDE_SESSION_ID}" [NAME]\`
- list: \`${program} checkpoint list --claude-session "\${CLAUDE_SESSION_ID}"\`
- restore: \`${program} checkpoint restore --claude-session "\${CLAUDE_SESSION_ID}" REF\`

A restore changes the files on disk and not this conversation, so read a file again before you edit it.
`;
