import type { RunnableConfig } from "@langchain/core/runnables";
import { ERROR, INTERRUPT, type PendingWrite, RESUME } from "@langchain/langgraph-checkpoint";
import { randomKey } from "../../client/base/bytes.js";
import { type Cairn, CairnError, isCairnError } from "../../client/index.js";
import { durabilityOf } from "./durability.js";
import type { FetchedCheckpoint } from "./read.js";
import type { Write } from "./records.js";
import { NULL_TASK, nextNodes } from "./status.js";
import { realSetTimeout, WorkUnderWay } from "./under-way.js";

/** How long an answer keeps others out, if its run dies or its step takes longer. */
const LEASE_SECONDS = 30;
/** LangGraph goes on straight after its read. A run that has neither started a step nor written by now has been rejected. */
const START_WITHIN_MS = 1000;
/** LangGraph writes a `Command` under `NULL_TASK`, or else under the ids of the interrupts that it answers. */
const INTERRUPT_ID = /^[0-9a-f]{32}$/;
const NOT_RESULTS = new Set([ERROR, "__error_source_node__", INTERRUPT, RESUME]);

type RunConfig = RunnableConfig & { writer?: object; control?: object };

interface Lease {
  checkpoint: string;
  holder: string;
  /** The tasks that were waiting, and have not yet come to an end in this run. */
  open: Set<string>;
  /** True once a task has failed or waits again, so that the thread will stay on this checkpoint. */
  stays: boolean;
  writes: Promise<unknown>[];
  /** Called when the run starts a step or hands something over, which shows that it uses the lease. */
  use(): void;
}

/**
 * Lets only one of two answers to a waiting thread run.
 *
 * LangGraph starts the interrupted node without waiting for the answer to be stored. The last call that it does wait
 * for is the read, which cannot tell whether an answer follows. So every run that reads a waiting thread asks for its
 * lease. A run that is refused is stopped when it hands over an answer, by an error that is thrown at once and not through
 * a promise. A run without an answer goes on, so a thread whose run died can be resumed with `null` without delay.
 *
 * At a breakpoint, or after an edit, going on is itself the answer and may hand over nothing. There the read fails.
 */
export class Answers {
  private readonly cairn: Cairn;
  /** By `config.metadata`, which identifies a run. */
  private readonly leases = new WeakMap<object, Lease>();
  private readonly refusals = new WeakMap<object, CairnError>();
  /** This saver's leases, until they have been used or given back. Reads wait for them. */
  private readonly undecided = new WorkUnderWay();

  constructor(cairn: Cairn) {
    this.cairn = cairn;
  }

  /** Reads the head of a root graph. If a run is reading and the thread waits, it asks for the lease too. */
  async read(
    config: RunConfig,
    session: string,
    readHead: () => Promise<FetchedCheckpoint | undefined>,
  ): Promise<FetchedCheckpoint | undefined> {
    const run = config.metadata;
    if (!run || !config.writer) return readHead();
    // LangGraph may have rejected an answer before handing it over. The corrected one must not meet that lease.
    await this.undecided.ended(session);
    const head = await readHead();
    const open = waitingTasks(head?.writes ?? []);
    if (!head || (open.size === 0 && !awaitsGoAhead(head))) return head;

    const lease = { checkpoint: head.raw.id, holder: randomKey(), open, stays: false, writes: [], use() {} };
    // With the durability "exit", LangGraph hands over nothing until the run has ended.
    const isSilent = open.size === 0 || durabilityOf(config) === "exit";
    try {
      const request = { holder: lease.holder, seconds: LEASE_SECONDS, version: head.leaseVersion };
      await this.cairn.checkpoints.lease(lease.checkpoint, request);
      this.leases.set(run, lease);
      // Only through its `control` does a silent run show that it has started: see `Breakpoints`.
      if (!isSilent || config.control) this.endIfUnused(session, lease);
      if (config.signal) this.endOnAbort(session, run, config.signal);
    } catch (error) {
      if (!isCairnError(error, "HEAD_MOVED", "NOT_FOUND")) throw error;
      if (isSilent) throw answeredElsewhere(session, error);
      this.refusals.set(run, answeredElsewhere(session, error));
    }
    return head;
  }

