import type { Cairn, Checkpoint, Session } from "../../client/index.js";
import { LIMITS } from "../../protocol/limits.js";
import { ERASE, unlessMissing } from "../shared/client.js";

const PARALLEL_DELETES = 8;

/**
 * Deletes every checkpoint of a session that has one of the conversation's `parts`, pinned or not.
 *
 * If the session holds nothing else, one request deletes it. But it may have settings, sub-sessions, other namespaces
 * or other parts, which must stay. Then `dropParts` saves a head without the conversation, and the earlier checkpoints
 * are deleted one by one.
 */
export async function eraseConversation(
  cairn: Cairn,
  id: string,
  parts: readonly string[],
  dropParts: () => Promise<void>,
): Promise<void> {
  const ifFound = <Result>(request: Promise<Result>): Promise<Result | undefined> =>
    unlessMissing(request, { cairn, session: id, limited: false });
  const list = async (): Promise<Checkpoint[]> =>
    (await ifFound(cairn.checkpoints.list({ session: id, limit: LIMITS.pageItems }).toArray())) ?? [];
  const hasConversation = (checkpoint: Checkpoint): boolean =>
    checkpoint.namespace === "" && parts.some((name) => name in checkpoint.parts);
  const hasNothingElse = (checkpoint: Checkpoint): boolean =>
    checkpoint.namespace === "" && Object.keys(checkpoint.parts).every((name) => parts.includes(name));

  const session = await ifFound(cairn.sessions.get(id));
  if (!session) return;
  const before = await list();
  const holdsOnlyConversation =
    !hasSettings(session) &&
    before.every(hasNothingElse) &&
    !(await cairn.sessions.list({ parentSession: id }).first());
  if (holdsOnlyConversation) {
    await ifFound(cairn.sessions.delete(id, ERASE));
    return;
  }

  const [newest] = before.filter(hasConversation);
  if (!newest) return;
  // A token that may not delete fails here, before anything has changed.
  await ifFound(cairn.checkpoints.delete(newest.id, { ...ERASE, dryRun: true }));
  await dropParts();
  // List again, because another process may have added items before the parts were dropped. What it has added since
  // then, after the newest checkpoint without a conversation, is a new conversation.
  const after = (await list()).filter(({ namespace }) => namespace === "");
  const cleared = after.find((checkpoint) => !hasConversation(checkpoint))?.sequence ?? 0;
  const last = Math.max(cleared, newest.sequence);
  const waiting = after.filter((checkpoint) => checkpoint.sequence <= last && hasConversation(checkpoint)).values();
  const work = async (): Promise<void> => {
    for (const checkpoint of waiting) await ifFound(cairn.checkpoints.delete(checkpoint.id, ERASE));
  };
  await Promise.all(Array.from({ length: PARALLEL_DELETES }, work));
}

function hasSettings({ agent, parentSession, retention, metadata, vars }: Session): boolean {
  const settings = [agent, parentSession, retention.maxAgeSeconds, retention.maxCount];
  return settings.some((setting) => setting !== null) || Object.keys({ ...metadata, ...vars }).length > 0;
}
