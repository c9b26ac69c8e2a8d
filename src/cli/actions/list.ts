import { givenFields } from "../../client/base/options.js";
import type { Cairn, Checkpoint, CheckpointListParams, List, Session } from "../../client/index.js";
import { undefinedOn } from "../base/errors.js";
import type { Reporter } from "../base/reporter.js";
import type { ActionContext } from "./context.js";

/** The largest page that the API gives. */
export const PAGE = { limit: 100 };

/** The first `limit` items of a list, or all of them if that is 0. It reports a note if some were left off. */
export async function firstItems<Item>(reporter: Reporter, list: List<Item>, limit: number): Promise<Item[]> {
  if (limit === 0) return list.toArray();
  const items = await list.toArray(limit + 1);
  if (items.length > limit) reporter.note(`Showing the first ${limit}. Use --limit 0 for all.`);
  return items.slice(0, limit);
}

export interface ListOptions extends CheckpointListParams {
  /** List every session's checkpoints, even if a session is selected. */
  all?: boolean;
  /** 0 lists all. */
  limit: number;
}

/** The checkpoints of the selected session, with the id of its head. If none is selected, those of every session. */
export async function listCheckpoints(
  context: ActionContext,
  { all, limit, ...filters }: ListOptions,
): Promise<{ session: string | undefined; head: string | null; items: Checkpoint[] }> {
  const cairn = await context.client();
  const session = all ? undefined : await context.optionalSession();
  const head = session === undefined ? null : (await cairn.sessions.get(session)).head;
  const items = await firstItems(
    context.reporter,
    cairn.checkpoints.list(givenFields({ ...filters, session, ...PAGE })),
    limit,
  );
  return { session, head, items };
}

export interface ListRange {
  /** 0 lists all. */
  limit: number;
  /** Lists only those with a lower sequence number. */
  before?: number;
  /** Includes the checkpoints that hooks save after each tool call. */
  all?: boolean;
}

/** A session's checkpoints, newest first, of those that `isWanted` accepts. */
export async function listRange(
  cairn: Cairn,
  session: string,
  { limit, before = Number.POSITIVE_INFINITY, all }: ListRange,
  isWanted = (_: Checkpoint): boolean => true,
): Promise<Checkpoint[]> {
  const items: Checkpoint[] = [];
  for await (const item of cairn.checkpoints.list({ session, ...PAGE })) {
    const isRoutine = item.name === null && item.metadata.trigger === "tool";
    if (item.sequence < before && (all || !isRoutine) && isWanted(item) && items.push(item) === limit) break;
  }
  return items;
}

export interface SessionTree {
  session: Session;
  /** Newest first. */
  checkpoints: Checkpoint[];
  /** The sessions that were forked from this one. */
  forks: Session[];
  head: string | null;
}

/** The checkpoints, forks and head of one namespace of the selected session. */
export async function readSessionTree(context: ActionContext, namespace: string, limit: number): Promise<SessionTree> {
  const cairn = await context.client();
  const id = await context.session();
  const [session, checkpoints, forks] = await Promise.all([
    cairn.sessions.get(id),
    firstItems(context.reporter, cairn.checkpoints.list(givenFields({ session: id, namespace, ...PAGE })), limit),
    cairn.sessions.list({ forkedFrom: id, ...PAGE }).toArray(),
  ]);
  const head = namespace
    ? ((await undefinedOn(cairn.sessions.latest(id, { namespace }), "NOT_FOUND"))?.id ?? null)
    : session.head;
  return { session, checkpoints, forks, head };
}
