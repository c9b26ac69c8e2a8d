// Works out a thread's status from what LangGraph hands the saver. Only the root graph counts: LangGraph repeats a
// subgraph's interrupt or error as one of the task that called it.
import type { Checkpoint, CheckpointMetadata } from "@langchain/langgraph-checkpoint";
import type { AttachmentContent, SessionStatus } from "../../client/index.js";
import type { Write } from "./records.js";

/** The task under which LangGraph writes a `Command` that is given as a run's input. */
export const NULL_TASK = "00000000-0000-0000-0000-000000000000";

/**
 * The thread's status when this checkpoint is its latest, or undefined to leave it as it is. `waitsBefore` has the
 * nodes that the graph stops before, which a checkpoint does not show.
 */
export function statusOfCheckpoint(
  checkpoint: Checkpoint,
  metadata: CheckpointMetadata | undefined,
  waitsBefore: readonly string[],
): SessionStatus | undefined {
  const next = nextNodes(checkpoint);
  if (next.length === 0) return "completed";
  if (next.some((node) => waitsBefore.includes(node))) return "waiting";
  // A person who edits the state of a waiting thread has not yet answered it.
  return metadata?.source === "update" ? undefined : "running";
}

/** The nodes that will run from a checkpoint. */
export function nextNodes({ channel_values }: Pick<Checkpoint, "channel_values">): string[] {
  return Object.entries(channel_values ?? {}).flatMap(([channel, value]) => triggeredBy(channel, value));
}

/** The status that one task's writes give the thread, if any. */
export function statusOfWrites(writes: readonly Pick<Write, "task" | "channel">[]): AttachmentContent["status"] {
  const has = (name: string): boolean => writes.some(({ channel }) => channel === name);
  if (has("__interrupt__")) return "waiting";
  // An error with a source goes to that node's error handler, and the run goes on.
  if (has("__error__")) return has("__error_source_node__") ? undefined : "failed";
  // A task that ends repeats the answers that it used, while another task may still be waiting.
  const isAnswer =
    has("__resume__") && writes.every(({ task, channel }) => task === NULL_TASK || channel === "__resume__");
  return isAnswer ? "running" : undefined;
}

/** The nodes that will run because one of LangGraph's own channels has this value. */
function triggeredBy(channel: string, value: unknown): string[] {
  // The empty channel of a deferred node is listed, without a value.
  if (value === undefined) return [];
  if (channel === "__start__") return [channel];
  if (channel === "__pregel_tasks")
    return [value].flat(2).flatMap((send) => (send as { node?: string } | null)?.node ?? []);
  const [, kind, from = "", node = ""] = /^(branch|join):([^:]*):(.*)$/s.exec(channel) ?? [];
  if (kind === "branch") return node === "__end__" ? [] : [node];
  if (kind !== "join") return [];
  // `join:a+b:c` lists those of a and b that have ended, in any order. For a deferred node, the list is paired with a flag.
  const ended = [value].flat(2).filter((item) => typeof item === "string");
  return ended.join("+").length === from.length ? [node] : [];
}
