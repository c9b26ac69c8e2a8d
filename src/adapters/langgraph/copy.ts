import { localError } from "../../client/base/errors.js";
import { checkOptions } from "../../client/base/options.js";
import { isCairnError } from "../../client/index.js";
import { type AnySaver, listLinks } from "./copy-links.js";
import { ThreadCopy, ThreadNotCopied } from "./copy-thread.js";

export interface CopyOptions {
  /** The default is every thread of the source. */
  threadIds?: Iterable<string | number>;
  /** Called after each checkpoint and each thread. */
  onProgress?: (report: CopyReport) => void;
}

/** How far a copy has come. */
export interface CopyReport {
  totalThreads: number;
  /** The threads that have been dealt with. */
  threads: number;
  /** The checkpoints that this call has stored and checked. */
  checkpoints: number;
  /** The threads that were left alone, because they have gone on in the target since an earlier copy. */
  ahead: string[];
}

const AT_ONCE = 8;
const FAILURES_SHOWN = 5;

/**
 * Copies threads from any saver to any other, with their histories, subgraphs and pending writes, and checks them.
 * Calling it again copies what is new. If some threads cannot be copied, it copies the rest, and then fails with a
 * `CONFLICT` whose `details.threads` has the reason for each.
 *
 * @example
 * await copyThreads(PostgresSaver.fromConnString(url), new CairnSaver(), { onProgress: console.log });
 */
export async function copyThreads(source: AnySaver, target: AnySaver, options: CopyOptions = {}): Promise<CopyReport> {
  if (typeof source?.getTuple !== "function" || typeof target?.getTuple !== "function") {
    throw new TypeError("copyThreads() takes two savers: the source, and then the target");
  }
  checkOptions("copyThreads()", options, ["threadIds", "onProgress"]);
  const threads = await threadsToCopy(source, options);
  const report: CopyReport = { totalThreads: threads.size, threads: 0, checkpoints: 0, ahead: [] };
  const failures = new Map<string, string>();
  const stop = new AbortController();
  const count = (unit: "threads" | "checkpoints"): void => {
    stop.signal.throwIfAborted();
    report[unit]++;
    options.onProgress?.({ ...report });
  };

  const waiting = threads.values();
  const work = async (): Promise<void> => {
    for (const thread of waiting) {
      try {
        if (!(await new ThreadCopy(source, target).run(thread, () => count("checkpoints")))) report.ahead.push(thread);
      } catch (error) {
        if (!(error instanceof ThreadNotCopied || isCairnError(error, "BAD_REQUEST", "TOO_LARGE"))) throw error;
        failures.set(thread, error.message);
      }
      count("threads");
    }
  };
  // After a failure the other workers end too, so that nothing is written once this call has returned.
  await Promise.all(Array.from({ length: AT_ONCE }, () => work().catch((error: unknown) => stop.abort(error))));
  stop.signal.throwIfAborted();
  if (failures.size === 0) return report;

  const shown = [...failures].slice(0, FAILURES_SHOWN).map(([id, reason]) => `${JSON.stringify(id)}: ${reason}`);
  const message = [`${failures.size} of ${threads.size} threads were not copied whole:`, ...shown].join("\n");
  throw localError("CONFLICT", message, { details: { threads: Object.fromEntries(failures) } });
}

async function threadsToCopy(source: AnySaver, { threadIds }: CopyOptions): Promise<Set<string>> {
  const given = typeof threadIds === "object" && threadIds !== null ? Array.from(threadIds) : undefined;
  if (threadIds === undefined) {
    const threads = new Set<string>();
    for await (const { thread } of listLinks(source)) threads.add(thread);
    return threads;
  }
  // Some savers take an empty id to mean every thread.
  if (!given?.every((id) => typeof id === "number" || (typeof id === "string" && id !== ""))) {
    throw new TypeError("threadIds must be a list of ids, each a number or a string that is not empty");
  }
  return new Set(given.map(String));
}
