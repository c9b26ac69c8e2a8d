import type { RunnableConfig } from "@langchain/core/runnables";
import type { BaseCheckpointSaver, CheckpointListOptions, CheckpointTuple } from "@langchain/langgraph-checkpoint";

export type AnySaver = BaseCheckpointSaver<string | number>;

/** Where a checkpoint lies among the others. */
export interface Link {
  thread: string;
  namespace: string;
  id: string;
  parent: string | undefined;
}

const PAGE = 200;

export function linkOf({ config, checkpoint, parentConfig }: CheckpointTuple): Link {
  const { thread_id, checkpoint_ns = "" } = config.configurable ?? {};
  const parent = parentConfig?.configurable?.checkpoint_id;
  return { thread: String(thread_id), namespace: checkpoint_ns, id: checkpoint.id, parent };
}

/** What tells a checkpoint from the others of its thread. */
export const nameOf = ({ namespace, id }: Link): string => JSON.stringify([namespace, id]);
export const parentNameOf = ({ namespace, parent }: Link): string => JSON.stringify([namespace, parent]);

export function configAt({ thread, namespace }: Link, id: string | undefined): RunnableConfig {
  return { configurable: { thread_id: thread, checkpoint_ns: namespace, ...(id && { checkpoint_id: id }) } };
}

/**
 * The checkpoints of one thread, or of all.
 *
 * The Postgres and SQLite savers load a whole list into memory, so they are asked for pages. That is safe only because
 * they sort by id. Other savers, such as the one in memory, do not, and pages would skip some of their checkpoints.
 */
export async function* listLinks(saver: AnySaver, thread?: string): AsyncGenerator<Link, void> {
  const config = { configurable: thread === undefined ? {} : { thread_id: thread } };
  if (!["PostgresSaver", "SqliteSaver"].includes(saver.constructor.name)) {
    for await (const tuple of saver.list(config)) yield linkOf(tuple);
    return;
  }
  let options: CheckpointListOptions & { limit: number } = { limit: PAGE };
  for (;;) {
    const page: Link[] = [];
    for await (const tuple of saver.list(config, options)) page.push(linkOf(tuple));
    if (page.length < options.limit) return yield* page;
    // Two threads can have checkpoints of the same id, so the page's last id is left for the next page.
    const whole = page.filter(({ id }) => id !== page.at(-1)?.id);
    yield* whole;
    const last = whole.at(-1);
    options = last ? { before: configAt(last, last.id), limit: PAGE } : { ...options, limit: options.limit * 2 };
  }
}

/** A thread's checkpoints by their ids, which sort by time. But a parent comes first even if a clock was wrong. */
export async function linksOldestFirst(saver: AnySaver, thread: string): Promise<Link[]> {
  const waiting = new Map<string, Link>();
  for await (const link of listLinks(saver, thread)) waiting.set(nameOf(link), link);
  return [...waiting.values()]
    .sort((a, b) => (a.id < b.id ? -1 : 1))
    .flatMap((link) => {
      const line: Link[] = [];
      for (let next = waiting.get(nameOf(link)); next; next = waiting.get(parentNameOf(next))) {
        waiting.delete(nameOf(next));
        line.push(next);
      }
      return line.reverse();
    });
}
