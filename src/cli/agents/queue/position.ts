import { randomUUID } from "node:crypto";
import { join } from "node:path";
import type { Checkpoint } from "../../../client/index.js";
import { readJsonFile, replaceFile } from "../../base/files.js";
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

export async function readPosition(queue: Queue, session: string): Promise<Position | undefined> {
  return (await readJsonFile(pathOf(queue, session))) as Position | undefined;
}

export function writePosition(queue: Queue, session: string, position: Position): Promise<void> {
  return replaceFile(pathOf(queue, session), JSON.stringify(position));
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
