import { realPath } from "../../base/disk.js";
import { gitFoldersOf } from "../../workspace/git/layout.js";
import { type Conversation, type HookOptions, repositoryAround } from "./conversation.js";
import type { HookEvent } from "./event.js";

/**
 * The real path of the folder that a hook's conversation works in. That is the one that the agent was started in,
 * unless it has since gone into another worktree of that repository.
 */
export function projectOf(event: HookEvent, known: Conversation | undefined, { workspace }: HookOptions): string {
  // A subagent may have a worktree to itself, which the conversation does not move to.
  if (known && event.tool?.inSubagent) return known.project;
  // The event's `cwd` changes when the agent runs `cd`, so it is used only when the project is not known otherwise.
  const started = realPath(event.project || (known?.transcript === event.transcript ? known.project : event.cwd));
  // Folders that the user named are relative to where the hooks were installed.
  if (workspace !== undefined) return started;
  const [first, present] = [started, realPath(event.cwd)].map(repositoryAround);
  const isOtherWorktree =
    first && present && first !== present && gitFoldersOf(first).common === gitFoldersOf(present).common;
  return isOtherWorktree ? present : started;
}
