import type { Cairn, Checkpoint } from "../../client/index.js";
import { MIB } from "../../protocol/limits.js";
import { PARTS } from "../agents/core/parts.js";
import { CliError } from "../base/errors.js";
import { isRecord } from "../base/files.js";
import { describeCheckpoint } from "../base/refs.js";
import { PAGE } from "./list.js";

/** What the user asked in a turn, and what the agent answered. */
export interface TurnText {
  prompt: string;
  reply: string;
}

/** The checkpoints from `start`, or else from the root, down to `end`. */
export async function branchOf(cairn: Cairn, end: Checkpoint, start: Checkpoint | undefined): Promise<Checkpoint[]> {
  const branch = [end];
  if (end.id === start?.id) return branch;
  for await (const ancestor of cairn.checkpoints.ancestors(end.id, PAGE)) {
    branch.push(ancestor);
    if (ancestor.id === start?.id) return branch.reverse();
  }
  if (!start) return branch.reverse();
  throw new CliError(
    "USAGE",
    `${describeCheckpoint(start)} does not lead to ${describeCheckpoint(end)}`,
    "See `cairn log`.",
  );
}

/** The prompt and reply of a checkpoint that a hook saved. Undefined for any other checkpoint. */
export async function readTurnText(cairn: Cairn, { id, parts, metadata }: Checkpoint): Promise<TurnText | undefined> {
  const part = parts[PARTS.turn];
  if (!part || part.size > MIB || metadata.tools === undefined) return undefined;
  const turn: unknown = (await cairn.checkpoints.get(id, { include: ["parts"], part: [PARTS.turn] })).parts[PARTS.turn]
    ?.json;
  return isRecord(turn) ? { prompt: String(turn.prompt), reply: String(turn.reply) } : undefined;
}
