// The server gives a checkpoint every part of its parent that the save does not name. This file decides which of those
// a snapshot must remove, so that its checkpoint claims nothing that was not captured for it.
import type { Checkpoint } from "../../../client/index.js";
import { isWorkspacePart, workspacePartNames } from "../../../formats/workspace/parts.js";
import type { Entry, Queue, Snapshot } from "./queue.js";

export interface Inheritance {
  /** The parent's parts to remove, as a save request names them. */
  removed: Record<string, null>;
  /** The metadata that names the conversation which the checkpoint will hold. */
  conversation: { agent: unknown; agentSessionId: unknown };
}

/**
 * No volume is ever inherited. A conversation is inherited only by a snapshot that has no transcript yet, and only from
 * the same project: opening and closing the agent without a prompt then leaves a head that can still be resumed.
 */
export async function planInheritance(
  queue: Queue,
  entry: Entry,
  snapshot: Snapshot,
  parent: Checkpoint | undefined,
): Promise<Inheritance> {
  const own = { agent: entry.agent, agentSessionId: entry.conversation };
  if (!parent) return { removed: {}, conversation: own };
  const { inheritable = [] } = snapshot;
  const continues =
    inheritable.some((name) => Object.hasOwn(parent.parts, name)) &&
    (await isOfSameProject(queue, entry, snapshot, parent));
  const captured = snapshot.captures.flatMap(({ name }) => Object.values(workspacePartNames(name)));
  const conversationParts = continues ? [] : inheritable;
  const removed = Object.keys(parent.parts).filter(
    (name) => (isWorkspacePart(parent, name) || conversationParts.includes(name)) && !captured.includes(name),
  );
  return {
    removed: Object.fromEntries(removed.map((name) => [name, null])),
    conversation: continues ? { agent: parent.metadata.agent, agentSessionId: parent.metadata.agentSessionId } : own,
  };
}

async function isOfSameProject(queue: Queue, entry: Entry, snapshot: Snapshot, parent: Checkpoint): Promise<boolean> {
  const { agentSessionId } = parent.metadata;
  if (typeof agentSessionId !== "string")
    return parent.volumes.some(({ mountPath }) => snapshot.captures.some(({ folder }) => folder === mountPath));
  const [own, other] = await Promise.all(
    [entry.conversation, agentSessionId].map((id) => queue.conversation(id).read<{ project: string }>("state")),
  );
  return own !== undefined && own.project === other?.project;
}
