import type { SessionStatus } from "../../../client/index.js";
import { CliError, failureOf } from "../../base/errors.js";
import { takeLock } from "../../base/lock.js";
import type { ConversationFolder, SentParts } from "../queue/conversation-folder.js";
import type { Copy } from "../queue/copies.js";
import type { Entry, Queue } from "../queue/queue.js";
import { cachedTokenSession } from "../queue/token-session.js";
import type { Agent } from "./agent.js";
import type { Conversation } from "./conversation.js";
import type { SnapshotRequest } from "./event.js";
import { type SnapshotResult, takeSnapshot } from "./snapshot.js";

/** Hooks run in parallel. One that waits longer than this would capture much the same as the one it waits for. */
const LOCK_WAIT_MS = 20_000;

export interface RecordOptions {
  agent: Agent;
  /** From `tokenHashOf`. */
  credential: string;
  /** The conversation as it is now, given what was known of it. */
  update(known: Conversation | undefined): Conversation;
  request?: SnapshotRequest;
  status?: (known: SessionStatus | undefined) => SessionStatus | undefined;
}

export interface Recorded {
  entry?: Entry;
  gaps: string[];
  /** What the workspaces leave out now, and did not before. */
  leftOut: string[];
}

/** Changes when checkpoints would go to another session. */
export const destinationOf = (credential: string): string => process.env.CAIRN_SESSION || credential;

export async function withConversationLock<Result>(
  folder: ConversationFolder,
  work: () => Promise<Result>,
): Promise<Result> {
  const lock = await takeLock(folder.lock, LOCK_WAIT_MS);
  if (!lock) throw new CliError("UNAVAILABLE", "Another hook is still taking a checkpoint");
  try {
    return await work();
  } finally {
    lock.release();
  }
}

/** Queues a conversation's checkpoint and status, where they have changed. It needs no server. */
export async function record(queue: Queue, id: string, options: RecordOptions): Promise<Recorded> {
  try {
    return await snapshotAndQueue(queue, id, options);
  } catch (error) {
    if (options.request) await queue.conversation(id).write("missed", [failureOf(error).message]);
    throw error;
  }
}

function snapshotAndQueue(queue: Queue, id: string, options: RecordOptions): Promise<Recorded> {
  const { agent, credential, request } = options;
  const folder = queue.conversation(id);
  return withConversationLock(folder, async () => {
    // What is known only saves work, so a damaged file counts as absent.
    const known = await folder.read<Conversation>("state").catch(() => undefined);
    const conversation = options.update(known);
    let result: SnapshotResult | undefined;
    if (request) {
      // If this process is killed, `cairn flush` must not report that all is saved.
      await folder.write("gap", ["A hook was stopped while it took a checkpoint"]);
      await folder.write("missed", undefined);
      result = await takeSnapshot(agent, conversation, folder.copies, request, destinationOf(credential));
    }
    const status = options.status?.(conversation.status);
    const session = process.env.CAIRN_SESSION || (await cachedTokenSession(credential));
    const fallbackSession = conversation.resumedSession ?? id;
    const entry =
      result?.snapshot || status
        ? await queue.add({
            agent: agent.name,
            conversation: id,
            session: session === null ? fallbackSession : session,
            fallbackSession,
            credential,
            snapshot: result?.snapshot,
            status,
          })
        : undefined;
    const next = {
      ...conversation,
      status: status ?? conversation.status,
      last: result?.captured ?? conversation.last,
    };
    await folder.write("state", next);
    if (result) {
      await folder.write("gap", result.gaps.length > 0 ? result.gaps : undefined);
      await dropUnusedCopies(queue, folder, next);
    }
    const alreadyReported = new Set(conversation.last?.leftOut);
    return {
      entry,
      gaps: result?.gaps ?? [],
      leftOut: result?.captured.leftOut?.filter((one) => !alreadyReported.has(one)) ?? [],
    };
  });
}

/** A sender notes what it sent before it removes the entry, so entries are read first. */
async function dropUnusedCopies(queue: Queue, folder: ConversationFolder, { id, last }: Conversation): Promise<void> {
  const queued = (await queue.entries(id)).flatMap(({ snapshot }) => Object.values(snapshot?.parts ?? {}));
  const sent = await folder.read<SentParts>("sent");
  const used = [
    ...queued.map((part) => part?.copy),
    ...Object.values(sent?.parts ?? {}),
    last?.history,
    last?.companions?.copy,
  ];
  folder.copies.keepOnly(used.filter((copy): copy is Copy => copy !== undefined));
}

/** Makes the conversation's next hook save, whether or not anything has changed. */
export function forgetLastSnapshot(folder: ConversationFolder): Promise<void> {
  return withConversationLock(folder, async () => {
    const known = await folder.read<Conversation>("state").catch(() => undefined);
    await folder.write("state", known && { ...known, status: undefined, last: undefined });
    await folder.write("gap", undefined);
    await folder.write("missed", undefined);
  });
}
