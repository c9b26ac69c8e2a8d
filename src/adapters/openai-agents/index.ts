import type {
  AgentInputItem,
  SessionHistoryTransactionArgs,
  SessionHistoryTransactionAwareSession,
} from "@openai/agents-core";
import { sha256 } from "#crypto";
import { randomKey, utf8Bytes } from "../../client/base/bytes.js";
import { isCairnError, localError } from "../../client/base/errors.js";
import { checkNames } from "../../client/base/options.js";
import {
  type Cairn,
  CairnError,
  type CairnOptions,
  type SessionHandle,
  type SessionStatus,
} from "../../client/index.js";
import { concatBytes } from "../../protocol/delta.js";
import { connect, defaultSessionIfAny, JSON_LINES } from "../shared/client.js";
import { retryOnHeadMoved } from "../shared/head-moved.js";
import { KeyedQueue } from "../shared/keyed-queue.js";
import { endsLine, splitLines } from "../shared/lines.js";
import { eraseConversation } from "./erase.js";
import { decodeItem, describeLines, encodeItems } from "./items.js";

export interface CairnSessionOptions extends CairnOptions {
  /** The default is `CAIRN_SESSION`, or else the session that the token is limited to, or else a new random id. */
  sessionId?: string;
  /** The same as `sessionId`, under the name that the rest of Cairn uses. */
  session?: string;
  /** The items that the conversation starts with, if the session has nothing saved when it is first used. */
  initialItems?: AgentInputItem[];
  /** Accepted so that the options of a `MemorySession` fit. This session has nothing to log: it throws every failure. */
  logger?: unknown;
}

/** The parts of a checkpoint. Any others that the session has are left as they are. */
interface Stored {
  /** A line for each item. */
  history?: Uint8Array | string;
  /** The digests of the latest transactions that were applied, by the digests of their ids, oldest first. */
  operations?: Record<string, string>;
  runState?: string;
}

type Changes = { [Name in keyof Stored]?: Stored[Name] | null };
type Plan = (stored: Stored) => Changes | undefined | Promise<Changes | undefined>;

const SAVE_OPTIONS = { contentTypes: { history: JSON_LINES } };
const PARTS = ["history", "operations", "runState"] as const;
/** The tag of a checkpoint that saved a waiting run. */
const RUN_STATE_TAG = "run-state";
/** For a shorter state, finding the last one would cost more than it saves. */
const LONG_RUN_STATE = 8192;
const DIGEST_DIGITS = 32;
/** The runner repeats a transaction only when it retries or resumes the run that made it, so old ones can be forgotten. */
const REMEMBERED_OPERATIONS = 1000;

/** A `Session` for OpenAI Agents. Each change of the conversation is a checkpoint. */
export class CairnSession implements SessionHistoryTransactionAwareSession {
  /** The session's client, to fork, export or delete it with. */
  readonly cairn: Cairn;
  private readonly queue = new KeyedQueue();
  private readonly givenId: string | undefined;
  private readonly initialLines: Uint8Array[];
  private opening: Promise<{ id: string; handle: SessionHandle<Stored> }> | undefined;
  /** The parts of the head that the handle last saw. Undefined before the first load, and after a failure. */
  private headParts: Stored | undefined;

  constructor(options: CairnSessionOptions = {}) {
    this.cairn = connect("new CairnSession()", options, ["sessionId", "session", "initialItems", "logger"]);
    checkNames("new CairnSession()", options, ["sessionId", "session"]);
    this.givenId = options.sessionId ?? options.session;
    if (this.givenId !== (options.session ?? options.sessionId)) {
      throw localError("BAD_REQUEST", "new CairnSession() was given a sessionId and a session that differ");
    }
    this.initialLines = encodeItems(options.initialItems ?? []);
  }

  async getSessionId(): Promise<string> {
    return this.givenId ?? (await this.open()).id;
  }

  async getItems(limit?: number): Promise<AgentInputItem[]> {
    if (limit !== undefined && limit <= 0) return [];
    const lines = linesOf(await this.queue.run("", () => this.load()));
    return lines.slice(limit === undefined ? 0 : -limit).map(decodeItem);
  }

  async addItems(items: AgentInputItem[]): Promise<void> {
    const added = encodeItems(items);
    if (added.length > 0) await this.change((stored) => historyOf([...linesOf(stored), ...added]));
  }

  async popItem(): Promise<AgentInputItem | undefined> {
    let popped: Uint8Array | undefined;
    await this.change((stored) => {
      const lines = linesOf(stored);
      popped = lines.pop();
      return popped && historyOf(lines);
    });
    return popped && decodeItem(popped);
  }

  /** Erases the conversation and any waiting run from every checkpoint, pinned or not. It needs the scope `delete`. */
  async clearSession(): Promise<void> {
    const dropParts = (): Promise<void> =>
      this.commit((stored) =>
        Object.keys(stored).length === 0 ? undefined : { history: null, operations: null, runState: null },
      );
    await this.queue.run("", async () => {
      this.headParts = undefined;
      await eraseConversation(this.cairn, (await this.open()).id, PARTS, dropParts);
      this.headParts = undefined;
    });
  }

  /**
   * Replaces the history in one save. Without this method the runner would clear the session and then fill it again.
   */
  async replaceHistoryWithCompaction(items: AgentInputItem[]): Promise<void> {
    const lines = encodeItems(items);
    await this.change(() => historyOf(lines));
  }

