import type { SessionStatus } from "../../../client/index.js";
import { CliError, failureOf } from "../../frame/errors.js";
import { takeLock } from "../../frame/lock.js";
import type { Copy } from "../queue/copies.js";
import type { ConversationFolder, Entry, Queue, Sent } from "../queue/queue.js";
import { knownLimit } from "../queue/send.js";
import { AGENT, type Conversation } from "./conversation.js";
import { type Taken, takeSnapshot, type Wish } from "./snapshot.js";

/** Hooks run in parallel. One that waits longer than this would capture much the same as the one it waits for. */
const LOCK_WAIT_MS = 20_000;

export interface Recording {
  credential: string;
  /** The conversation as it is now, given what was known of it. */
  update(known: Conversation | undefined): Conversation;
  wish?: Wish;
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

export async function withConversation<Result>(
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
export async function record(queue: Queue, id: string, recording: Recording): Promise<Recorded> {
  try {
    return await capture(queue, id, recording);
  } catch (error) {
    if (recording.wish) await queue.conversation(id).write("missed", [failureOf(error).message]);
    throw error;
  }
}

function capture(queue: Queue, id: string, recording: Recording): Promise<Recorded> {
  const { credential, wish } = recording;
  const folder = queue.conversation(id);
  return withConversation(folder, async () => {
    // What is known only saves work, so a damaged file counts as absent.
    const known = await folder.read<Conversation>("state").catch(() => undefined);
    const conversation = recording.update(known);
    let taken: Taken | undefined;
    if (wish) {
      // If this process is killed, `cairn flush` must not report that all is saved.
      await folder.write("gap", ["A hook was stopped while it took a checkpoint"]);
      await folder.write("missed", undefined);
      taken = await takeSnapshot(conversation, folder.copies, wish, destinationOf(credential));
    }
    const status = recording.status?.(conversation.status);
    const session = process.env.CAIRN_SESSION || (await knownLimit(credential));
    const fallbackSession = conversation.resumedSession ?? id;
    const entry =
      taken?.snapshot || status
        ? await queue.add({
            agent: AGENT,
            conversation: id,
            session: session === null ? fallbackSession : session,
            fallbackSession,
            credential,
            snapshot: taken?.snapshot,
            status,
          })
        : undefined;
    const next = { ...conversation, status: status ?? conversation.status, last: taken?.captured ?? conversation.last };
    await folder.write("state", next);
    if (taken) {
      await folder.write("gap", taken.gaps.length > 0 ? taken.gaps : undefined);
      await dropUnusedCopies(queue, folder, next);
    }
    const told = new Set(conversation.last?.leftOut);
    return { entry, gaps: taken?.gaps ?? [], leftOut: taken?.captured.leftOut?.filter((one) => !told.has(one)) ?? [] };
  });
}

/** A sender notes what it sent before it removes the entry, so entries are read first. */
async function dropUnusedCopies(queue: Queue, folder: ConversationFolder, { id, last }: Conversation): Promise<void> {
  const queued = (await queue.entries(id)).flatMap(({ snapshot }) => Object.values(snapshot?.parts ?? {}));
  const sent = await folder.read<Sent>("sent");
  const used = [
    ...queued.map((part) => part?.copy),
    ...Object.values(sent?.parts ?? {}),
    last?.history,
    last?.companions?.copy,
  ];
  folder.copies.keepOnly(used.filter((copy): copy is Copy => copy !== undefined));
}

/** Makes the conversation's next hook save, whether or not anything has changed. */
export function forgetCaptured(folder: ConversationFolder): Promise<void> {
  return withConversation(folder, async () => {
    const known = await folder.read<Conversation>("state").catch(() => undefined);
    await folder.write("state", known && { ...known, status: undefined, last: undefined });
    await folder.write("gap", undefined);
    await folder.write("missed", undefined);
  });
}
