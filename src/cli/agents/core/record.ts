import { CliError } from "../../base/errors.js";
import { takeLock } from "../../base/lock.js";
import { type Capture, releaseCapture } from "../../workspace/capture/capture.js";
import type { ConversationFolder, SentParts } from "../queue/conversation-folder.js";
import type { Copy } from "../queue/copies.js";
import type { Entry, Queue } from "../queue/queue.js";
import { cachedTokenSession } from "../queue/token-session.js";
import type { Agent } from "./agent.js";
import type { Conversation } from "./conversation.js";
import { quotableSecrets } from "./conversation-secrets.js";
import type { SnapshotRequest } from "./event.js";
import { areHooksUserWide } from "./hook-scope.js";
import { takeSnapshot } from "./snapshot.js";
import type { RunState } from "./status.js";
import type { Turn } from "./turn.js";

/**
 * How long a hook waits for another hook of the same conversation. Hooks run in parallel, and after this long its
 * snapshot would be much the same as the one that it is waiting for.
 */
const LOCK_WAIT_MS = 20_000;

export interface RecordOptions {
  agent: Agent;
  tokenHash: string;
  /** The session that the user named, if any. */
  session?: string;
  /** Returns the conversation's present state, given the stored one. */
  update(known: Conversation | undefined): Conversation;
  request?: SnapshotRequest;
  /** Returns the run's new state, given the stored one and the snapshot's turn. Its status is queued if it has changed. */
  advance?(known: RunState, turn?: Turn): RunState;
  /** Queues the status even if it has not changed, because something else may have changed the session's. */
  repeatStatus?: boolean;
  /** Takes the snapshot, and queues nothing. */
  dryRun?: boolean;
}

export interface Recorded {
  entry?: Entry;
  /** Whether there was anything new to save. */
  hasChanged: boolean;
  /** The workspaces as they are now, changed or not. */
  captures: Capture[];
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
 * server.
 */
export function record(queue: Queue, id: string, options: RecordOptions): Promise<Recorded> {
  const { agent, tokenHash } = options;
  const folder = queue.conversation(id);
  return withConversationLock(folder, async () => {
    const known = await folder.read<Conversation>("state");
    const updated = options.update(known);
    const conversation = {
      ...updated,
      agent: agent.name,
      hooksAreUserWide: await areHooksUserWide(agent, updated.project),
    };
    // This is written before the snapshot, so that `cairn flush` finds the conversation even if the hook is killed.
    if (!options.dryRun) await folder.writeIdentity(conversation);
    // A hook at a prompt saves nothing, but notes the present secrets: the turn may print one and then change it.
    if (!options.request) quotableSecrets(conversation);
    const request = options.request && {
      ...options.request,
      force:
        options.request.force || conversation.last?.isPartlySaved || (await isLastSnapshotLost(queue, conversation)),
    };
    const result =
      request && (await takeSnapshot(agent, conversation, folder.copies, request, options.session ?? tokenHash));
    const alreadyReported = new Set(conversation.last?.leftOut);
    const recorded: Recorded = {
      hasChanged: result?.snapshot !== undefined,
      captures: result?.captures ?? [],
      gaps: result?.gaps ?? [],
      leftOut: result?.summary.leftOut?.filter((one) => !alreadyReported.has(one)) ?? [],
    };
    if (options.dryRun) {
      result?.snapshot?.captures.forEach(releaseCapture);
      return recorded;
    }

    const run = options.advance?.(conversation, result?.turn);
    const status = options.repeatStatus || run?.status !== conversation.status ? run?.status : undefined;
    const session = options.session ?? (await cachedTokenSession(tokenHash));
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
    const last = result
      ? { ...result.summary, entry: result.snapshot ? entry?.id : conversation.last?.entry }
      : conversation.last;
    const next = { ...conversation, ...run, last };
    // An unchanged state is not written, because the time of the last write tells how long the conversation has been idle.
    if (JSON.stringify(next) !== JSON.stringify(known)) await folder.write("state", next);
    if (result) await dropUnusedCopies(queue, folder, next);
    return { ...recorded, entry };
  });
}

/**
 * Whether the last snapshot is neither queued nor sent, because it was set aside or discarded. The next must then be
 * saved even if nothing has changed. A sender writes `sent` before it removes the entry, hence the order of the reads.
 */
async function isLastSnapshotLost(queue: Queue, { id, last }: Conversation): Promise<boolean> {
  if (last?.entry === undefined || queue.has({ id: last.entry })) return false;
  return (await queue.conversation(id).read<SentParts>("sent"))?.entry !== last.entry;
}

/**
 * Removes the copies that no entry, sent checkpoint or last snapshot refers to. Another process may be sending
 * meanwhile. It writes the refused entry or `sent` before it removes the queued one, so reading the queued entries first
 * cannot miss a copy that moves from one to the other.
 */
async function dropUnusedCopies(queue: Queue, folder: ConversationFolder, { id, last }: Conversation): Promise<void> {
  const entries = [...(await queue.entries(id)), ...(await queue.refused(id))];
  const sent = await folder.read<SentParts>("sent");
  const used = [
    ...entries.flatMap(({ snapshot }) => Object.values(snapshot?.parts ?? {})).map((part) => part?.copy),
    ...Object.values(sent?.parts ?? {}),
    last?.history,
    last?.companions?.copy,
  ];
  folder.copies.keepOnly(used.filter((copy): copy is Copy => copy !== undefined));
}

/** Forgets the last snapshot, so that the conversation's next hook saves even if nothing has changed. */
export function forgetLastSnapshot(folder: ConversationFolder): Promise<void> {
  return withConversationLock(folder, async () => {
    const known = await folder.read<Conversation>("state");
    await folder.write("state", known && { ...known, last: undefined });
  });
}
