import type { Checkpoint } from "../../client/index.js";
import type { Run, StoppedTask } from "../../formats/langgraph/tasks.js";
import { isHead, type TimelineData } from "./timeline.js";

/** What happened between a checkpoint and its parent, as far as the page can read it from their contents. */
export interface Step {
  /** For LangGraph: the nodes that ran, or why else the checkpoint was made. */
  title?: string;
  /** For LangGraph: what the step added, removed and changed, such as `+2 messages` and `plan`. */
  changes?: string[];
  /** How many of the conversation's new entries are failures. */
  failed?: number;
  /** For LangGraph: what runs from this checkpoint, and what stopped when it did. */
  run?: Run;
  /** Why the step could not be read, if it could not. */
  unread?: string;
}

/**
 * Whether a thread waits for an answer at this checkpoint. A subgraph's last checkpoint stays its head after the thread
 * has been taken elsewhere, so the root graph must still stand where it called the subgraph.
 */
export function isWaitingAt(data: TimelineData, checkpoint: Checkpoint, step: Step | undefined): boolean {
  const { stopped = [], rootKey } = step?.run ?? {};
  if (!stopped.some(isUnanswered) || !isHead(data, checkpoint)) return false;
  return rootKey === undefined || data.checkpoints.some(({ id, key }) => id === data.session.head && key === rootKey);
}

export function isUnanswered({ questions, isAnswered }: StoppedTask): boolean {
  return questions.length > 0 && !isAnswered;
}
