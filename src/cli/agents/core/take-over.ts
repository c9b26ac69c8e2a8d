import type { Cairn, Checkpoint } from "../../../client/index.js";
import { nameInSession, settleName } from "../queue/names.js";
import { newPosition, type Position, readPosition, removePosition, writePosition } from "../queue/position.js";
import type { Queue } from "../queue/queue.js";
import type { Conversation } from "./conversation.js";
import { withConversationLock } from "./record.js";

/**
 * Makes this machine the session's writer, by saving a child of `checkpoint` that adds no bytes. The old sandbox then
 * finds that the head has moved, and saves to a side branch. Moving the head to `checkpoint` would not do: if that is
 * already the head, the old sandbox would notice nothing.
 */
export async function takeOverSession(
  cairn: Cairn,
  queue: Queue,
  checkpoint: Checkpoint,
  conversation: { agent: string; agentSessionId: string },
): Promise<Checkpoint> {
  const { id, session, namespace, step, messageId, traceId, stateVersion, vars, volumes, metadata } = checkpoint;
  const { sandbox } = newPosition();
  const { project, redacted } = metadata;
  const name = step === null ? `resumed-${checkpoint.sequence}` : `turn-${step}-resumed`;
  const request = {
    ...{ session, namespace, step, messageId, traceId, stateVersion, vars, volumes },
    parent: id,
    name: await nameInSession(cairn, session, name, conversation.agentSessionId),
    metadata: { ...conversation, trigger: "resume", project, redacted, sandbox },
  };
  const { checkpoint: base } = await cairn.content.save(request, new Map());
  await writePosition(queue, session, { sandbox, base });
  return settleName(cairn, base, false);
}

/** Makes this machine's hooks save to a side branch from `checkpoint`, even if that is the head. */
export function startSideBranch(queue: Queue, checkpoint: Checkpoint): Promise<void> {
  return writePosition(queue, checkpoint.session, { ...newPosition(), base: checkpoint, aside: true });
}

/** What a restore or a resume changes of the records that this machine's hooks keep. */
export interface HookState {
  position?: Position;
  conversation?: { id: string; state?: Conversation };
}

export async function readHookState(queue: Queue, session: string, id: string | undefined): Promise<HookState> {
  const position = await readPosition(queue, session);
  if (id === undefined) return { position };
  const state = await queue.conversation(id).read<Conversation>("state");
  // The last snapshot is left out, because the copies that it refers to may be gone by the time of an `undo`.
  return { position, conversation: { id, state: state && { ...state, last: undefined } } };
}

/**
 * For `undo`: gives the session back to whoever had it. If the head did not move back, the position is put back only from
 * a side branch, since otherwise it follows work that stays.
 */
export async function putBackHookState(
  queue: Queue,
  session: string,
  { position, conversation }: HookState,
  headMovedBack: boolean,
): Promise<void> {
  if (headMovedBack || position?.aside || (await readPosition(queue, session))?.aside)
    await (position ? writePosition(queue, session, position) : removePosition(queue, session));
  if (!conversation) return;
  const folder = queue.conversation(conversation.id);
  await withConversationLock(folder, async () => {
    await folder.write("sent", undefined);
    await folder.write("state", conversation.state);
  });
}