  /** Runs `store`, which stores a task's writes. Throws synchronously if they are an answer that must not run. */
  write(config: RunConfig, task: string, writes: PendingWrite[], store: () => Promise<void>): Promise<void> {
    const run = config.metadata;
    if (!run || config.configurable?.checkpoint_ns) return store();
    const has = (wanted: string): boolean => writes.some(([channel]) => channel === wanted);
    const refusal = this.refusals.get(run);
    if (refusal && has(RESUME) && (task === NULL_TASK || INTERRUPT_ID.test(task))) throw refusal;

    const stored = store();
    const lease = this.leases.get(run);
    if (!lease) return stored;
    lease.use();
    lease.writes.push(stored);
    // When a task fails, LangGraph stops the others.
    if (has(ERROR)) lease.open.clear();
    lease.open.delete(task);
    lease.stays ||= has(ERROR) || has(INTERRUPT);
    if (lease.open.size > 0 || !lease.stays) return stored;
    return this.stopped(config).then(() => stored);
  }

  /** Notes that a run saves a checkpoint. The head then moves on, so the lease of the old one no longer matters. */
  saving({ metadata, configurable }: RunConfig): void {
    if (!metadata || configurable?.checkpoint_ns) return;
    this.leases.get(metadata)?.use();
    this.leases.delete(metadata);
  }

  /** Notes that a run starts a step. */
  stepping({ metadata }: RunConfig): void {
    if (metadata) this.leases.get(metadata)?.use();
  }

  /** Notes that a run has stopped, perhaps with the thread still on the leased checkpoint. */
  async stopped({ metadata }: RunConfig): Promise<void> {
    const lease = metadata && this.leases.get(metadata);
    if (!lease) return;
    this.leases.delete(metadata);
    lease.use();
    await Promise.allSettled(lease.writes);
    await this.end(lease);
  }

  private endOnAbort(session: string, metadata: RunConfig["metadata"], signal: AbortSignal): void {
    signal.addEventListener("abort", () => this.undecided.add(session, this.stopped({ metadata })));
  }

  private endIfUnused(session: string, lease: Lease): void {
    const decided = new Promise<void>((resolve) => {
      const timer = realSetTimeout(() => resolve(this.end(lease)), START_WITHIN_MS);
      lease.use = () => resolve(clearTimeout(timer));
    });
    this.undecided.add(session, decided);
  }

  /** A failure is ignored, because the lease runs out anyway. */
  private async end({ checkpoint, holder }: Lease): Promise<void> {
    await this.cairn.checkpoints.lease(checkpoint, { holder, seconds: 0 }).catch(() => undefined);
  }
}

/** Whether a run has stopped at this checkpoint's breakpoint, or someone has edited a thread that has more to run. */
function awaitsGoAhead({ isAtBreakpoint, header }: FetchedCheckpoint): boolean {
  return isAtBreakpoint || (header.metadata?.source === "update" && nextNodes(header.checkpoint).length > 0);
}

/** The tasks that were interrupted, and have no result yet. */
function waitingTasks(writes: readonly Write[]): Set<string> {
  const waiting = new Set(writes.filter(({ channel }) => channel === INTERRUPT).map(({ task }) => task));
  for (const { task, channel } of writes) if (!NOT_RESULTS.has(channel)) waiting.delete(task);
  return waiting;
}

function answeredElsewhere(session: string, cause: CairnError): CairnError {
  const message = `Another run is answering the thread ${JSON.stringify(session)}, so this answer was not used (HEAD_MOVED)`;
  return new CairnError("HEAD_MOVED", message, {
    status: 409,
    hint: `Look at the thread's state again. If that run has died, answer again in ${LEASE_SECONDS} seconds.`,
    details: cause.details,
    requestId: cause.requestId,
    cause,
  });
}
