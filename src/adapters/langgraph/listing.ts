import type { RunnableConfig } from "@langchain/core/runnables";
import type { CheckpointListOptions } from "@langchain/langgraph-checkpoint";
import { givenFields } from "../../client/base/options.js";
import { sameValue } from "../../client/base/same-value.js";
import { type CheckpointListParams, LIMITS } from "../../client/index.js";
import { SAVER_METADATA, SOURCES } from "./layout.js";
import { fromName, keyOf, namespaceOf } from "./names.js";
import { type FetchedCheckpoint, resolveEach, type SaverContext, unlessThreadMissing } from "./read.js";

/** The checkpoints that `list` is asked for, last committed first. A missing namespace means all. */
export async function* listCheckpoints(
  context: SaverContext,
  session: string | undefined,
  config: RunnableConfig,
  options: CheckpointListOptions,
): AsyncGenerator<FetchedCheckpoint, void> {
  const { limit = Number.POSITIVE_INFINITY, before, filter = {} } = options;
  if (limit <= 0) return;
  const { checkpoint_ns } = config.configurable ?? {};
  const namespace = isGiven(checkpoint_ns) ? namespaceOf(checkpoint_ns) : undefined;
  const beforeKey = keyOf(before);
  const beforeSequence = await sequenceOf(context, session, namespace, beforeKey);
  // If `before` is from another thread or namespace, it has no sequence here. Compare ids instead, which sort by time.
  const beforeId = beforeSequence === undefined && beforeKey !== undefined ? fromName(beforeKey) : undefined;

  const wanted = Object.entries(filter).filter(([, value]) => value !== undefined);
  const source = SOURCES.includes(filter.source) ? filter.source : undefined;
  const serverDecides = beforeId === undefined && wanted.length === (source ? 1 : 0);
  const query: CheckpointListParams = givenFields({
    session,
    namespace,
    key: keyOf(config),
    beforeSequence,
    metadata: givenFields({ ...SAVER_METADATA, source }),
    limit: Math.min(LIMITS.pageItems, serverDecides ? Math.ceil(limit) : Number.POSITIVE_INFINITY),
  });
  const items = resolveEach(context, (content) => context.cairn.checkpoints.list({ ...query, ...content }));
  for (let left = limit; left > 0; ) {
    const next = await (session !== undefined && left === limit
      ? unlessThreadMissing(context, session, items.next())
      : items.next());
    if (!next || next.done) return;
    const { raw, header } = next.value;
    if (beforeId !== undefined && fromName(raw.key) >= beforeId) continue;
    const metadata = new Map(Object.entries(header.metadata ?? {}));
    if (!wanted.every(([name, value]) => sameValue(metadata.get(name), value))) continue;
    left--;
    yield next.value;
  }
}

/**
 * Whether the caller means every thread. `getStateHistory` passes on a `thread_id` that is undefined or misspelt, and one
 * user must not then get the others' threads. So a config that names no thread spans them only if it is empty, or if the
 * call is a search. LangGraph's validation suite requires the latter, even with an undefined `filter`.
 */
export function spansThreads({ configurable = {} }: RunnableConfig, options: CheckpointListOptions): boolean {
  return configurable.thread_id === undefined && (Object.keys(configurable).length === 0 || "filter" in options);
}

async function sequenceOf(
  context: SaverContext,
  session?: string,
  namespace?: string,
  key?: string,
): Promise<number | undefined> {
  if (session === undefined || key === undefined) return undefined;
  const cached = context.cache.get({ session, namespace: namespace ?? "", key });
  if (cached) return cached.sequence;
  const lookup = context.cairn.checkpoints.list(givenFields({ session, namespace, key, limit: 1 })).first();
  return (await unlessThreadMissing(context, session, lookup))?.sequence;
}

function isGiven(value: unknown): boolean {
  return value !== undefined && value !== null;
}
