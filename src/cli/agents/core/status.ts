import type { SessionStatus } from "../../../client/index.js";
import type { Happening } from "./event.js";
import type { Turn } from "./turn.js";

/** How far a conversation's run has come. */
export interface RunState {
  /** The session's status that was last queued. */
  status?: SessionStatus;
  /** Whether the agent has had a prompt, and has not yet ended that turn. */
  isInTurn?: boolean;
}

/**
 * The status of a run whose last turn no hook has ended. Only the transcript may tell of an API error: Codex has no event
 * for one, and `claude -p` exits without waiting for that event's hook.
 */
const statusOfOpenTurn = (turn: Turn | undefined): SessionStatus => (turn?.endsInError ? "failed" : "interrupted");

export function runStateAfter({ kind }: Happening, { status, isInTurn }: RunState, turn?: Turn): RunState {
  switch (kind) {
    case "start":
      return { status: "running", isInTurn };
    case "prompt":
      return { status: "running", isInTurn: true };
    case "turn-end":
      return { status: "running", isInTurn: false };
    case "failure":
      return { status: "failed", isInTurn: false };
    case "exit":
      if (isInTurn) return { status: statusOfOpenTurn(turn), isInTurn: false };
      return { status: status === "failed" || status === "interrupted" ? status : "completed", isInTurn };
    default:
      // This corrects a flush that took a turn for cut short while it was still going on.
      return { status: isInTurn ? "running" : status, isInTurn };
  }
}

/** An agent that is killed runs no hook. A flush comes last in a sandbox, so a turn that it finds open was cut short. */
export const runStateAtFlush = ({ status, isInTurn }: RunState, turn?: Turn): RunState => ({
  status: isInTurn ? statusOfOpenTurn(turn) : status,
  isInTurn,
});
