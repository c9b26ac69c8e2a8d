import { join } from "node:path";
import type { Cairn } from "../../../client/index.js";
import type { Connection } from "../../frame/config.js";
import { CliError } from "../../frame/errors.js";
import { cacheFolder, readJsonFile, replaceFile } from "../../frame/files.js";
import { takeLock } from "../../frame/lock.js";
import { hashOf } from "../../workspace/disk.js";
import { type Delivery, deliver } from "./deliver.js";
import type { Entry, Queue } from "./queue.js";

export const credentialOf = ({ url, token }: Connection): string => hashOf(`${url} ${token}`).slice(0, 32);

const limitPath = (credential: string): string => join(cacheFolder(), "tokens", credential);

/** The session that a token is limited to, null for none, or undefined if this machine has never asked. */
export async function knownLimit(credential: string): Promise<string | null | undefined> {
  const known = await readJsonFile(limitPath(credential)).catch(() => undefined);
  return typeof known === "string" || known === null ? known : undefined;
}

/** A token's limit never changes, so the server is asked once. */
export async function limitOf(cairn: Cairn, credential: string): Promise<string | null> {
  const known = await knownLimit(credential);
  if (known !== undefined) return known;
  const { session } = (await cairn.me()).token;
  await replaceFile(limitPath(credential), JSON.stringify(session));
  return session;
}

export interface SendOptions {
  credential: string;
  /** How long to wait for another process that is sending to the same session. */
  waitMs: number;
  /** Sends only the entries of sessions that have one which passes. */
  wanted?: (entry: Entry, session: string) => boolean;
  /** The entry that this process has just queued. Its captures still have their indexes in memory. */
  fresh?: Entry;
}

export interface SendReport {
  deliveries: Delivery[];
  /** One for each session that still has entries. */
  failures: { session: string; error: unknown }[];
}

/** Sends each session's entries in order. A failure stops its session, and no other. */
export async function sendQueue(cairn: Cairn, queue: Queue, options: SendOptions): Promise<SendReport> {
  const list = async (): Promise<[Entry, string][]> => {
    const entries = (await queue.entries()).map((entry) => (entry.id === options.fresh?.id ? options.fresh : entry));
    const limit = entries.some(({ session }) => session === undefined)
      ? await limitOf(cairn, options.credential)
      : null;
    return entries.map((entry) => [entry, entry.session ?? limit ?? entry.fallbackSession]);
  };
  const report: SendReport = { deliveries: [], failures: [] };
  const wanted = (await list()).filter(([entry, session]) => options.wanted?.(entry, session) ?? true);
  for (const session of new Set(wanted.map(([, session]) => session))) {
    const lock = await takeLock(join(queue.sessionFolder(session), "lock"), options.waitMs);
    try {
      if (!lock) throw new CliError("UNAVAILABLE", "Another process is still sending", "Run `cairn flush` again.");
      // Hooks that find the lock taken leave their entries to its holder.
      for (;;) {
        const entries = (await list()).filter(([, target]) => target === session);
        if (entries.length === 0) break;
        for (const [entry] of entries) {
          const delivery =
            queue.has(entry) && (await deliver({ cairn, queue, session }, entry, entry !== options.fresh));
          if (delivery) report.deliveries.push(delivery);
        }
      }
    } catch (error) {
      report.failures.push({ session, error });
    } finally {
      lock?.release();
    }
  }
  return report;
}
