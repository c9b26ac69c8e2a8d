// Hooks name checkpoints after their turn. A session can hold several conversations, and a conversation can have a turn
// twice, after a resume. This file keeps such a name to one checkpoint of the session.
import type { Cairn, Checkpoint } from "../../../client/index.js";
import { undefinedOn } from "../../base/errors.js";
import { nameInConversation } from "../../base/refs.js";

const MOST_RENAMED = 100;

/**
 * The name to save a checkpoint under. The first conversation to finish a turn in the session has the plain names, and
 * any other has its own mark after them.
 */
export async function nameInSession(
  cairn: Cairn,
  session: string,
  name: string,
  conversation: string,
): Promise<string> {
  const turns = cairn.checkpoints.list({ session, namespace: "", metadata: { trigger: "turn" }, order: "asc" });
  const owner = (await undefinedOn(turns.first(), "NOT_FOUND"))?.metadata.agentSessionId ?? conversation;
  return owner === conversation ? name : nameInConversation(name, conversation);
}

/**
 * If hooks have used the name of `saved` before, the earlier checkpoints get their number added, as in `turn-3~17`. A
 * checkpoint on a side branch takes no name from another, and is renamed itself. Returns `saved` as it now is.
 */
export async function settleName(cairn: Cairn, saved: Checkpoint, onSideBranch: boolean): Promise<Checkpoint> {
  const { session, name } = saved;
  if (name === null || /~\d+$/.test(name)) return saved;
  const rename = ({ id, sequence }: Checkpoint): Promise<Checkpoint | undefined> =>
    undefinedOn(cairn.checkpoints.update(id, { name: `${name}~${sequence}` }), "NOT_FOUND");
  const namesakes = await cairn.checkpoints.list({ session, name, limit: MOST_RENAMED }).toArray(MOST_RENAMED);
  const others = namesakes.filter(({ id, metadata }) => id !== saved.id && isNamedByHook(metadata));
  if (others.length === 0) return saved;
  if (onSideBranch) return (await rename(saved)) ?? saved;
  await Promise.all(others.map(rename));
  return saved;
}

/** A name that the user chose is never changed. */
export const isNamedByHook = (metadata: Record<string, unknown> | null | undefined): boolean =>
  metadata?.agentSessionId !== undefined && metadata.trigger !== undefined && metadata.trigger !== "manual";
