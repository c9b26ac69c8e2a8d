import type { SessionStatus } from "../../../client/index.js";

/** Why a checkpoint was saved: its `metadata.trigger`. */
export type Trigger =
  | "turn"
  | "before-compaction"
  | "before-destructive"
  | "before-subagent"
  | "tests-passed"
  | "failure"
  | "exit"
  | "flush"
  | "manual";

/**
 * What an agent told a hook, in the form that is the same for every agent. With a `trigger`, a snapshot is taken. With
 * a `status`, the session's status is set.
 */
export interface HookEvent {
  /** The agent's own name for the event. */
  name: string;
  /** Whether the agent has just started or resumed the conversation. */
  isStart?: boolean;
  /** The agent's own id for the conversation. */
  conversation: string;
  /** The path of the transcript, or empty if the agent gave none. */
  transcript: string;
  cwd: string;
  /** The folder that the agent was started in, if the agent tells its hooks. */
  project?: string;
  trigger?: Trigger;
  status?: SessionStatus;
  /** The turn's last message, which may not be in the transcript yet. */
  reply?: string;
  failure?: { kind: string; message: string };
}

/** Asks for a snapshot. Without a name, the checkpoint is named after its turn and trigger. */
export interface SnapshotRequest extends Pick<HookEvent, "reply" | "failure"> {
  trigger: Trigger;
  name?: string;
  /** Saves even if nothing has changed. */
  force?: boolean;
  /** Sends the snapshot without deltas. */
  whole?: boolean;
  /** Saves only if the transcript or its companion files have changed, whatever the workspaces hold. */
  onlyIfTalked?: boolean;
  /** Captures no workspace, whatever the conversation's options say. */
  withoutFiles?: boolean;
}