  async applyHistoryTransaction({ operationId, transaction }: SessionHistoryTransactionArgs): Promise<void> {
    if (typeof operationId !== "string" || operationId.trim() === "") {
      throw new TypeError("A history transaction's operationId must be a string that is not empty");
    }
    if (transaction?.type !== "append_items" && transaction?.type !== "replace_suffix") {
      throw new TypeError("A history transaction's type must be append_items or replace_suffix");
    }
    const appends = transaction.type === "append_items";
    const suffix = encodeItems(appends ? [] : transaction.expectedSuffix);
    const added = encodeItems(appends ? transaction.items : transaction.replacement);
    await this.change(async (stored) => {
      const id = await digest(JSON.stringify(operationId));
      const content = await digest(`${appends}${describeLines(suffix)}${describeLines(added)}`);
      const applied = stored.operations?.[id];
      if (applied === content) return undefined;
      if (applied !== undefined) {
        const message = `The operation ${JSON.stringify(operationId)} was already applied with another transaction`;
        throw new CairnError("IDEMPOTENCY_MISMATCH", message, { status: 409 });
      }
      const lines = linesOf(stored);
      const kept = Math.max(0, lines.length - suffix.length);
      if (describeLines(lines.slice(kept)) !== describeLines(suffix)) {
        throw new CairnError("CONFLICT", "The history does not end with the transaction's expectedSuffix", {
          status: 409,
        });
      }
      const latest = [...Object.entries(stored.operations ?? {}), [id, content]].slice(-REMEMBERED_OPERATIONS);
      const operations = Object.fromEntries(latest);
      return { ...historyOf([...lines.slice(0, kept), ...added]), operations };
    });
  }

  /** Keeps an interrupted run, `result.state`, for any process to resume. Null forgets it. */
  async saveRunState(state: { toString(): string } | null): Promise<void> {
    const runState = state === null ? null : state.toString();
    await this.change(async (stored) => {
      if (runState === (stored.runState ?? null)) return undefined;
      if (stored.runState === undefined && runState && runState.length > LONG_RUN_STATE) await this.readLastRunState();
      return { runState };
    });
  }

  /** The text for `RunState.fromString`, if a run is waiting. */
  async loadRunState(): Promise<string | undefined> {
    return (await this.queue.run("", () => this.load())).runState;
  }

  /** Finds the session's id and stores the initial items, once. After a failure, the next call tries again. */
  private open(): Promise<{ id: string; handle: SessionHandle<Stored> }> {
    this.opening ??= (async () => {
      const id = this.givenId ?? (await defaultSessionIfAny(this.cairn)) ?? randomKey();
      const handle = this.cairn.session<Stored>(id);
      if (this.initialLines.length === 0) return { id, handle };
      await retryOnHeadMoved(async () => {
        if (!(await handle.load({ parts: [] }))) await handle.save(historyOf(this.initialLines), SAVE_OPTIONS);
      });
      return { id, handle };
    })().catch((error: unknown) => {
      this.opening = undefined;
      throw error;
    });
    return this.opening;
  }

  private async load(): Promise<Stored> {
    const { handle } = await this.open();
    this.headParts = undefined;
    this.headParts = (await handle.load({ parts: PARTS }))?.parts ?? {};
    return this.headParts;
  }

  /**
   * A run's state repeats the history, but in the runner's own spelling, so only long items can be copied from there. The
   * state of the last run that waited has the rest. Reading it makes it the base of the next save's delta.
   */
  private async readLastRunState(): Promise<void> {
    const { id, handle } = await this.open();
    try {
      const query = { session: id, namespace: "", tag: RUN_STATE_TAG, limit: 1 };
      const [last] = (await this.cairn.checkpoints.list(query).page()).items;
      if (last) await handle.read(last.id, { parts: ["runState"] });
    } catch (error) {
      if (!isCairnError(error, "NOT_FOUND", "FORBIDDEN", "DATA_CORRUPT")) throw error;
    }
  }

  private change(plan: Plan): Promise<void> {
    return this.queue.run("", () => this.commit(plan));
  }

  /**
   * Saves the changes that `plan` computes from the head's parts. If another process has moved the head, it plans
   * again.
   */
  private async commit(plan: Plan): Promise<void> {
    const { handle } = await this.open();
    await retryOnHeadMoved(async () => {
      let stored = this.headParts;
      // Plan on the cached parts first: if they are out of date, the save fails and this runs again. But if the plan
      // throws or changes nothing, no save checks them, so load the head and plan once more.
      let changes =
        stored &&
        (await Promise.resolve(stored)
          .then(plan)
          .catch(() => undefined));
      if (!changes) {
        stored = await this.load();
        changes = await plan(stored);
      }
      if (!changes) return;
      this.headParts = undefined;
      await handle.save(changes, {
        ...SAVE_OPTIONS,
        status: statusAfter(stored, changes),
        ...(changes.runState && { tags: [RUN_STATE_TAG] }),
      });
      this.headParts = Object.fromEntries(
        Object.entries({ ...stored, ...changes }).filter(([, part]) => part !== null),
      );
    });
  }
}

/** A session waits for as long as it has a run's state. Any other change leaves its status alone. */
function statusAfter(stored: Stored | undefined, { runState }: Changes): SessionStatus | undefined {
  if (runState) return "waiting";
  return runState === null && stored?.runState !== undefined ? "running" : undefined;
}

function linesOf({ history = "" }: Stored): Uint8Array[] {
  const bytes = typeof history === "string" ? utf8Bytes(history) : history;
  if (!(bytes instanceof Uint8Array))
    throw new TypeError("The session's part history must be JSON lines, not one JSON value");
  return splitLines(endsLine(bytes) ? bytes : concatBytes([bytes, Uint8Array.of(10)]));
}

function historyOf(lines: Uint8Array[]): Changes {
  return { history: concatBytes(lines) };
}

async function digest(text: string): Promise<string> {
  return (await sha256(utf8Bytes(text))).slice(0, DIGEST_DIGITS);
}
