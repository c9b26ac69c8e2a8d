import type { RunnableConfig } from "@langchain/core/runnables";
import { checkOptions, givenFields } from "../../client/base/options.js";
import { CairnError, type Checkpoint, type ForkRequest, type IdempotentOptions } from "../../client/index.js";
import { fromName, keyOf, toName } from "./names.js";
import { type SaverContext, unlessThreadMissing } from "./read.js";
import type { Threads } from "./threads.js";

export interface ThreadForkOptions
  extends Pick<ForkRequest, "pinned" | "ttlSeconds">,
    Pick<IdempotentOptions, "idempotencyKey"> {
  /** The new thread. It must not exist. */
  threadId: string | number;
  /** JSON merge patches, by channel. They change the stored values, so no reducer runs. */
  patch?: Record<string, unknown>;
}

/** Cairn's checkpoint for a LangGraph config: the one that it names, or else its thread's latest. */
export async function checkpointOf(
  context: SaverContext,
  threads: Threads,
  config: RunnableConfig,
): Promise<Checkpoint> {
  const { cairn } = context;
  const { session, namespace } = await threads.placeOf(config);
  const key = keyOf(config);
  const request =
    key === undefined
      ? cairn.sessions.latest(session, { namespace })
      : cairn.checkpoints.list({ session, namespace, key, limit: 1 }).first();
  const checkpoint = await unlessThreadMissing(context, session, request);
  if (checkpoint) return checkpoint;
  const which = key === undefined ? "" : ` ${fromName(key)}`;
  throw new CairnError("NOT_FOUND", `The thread ${JSON.stringify(session)} has no checkpoint${which}`, {
    status: 404,
    hint: "It was never saved, was deleted, or has expired.",
  });
}

export async function forkThread(
  context: SaverContext,
  threads: Threads,
  config: RunnableConfig,
  options: ThreadForkOptions,
): Promise<void> {
  checkOptions("saver.fork()", options, ["threadId", "patch", "pinned", "ttlSeconds", "idempotencyKey"]);
  const { threadId, patch, pinned, ttlSeconds, idempotencyKey } = options;
  if (threadId === undefined) throw new TypeError("saver.fork() needs the option threadId, the id of the new thread");
  const request = givenFields({
    parentSession: context.parentSession,
    patch: patch && Object.fromEntries(Object.entries(patch).map(([channel, change]) => [toName(channel), change])),
    pinned,
    ttlSeconds,
  });
  const session = await threads.sessionOf(threadId);
  const { id } = await checkpointOf(context, threads, config);
  await context.cairn.checkpoints.fork(id, { ...request, session }, { idempotencyKey });
}
