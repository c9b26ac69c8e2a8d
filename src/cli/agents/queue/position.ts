import { randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { Cairn, Checkpoint } from "../../../client/index.js";
import { undefinedOn } from "../../base/errors.js";
import { replaceFile } from "../../base/files.js";
import type { SentParts } from "./conversation-folder.js";
import { Queue } from "./queue.js";

/**
 * What this machine's hooks last did in a session. Comparing it with the head tells whether another sandbox has taken
 * over.
 */
export interface Position {
  /** A random id, written to `metadata.sandbox` of each checkpoint that this machine saves. */
  sandbox: string;
  /** The last checkpoint that this machine saved or resumed. It is the parent of the next one. */
  base?: Checkpoint;
  /** Whether `base` is on a side branch, because another sandbox has the head. */
  aside?: boolean;
}

const pathOf = (queue: Queue, session: string): string => join(queue.sessionFolder(session), "position.json");

export const newPosition = (): Position => ({ sandbox: randomUUID() });

export function readPosition(queue: Queue, session: string): Promise<Position | undefined> {
  return queue.damaged.readOrSetAside<Position>(pathOf(queue, session), "position");
}

/**
 * This machine's position in a session. One that was damaged is rebuilt from the conversation's last checkpoint, because
 * a machine without a position takes the head, which a replaced sandbox must not do.
 */
export async function findPosition(
  cairn: Cairn,
  queue: Queue,
  session: string,
  conversation: string,
): Promise<Position> {
  const stored = await readPosition(queue, session);
  if (stored || queue.damaged.namesOf("position").length === 0) return stored ?? newPosition();
  const sent = await queue.conversation(conversation).read<SentParts>("sent");
  const last = sent && (await undefinedOn(cairn.checkpoints.get(sent.checkpoint), "NOT_FOUND"));
  if (last?.session !== session || last.key !== sent?.entry) return newPosition();
  const sandbox = String(last.metadata.sandbox);
  const head = await undefinedOn(cairn.sessions.latest(session), "NOT_FOUND");
  return { sandbox, base: head?.metadata.sandbox === sandbox ? head : last };
}

export function writePosition(queue: Queue, session: string, position: Position): Promise<void> {
  return replaceFile(pathOf(queue, session), JSON.stringify(position));
}

export function removePosition(queue: Queue, session: string): Promise<void> {
  return rm(pathOf(queue, session), { force: true });
}

/**
 * Records that a command on this machine moved the head. Otherwise the hooks would conclude that another sandbox had
 * taken over, and save to a side branch.
 */
export async function followHead(url: string, head: Checkpoint): Promise<void> {
  const queue = new Queue(url);
  const position = await readPosition(queue, head.session);
  if (position && head.namespace === "")
    await writePosition(queue, head.session, { sandbox: position.sandbox, base: head });
}
