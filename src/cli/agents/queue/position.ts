import { randomUUID } from "node:crypto";
import { join } from "node:path";
import type { Checkpoint } from "../../../client/index.js";
import { readJsonFile, replaceFile } from "../../base/files.js";
import { Queue } from "./queue.js";

/** Where this machine's hooks stand in a session. */
export interface Position {
  /** Marks the checkpoints that this machine saved. */
  sandbox: string;
  /** The last checkpoint that it saved or resumed: the parent of the next. */
  base?: Checkpoint;
  /** Whether that one went to a side branch. */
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

/** Tells the hooks that a command on this machine moved the head, so that they do not take it for another sandbox. */
export async function followHead(url: string, head: Checkpoint): Promise<void> {
  const queue = new Queue(url);
  const position = await readPosition(queue, head.session);
  if (position && head.namespace === "")
    await writePosition(queue, head.session, { sandbox: position.sandbox, base: head });
}
