import { forgetLastSnapshot, withConversationLock } from "../agents/core/record.js";
import { type Entry, Queue } from "../agents/queue/queue.js";
import { sendQueue } from "../agents/queue/send.js";
import type { SentCheckpoint } from "../agents/queue/send-entry.js";
import { tokenHashOf } from "../agents/queue/token-session.js";
import { connection, serverUrl } from "../base/config.js";
import { CliError, failureOf } from "../base/errors.js";
import { checkStateFolder } from "../base/folders.js";
import { plural } from "../base/text.js";
import type { ActionContext } from "./context.js";

export const countCheckpoints = (entries: Entry[]): string =>
  plural(entries.filter(({ snapshot }) => snapshot).length, "checkpoint");

/**
 * The reasons why the last checkpoints of a queue's conversations are incomplete. A hook that is still at work has such
 * a reason on disk too, so a reason is read again under the conversation's lock, which waits for that hook.
 */
async function gapsOf(queue: Queue): Promise<string[]> {
  const gaps: string[] = [];
  for (const folder of queue.conversations()) {
    const read = async (): Promise<string[] | undefined> =>
      (await folder.read<string[]>("missed")) ?? folder.read<string[]>("gap");
    if (await read()) gaps.push(...((await withConversationLock(folder, read)) ?? []));
  }
  return gaps;
}

export interface FlushOptions {
  /** How many seconds to wait for another process that is sending. */
  wait: number;
  /** Send only the sessions that were queued with the present token. */
  thisToken?: boolean;
}

/** Sends the selected server's queue. It throws if anything on this machine stays unsent, or was not captured whole. */
export async function flushQueue(context: ActionContext, { wait, thisToken }: FlushOptions): Promise<SentCheckpoint[]> {
  const url = await serverUrl(context.selection.url);
  const gaps = (await Promise.all(Queue.all().map(gapsOf))).flat();
  const queue = new Queue(url);
  let sent: SentCheckpoint[] = [];
  if ((await queue.entries()).length > 0) {
    const tokenHash = tokenHashOf(await connection(url));
    const wanted = (entry: Entry): boolean => !thisToken || entry.credential === tokenHash;
    const report = await sendQueue(await context.client(), queue, { tokenHash, waitMs: wait * 1000, wanted });
    sent = report.sent;
    const [failure] = report.failures;
    if (failure) {
      const { code, message, hint } = failureOf(failure.error);
      const left = `${countCheckpoints(await queue.entries())} still queued`;
      throw new CliError(code, `Session ${failure.session}: ${message} (${left})`, hint, failure.error);
    }
  }
  for (const other of Queue.all()) {
    const left = await other.entries();
    if (left.length === 0) continue;
    const hint = `Run \`cairn flush --url ${other.url}\` with its token.`;
    throw new CliError("FAILED", `${countCheckpoints(left)} still queued for ${other.url}`, hint);
  }
  await checkStateFolder();
  if (gaps.length > 0) {
    const hint = "Mend the cause and run `cairn checkpoint create`, or accept the loss with `cairn flush --discard`.";
    throw new CliError("FAILED", `The last checkpoint is incomplete. ${gaps.join("; ")}`, hint);
  }
  return sent;
}

/**
 * What is queued, and why checkpoints are incomplete. Unless it is a dry run, the selected server's queue is discarded.
 */
export async function listOrDiscardQueue(
  context: ActionContext,
  { discard, dryRun }: { discard?: boolean; dryRun?: boolean },
): Promise<{ entries: Entry[]; gaps: string[] }> {
  const queue = new Queue(await serverUrl(context.selection.url));
  // A discard affects only the selected server. A dry run of sending looks at the queues of all servers, because an
  // entry in any of them would make `flush` fail.
  const queues = discard ? [queue] : Queue.all();
  const gaps = (await Promise.all(queues.map(gapsOf))).flat();
  const entries = (await Promise.all(queues.map((one) => one.entries()))).flat();
  if (!dryRun) {
    for (const entry of entries) queue.remove(entry);
    // Each conversation remembers its last snapshot, and skips the next if nothing has changed. That snapshot may just
    // have been discarded, so it is forgotten.
    for (const folder of queue.conversations()) await forgetLastSnapshot(folder);
  }
  if (!discard) await checkStateFolder();
  return { entries, gaps };
}
