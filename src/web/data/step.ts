import type { StoppedTask } from "../../formats/langgraph/tasks.js";

/** What happened between a checkpoint and its parent, as far as the page can read it from their contents. */
export interface Step {
  /** For LangGraph: the nodes that ran, or why else the checkpoint was made. */
  title?: string;
  /** For LangGraph: what the step added, removed and changed, such as `+2 messages` and `plan`. */
  changes?: string[];
  /** How many of the conversation's new entries are failures. */
  failed?: number;
  /** For LangGraph: what runs from this checkpoint, and what stopped when it did. */
  run?: { next: string[]; stopped: StoppedTask[] };
  /** Why the step could not be read, if it could not. */
  unread?: string;
}

/** Whether a thread waits for an answer at this step. */
export function isWaiting(step: Step | undefined, isHead: boolean): boolean {
  return isHead && Boolean(step?.run?.stopped.some(({ questions, isAnswered }) => questions.length > 0 && !isAnswered));
}
