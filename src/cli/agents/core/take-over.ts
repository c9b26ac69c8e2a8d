import type { Cairn, Checkpoint } from "../../../client/index.js";
import { newPosition, writePosition } from "../queue/position.js";
import type { Queue } from "../queue/queue.js";

/**
 * Makes this machine the session's writer, by saving a child of `checkpoint` that adds no bytes. The old sandbox then
 * finds that the head has moved, and saves to a side branch. Moving the head to `checkpoint` would not do: if that is
 * already the head, the old sandbox would notice nothing.
 */
export async function takeOverSession(
  cairn: Cairn,
  queue: Queue,
  checkpoint: Checkpoint,
  agentSessionId: string,
): Promise<void> {
  const { id, session, namespace, step, messageId, traceId, stateVersion, vars, volumes, metadata } = checkpoint;
  const { sandbox } = newPosition();
  const { project, redacted } = metadata;
  const base = await cairn.checkpoints.save({
    ...{ session, namespace, step, messageId, traceId, stateVersion, vars, volumes },
    parent: id,
    name: step === null ? `resumed-${checkpoint.sequence}` : `turn-${step}-resumed`,
    metadata: { agentSessionId, trigger: "resume", project, redacted, sandbox },
  });
  await writePosition(queue, session, { sandbox, base });
}

/** Makes this machine's hooks save to a side branch from `checkpoint`, even if that is the head. */
export function startSideBranch(queue: Queue, checkpoint: Checkpoint): Promise<void> {
  return writePosition(queue, checkpoint.session, { ...newPosition(), base: checkpoint, aside: true });
}
