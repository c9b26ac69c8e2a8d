import type { Cairn, Checkpoint, Diff } from "../../client/index.js";
import { holdsFiles, withoutWorkspaces } from "../../formats/workspace/diff-query.js";
import { CliError, undefinedOn } from "../base/errors.js";
import { describeCheckpoint } from "../base/refs.js";
import { diffWorkspaces, type VolumeDiff } from "../workspace/stored/diff.js";
import type { ActionContext } from "./context.js";

export interface CompareOptions {
  part?: string[];
  summary?: boolean;
  limit?: number;
}

/**
 * The server's diff of two checkpoints, with a diff of each workspace's files in place of the parts that store them.
 */
export interface Comparison extends Diff {
  workspaces: VolumeDiff[];
}

/** Compares the checkpoints that two REFs name. With only one, it compares that checkpoint with its parent. */
export async function diffCheckpoints(
  context: ActionContext,
  ref: string,
  laterRef: string | undefined,
  options: CompareOptions,
): Promise<{ before: Checkpoint; after: Checkpoint; comparison: Comparison }> {
  const cairn = await context.client();
  const first = await context.resolve(ref);
  const after = laterRef === undefined ? first : await context.resolve(laterRef);
  const before =
    laterRef === undefined
      ? first.parent && (await undefinedOn(cairn.checkpoints.get(first.parent), "NOT_FOUND"))
      : first;
  if (!before) {
    throw new CliError(
      "NOT_FOUND",
      `${describeCheckpoint(first)} has no parent to compare with`,
      "Name a second checkpoint.",
    );
  }
  return { before, after, comparison: await compare(cairn, before, after, options) };
}

export async function compare(
  cairn: Cairn,
  before: Checkpoint,
  after: Checkpoint,
  options: CompareOptions,
): Promise<Comparison> {
  const limit = options.summary ? 0 : options.limit;
  const query = options.part ? { part: options.part, limit } : withoutWorkspaces([before, after], limit);
  const [diff, workspaces] = await Promise.all([
    cairn.checkpoints.diff(before.id, after.id, query),
    diffWorkspaces(cairn, before, after, { patches: !options.summary && !options.part }),
  ]);
  return { ...diff, parts: diff.parts.filter(({ name }) => !holdsFiles([before, after], name)), workspaces };
}
