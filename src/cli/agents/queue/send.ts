import { join } from "node:path";
import type { Cairn } from "../../../client/index.js";
import { CliError, failureOf } from "../../base/errors.js";
import { takeLock } from "../../base/lock.js";
import type { Entry, Queue } from "./queue.js";
import { type Outcome, type SentCheckpoint, sendEntry } from "./send-entry.js";
import { tokenSessionOf } from "./token-session.js";

export interface SendOptions {
  tokenHash: string;
  /** How long to wait for another process that is sending to the same session. */
  waitMs: number;
  /** Selects sessions. If it returns true for any entry of a session, all of that session's entries are sent. */
  wanted?: (entry: Entry, session: string) => boolean;
  /**
   * The entry that this process has just queued. It is used in place of its file, because its captures still have their
   * indexes in memory.
   */
  justQueued?: Entry;
  /** Called just before an entry is sent. It may change the entry. */
  complete?: (entry: Entry) => Promise<void>;
  /** Tries once more the entries that were refused earlier, in place of those that wait. */
  refused?: boolean;
}

export interface SendReport {
  sent: (SentCheckpoint & { conversation: string })[];
  setAside: NonNullable<Outcome["setAside"]>[];
  /** The error of each session whose entries could not all be sent. */
  failures: { session: string; error: unknown }[];
}

/** Sends each session's entries in order. A failure stops its session and no other, unless it concerns only one entry, which is then set aside. */
export async function sendQueue(cairn: Cairn, queue: Queue, options: SendOptions): Promise<SendReport> {
  const list = async (): Promise<[Entry, string][]> => {
    const entries = (await (options.refused ? queue.refused() : queue.entries())).map((entry) =>
      entry.id === options.justQueued?.id ? options.justQueued : entry,
    );
    const tokenSession = entries.some(({ session }) => session === undefined)
      ? await tokenSessionOf(cairn, options.tokenHash)
      : null;
    return entries.map((entry) => [entry, entry.session ?? tokenSession ?? entry.fallbackSession]);
  };
  const report: SendReport = { sent: [], setAside: [], failures: [] };
  const wanted = (await list()).filter(([entry, session]) => options.wanted?.(entry, session) ?? true);
  for (const session of new Set(wanted.map(([, session]) => session))) {
    const lock = await takeLock(join(queue.sessionFolder(session), "lock"), options.waitMs);
    try {
      if (!lock) throw new CliError("UNAVAILABLE", "Another process is still sending", "Run `cairn flush` again.");
      // Hooks go on queueing meanwhile, so the queue is listed again until it is empty.
      for (;;) {
        const entries = (await list()).filter(([, target]) => target === session);
        if (entries.length === 0) break;
        for (const [entry] of entries) {
          await options.complete?.(entry);
          if (!queue.has(entry)) continue;
          const { sent, setAside } = await sendEntry({ cairn, queue, session }, entry, entry !== options.justQueued);
          if (sent) report.sent.push({ ...sent, conversation: entry.conversation });
          if (setAside) report.setAside.push(setAside);
        }
        if (options.refused) break;
      }
    } catch (error) {
      report.failures.push({ session, error });
    } finally {
      lock?.release();
    }
  }
  return report;
}

export function describeSetAside({ entry, cause, message }: SendReport["setAside"][number]): string {
  const what = `${cause === "refused" ? "The server refused" : "Damage on this machine lost"} the checkpoint ${entry.snapshot?.fields.name}`;
  return `${what}, which is set aside: ${message.replace(/\.$/, "")}.`;
}

export function describeRefused(entry: Entry): string {
  return describeSetAside({ entry, cause: "refused", message: entry.refusal?.message ?? "" });
}

/** Sends what is queued for one session, and throws if any of it stays in the queue. */
export async function sendQueuedFor(
  cairn: Cairn,
  queue: Queue,
  session: string,
  tokenHash: string,
): Promise<SendReport> {
  const wanted = (_entry: unknown, target: string): boolean => target === session;
  const report = await sendQueue(cairn, queue, { tokenHash, waitMs: 60_000, wanted });
  const [failure] = report.failures;
  if (!failure) return report;
  const { code, message } = failureOf(failure.error);
  const hint = "Send them with `cairn flush`, or drop them with `cairn flush --discard`.";
  throw new CliError(code, `This machine has checkpoints of the session that could not be sent: ${message}`, hint);
}
