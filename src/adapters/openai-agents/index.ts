import type {
  AgentInputItem,
  SessionHistoryTransactionArgs,
  SessionHistoryTransactionAwareSession,
} from "@openai/agents-core";
import { sha256 } from "#crypto";
import { utf8Bytes } from "../../client/base/bytes.js";
import { type Cairn, CairnError, type CairnOptions, type SessionHandle } from "../../client/index.js";
import { concatBytes } from "../../protocol/delta.js";
import { connect, JSON_LINES } from "../shared/client.js";
import { retryOnHeadMoved } from "../shared/head-moved.js";
import { KeyedQueue } from "../shared/keyed-queue.js";
import { endsLine, splitLines } from "../shared/lines.js";
import { decodeItem, describeLines, encodeItems } from "./items.js";

export interface CairnSessionOptions extends CairnOptions {
  /** The default is `CAIRN_SESSION`, or else the session that the token is limited to. */
  session?: string;
}

/** The parts of a checkpoint. Any others that the session has are left as they are. */
interface Stored {
  /** A line for each item. */
  history?: Uint8Array | string;
  /** The digest of each transaction that was applied, by the digest of its id. */
  operations?: Record<string, string>;
  runState?: string;
}

type Changes = { [Name in keyof Stored]?: Stored[Name] | null };

const PARTS = ["history", "operations", "runState"] as const;
const DIGEST_DIGITS = 32;

/** A `Session` for OpenAI Agents. Each change of the conversation is a checkpoint. */
export class CairnSession implements SessionHistoryTransactionAwareSession {
  /** The session's client, to fork, export or delete it with. */
  readonly cairn: Cairn;
  private readonly handle: SessionHandle<Stored>;
  private readonly queue = new KeyedQueue();
  private id: string | undefined;
  /** The parts of the head that the handle last saw. Undefined before the first load, and after a failure. */
  private headParts: Stored | undefined;

  constructor(options: CairnSessionOptions = {}) {
    this.cairn = connect(options);
    this.id = options.session;
    this.handle = this.cairn.session<Stored>(options.session);
  }

  async getSessionId(): Promise<string> {
    this.id ??= await this.cairn.defaultSession();
    return this.id;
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

  /** Starts an empty conversation. The earlier checkpoints stay until they expire, or the session is deleted. */
  async clearSession(): Promise<void> {
    await this.change((stored) =>
      Object.keys(stored).length === 0 ? undefined : { history: null, operations: null, runState: null },
    );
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
      return { ...historyOf([...lines.slice(0, kept), ...added]), operations: { ...stored.operations, [id]: content } };
    });
  }

  /** Keeps an interrupted run, `result.state`, for any process to resume. Null forgets it. */
  async saveRunState(state: { toString(): string } | null): Promise<void> {
    const runState = state === null ? null : state.toString();
    await this.change((stored) => (runState === (stored.runState ?? null) ? undefined : { runState }));
  }

  /** The text for `RunState.fromString`, if a run is waiting. */
  async loadRunState(): Promise<string | undefined> {
    return (await this.queue.run("", () => this.load())).runState;
  }

  private async load(): Promise<Stored> {
    this.headParts = undefined;
    this.headParts = (await this.handle.load({ parts: PARTS }))?.parts ?? {};
    return this.headParts;
  }

  /**
   * Saves the changes that `plan` computes from the head's parts. If another process has moved the head, it plans
   * again.
   */
  private change(plan: (stored: Stored) => Changes | undefined | Promise<Changes | undefined>): Promise<void> {
    return this.queue.run("", () =>
      retryOnHeadMoved(async () => {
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
        await this.handle.save(changes, { contentTypes: { history: JSON_LINES } });
        this.headParts = Object.fromEntries(
          Object.entries({ ...stored, ...changes }).filter(([, part]) => part !== null),
        );
      }),
    );
  }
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
