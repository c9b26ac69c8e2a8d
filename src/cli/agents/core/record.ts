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

/**
 * How long a hook waits for another hook of the same conversation. Hooks run in parallel, and after this long its
 * snapshot would be much the same as the one that it is waiting for.
 */
const LOCK_WAIT_MS = 20_000;

export interface RecordOptions {
  agent: Agent;
  tokenHash: string;
  /** Returns the conversation's present state, given the stored one. */
  update(known: Conversation | undefined): Conversation;
  request?: SnapshotRequest;
  status?: (known: SessionStatus | undefined) => SessionStatus | undefined;
}

export interface Recorded {
  entry?: Entry;
  gaps: string[];
  /** The messages about files left out of the workspaces that the user has not seen yet. */
  leftOut: string[];
}

/** A value that changes whenever checkpoints would go to another session. It is known without asking the server. */
export const destinationOf = (tokenHash: string): string => process.env.CAIRN_SESSION || tokenHash;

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

/**
 * Takes a snapshot of a conversation and queues it with the session's status, unless neither has changed. It needs no
 * server. If it fails, the reason is stored, so that `cairn flush` does not report that all is saved.
 */
export async function record(queue: Queue, id: string, options: RecordOptions): Promise<Recorded> {
  try {
    return await snapshotAndQueue(queue, id, options);
  } catch (error) {
    if (options.request) await queue.conversation(id).write("missed", [failureOf(error).message]);
    throw error;
  }
}

function snapshotAndQueue(queue: Queue, id: string, options: RecordOptions): Promise<Recorded> {
  const { agent, tokenHash, request } = options;
  const folder = queue.conversation(id);
  return withConversationLock(folder, async () => {
    // A damaged state file counts as absent. That loses nothing, because the next snapshot is then taken from scratch.
    const known = await folder.read<Conversation>("state").catch(() => undefined);
    const conversation = options.update(known);
    let result: SnapshotResult | undefined;
    if (request) {
      // This reason is written first and removed at the end. If the process is killed in between, it stays, and `cairn
      // flush` does not report that all is saved.
      await folder.write("gap", ["A hook was stopped while it took a checkpoint"]);
      await folder.write("missed", undefined);
      result = await takeSnapshot(agent, conversation, folder.copies, request, destinationOf(tokenHash));
    }
    const status = options.status?.(conversation.status);
    const session = process.env.CAIRN_SESSION || (await cachedTokenSession(tokenHash));
    const fallbackSession = conversation.resumedSession ?? id;
    const entry =
      result?.snapshot || status
        ? await queue.add({
            agent: agent.name,
            conversation: id,
            session: session === null ? fallbackSession : session,
            fallbackSession,
            credential: tokenHash,
            snapshot: result?.snapshot,
            status,
          })
        : undefined;
    const next = {
      ...conversation,
      status: status ?? conversation.status,
      last: result?.summary ?? conversation.last,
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
      leftOut: result?.summary.leftOut?.filter((one) => !alreadyReported.has(one)) ?? [],
    };
  });
}

/**
 * Removes the copies that no queued entry, sent checkpoint or last snapshot refers to. Another process may be sending
 * meanwhile. It writes `sent` before it removes the entry, so reading the entries first and `sent` second cannot miss a
 * copy that moves from one to the other.
 */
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

/** Forgets the last snapshot and its gaps, so that the conversation's next hook saves even if nothing has changed. */
export function forgetLastSnapshot(folder: ConversationFolder): Promise<void> {
  return withConversationLock(folder, async () => {
    const known = await folder.read<Conversation>("state").catch(() => undefined);
    await folder.write("state", known && { ...known, status: undefined, last: undefined });
    await folder.write("gap", undefined);
    await folder.write("missed", undefined);
  });
}
