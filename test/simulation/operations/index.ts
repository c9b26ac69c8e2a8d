// What an owner's agents do. Each operation checks its answers against the model, and brings the model up to date.
import type { Agent } from "../agent.js";
import { copySession } from "./imports.js";
import { forkMoment } from "./moments.js";
import { move } from "./moves.js";
import { attach, pieces } from "./pieces.js";
import { chunks, latest, load, read } from "./reads.js";
import { remove, removeSession, restore } from "./removals.js";
import { ownerPolicy, pin, sessionPolicy, sweep, wait } from "./retention.js";
import { append, branch, delta, fork, reuseVersion, save, scatter } from "./saves.js";

export type Operation = (agent: Agent) => Promise<unknown>;

/** How often each is chosen. A sweep, a move, an import or a scattered part costs as much as dozens of the others. */
const WEIGHTS = new Map<Operation, number>([
  [append, 128],
  [save, 72],
  [reuseVersion, 12],
  [delta, 80],
  [scatter, 1],
  [pieces, 120],
  [branch, 40],
  [fork, 20],
  [forkMoment, 3],
  [attach, 32],
  [read, 120],
  [chunks, 12],
  [load, 64],
  [latest, 120],
  [restore, 12],
  [remove, 112],
  [removeSession, 8],
  [pin, 40],
  [sessionPolicy, 12],
  [ownerPolicy, 4],
  [copySession, 4],
  [move, 12],
  [sweep, 4],
  [wait, 8],
]);

/** Each operation as many times as its weight. */
export const OPERATIONS: Operation[] = [...WEIGHTS].flatMap(([operation, weight]) => Array(weight).fill(operation));
