import type { SessionKey, SessionStoreEntry } from "@anthropic-ai/claude-agent-sdk";
import type { LRUCache } from "lru-cache";
import { fromBase64, sha256 } from "#crypto";
import { randomKey } from "../../client/base/bytes.js";
import { lruCache } from "../../client/base/lru.js";
import { type Cairn, type Checkpoint, isCairnError, type PartInput, type SaveRequest } from "../../client/index.js";
import { isTransient } from "../../client/transport/retry.js";
import { concatBytes } from "../../protocol/delta.js";
import { MIB } from "../../protocol/limits.js";
import { JSON_LINES, unlessMissing } from "../shared/client.js";
import { retryOnHeadMoved } from "../shared/head-moved.js";
import { encodeLines, endsLine, parseLine, splitLines } from "../shared/lines.js";

const HISTORY = "history";
/** The summary quotes prompts, so it is stored as a part, which is encrypted, and not as metadata, which is not. */
const SUMMARY = "summary";
/** Estimates for the caches: the memory of one uuid, and of a transcript's entry apart from its uuids. */
const UUID_BYTES = 100;
const OVERHEAD_BYTES = 4096;
const UNCONFIRMED_BYTES = 32 * MIB;

/** One transcript, and the sessions that it lies under, outermost first. */
export interface Transcript {
  key: SessionKey;
  session: string;
  ancestors: string[];
  /** Whether the token may be limited to the outermost ancestor. */
  limited: boolean;
}

type Summary = Record<string, unknown>;

/** What an append needs to know about a transcript at its head. */
interface TranscriptState {
  head: string | null;
  size: number;
  endsLine: boolean;
  uuids: Set<string>;
  summary: Summary | undefined;
}

/**
 * A save whose outcome is unknown, after a timeout for instance, and the hash of the batch of entries that it carried.
 */
interface UnconfirmedSave {
  batch: string;
  request: SaveRequest;
  idempotencyKey: string;
}

/** Reads and extends transcripts. Calls for one transcript must not overlap. */
export class Transcripts {
  private readonly cairn: Cairn;
  private readonly states: LRUCache<string, TranscriptState>;
  /** Each cached state's bytes, while they fit. They are needed only if the server finds its own copy damaged. */
  private readonly copies: LRUCache<string, { state: TranscriptState; chunks: Uint8Array[] }>;
  private readonly unconfirmedSaves = lruCache<UnconfirmedSave>(UNCONFIRMED_BYTES);

  constructor(cairn: Cairn, cacheBytes: number) {
    this.cairn = cairn;
    this.states = lruCache(Math.ceil(cacheBytes / 2));
    this.copies = lruCache(Math.ceil(cacheBytes / 2));
  }

  async load(transcript: Transcript): Promise<SessionStoreEntry[] | null> {
    const { state, entries } = await this.read(transcript, undefined);
    return state.head === null ? null : entries;
  }

  /**
   * Appends the entries whose uuid is not in the transcript yet. The save sends `expectedHead`, so if another process
   * has appended the same entries meanwhile, it fails, and is planned again without them.
   */
  async append(transcript: Transcript, batch: readonly SessionStoreEntry[]): Promise<void> {
    if (await this.resendUnconfirmed(transcript, batch)) return;
    let state = this.states.get(transcript.session) ?? emptyState();
    await retryOnHeadMoved(async (lostRace) => {
      // If the cached state says that no entry is new, no save would check that state against the server. The
      // transcript may have been deleted or restored since, so read it again in that case too.
      if (lostRace || newEntries(batch, state).length === 0) ({ state } = await this.read(transcript, state));
      const entries = newEntries(batch, state);
      if (entries.length === 0) return;

      const lines = encodeLines(entries);
      const source = state.endsLine ? lines : concatBytes([Uint8Array.of(10), lines]);
      const { sha256: _, ...content } = await this.cairn.content.encode(HISTORY, { source, contentType: JSON_LINES });
      const parts: Record<string, PartInput> = { [HISTORY]: { ...content, append: true, offset: state.size } };
      const summary = await summarise(transcript.key, state.summary, entries);
      if (JSON.stringify(summary) !== JSON.stringify(state.summary)) parts[SUMMARY] = { json: summary };
      const { session, ancestors } = transcript;
      const parent = state.head === null ? null : undefined;
      const request = { session, parentSession: ancestors.at(-1), parent, expectedHead: state.head, parts };
      const idempotencyKey = randomKey();
      try {
        const saved = await this.save(request, idempotencyKey, ancestors).catch(async (error: unknown) => {
          if (!isCairnError(error, "BASE_GONE")) throw error;
          const whole = {
            source: concatBytes([...(await this.bytesOf(session, state)), source]),
            contentType: JSON_LINES,
          };
          parts[HISTORY] = await this.cairn.content.encode(HISTORY, whole);
          if (summary) parts[SUMMARY] = { json: summary };
          return this.save(request, idempotencyKey, ancestors);
        });
        this.advance(transcript, state, saved, source, entries, summary);
      } catch (error) {
        if (isTransient(error)) {
          const unconfirmed = { batch: await sha256(encodeLines(batch)), request, idempotencyKey };
          this.unconfirmedSaves.set(session, unconfirmed, {
            size: OVERHEAD_BYTES + 2 * JSON.stringify(request).length,
          });
        }
        throw error;
      }
    });
  }

  /** Undefined if the transcript has gone. */
  async summary(transcript: Transcript): Promise<Summary | undefined> {
    const head = await this.head(transcript, { part: [SUMMARY] });
    if (!head) return undefined;
    const stored = (await this.cairn.content.resolve(head, { names: [SUMMARY] })).get(SUMMARY);
    return stored ? (parseLine(stored.bytes) as Summary) : (await this.read(transcript, undefined)).state.summary;
  }

  /** The entries that were added after `known`, or all of them if the transcript did anything but grow. */
  private async read(
    transcript: Transcript,
    known: TranscriptState | undefined,
  ): Promise<{ state: TranscriptState; entries: SessionStoreEntry[] }> {
    const head = await this.head(transcript, { part: [HISTORY], have: known?.head ?? undefined });
    if (!head) {
      this.states.delete(transcript.session);
      this.copies.delete(transcript.session);
      return { state: emptyState(), entries: [] };
    }
    if (head.id === known?.head) return { state: known, entries: [] };
    const added = known?.endsLine ? appendedBytes(head, known) : undefined;
    const state = added && known ? known : emptyState();
    const bytes = added ?? (await this.cairn.content.resolve(head, { names: [HISTORY] })).get(HISTORY)?.bytes;
    const entries = splitLines(bytes ?? new Uint8Array()).flatMap(parseEntry);
    const summary = await summarise(transcript.key, state.summary, entries);
    this.advance(transcript, state, head, bytes ?? new Uint8Array(), entries, summary);
    return { state, entries };
  }

  /** A transcript's bytes at `state`, from the cache or else from the server, which throws if they are damaged. */
  private async bytesOf(session: string, state: TranscriptState): Promise<Uint8Array[]> {
    if (state.head === null || state.size === 0) return [];
    const copy = this.copies.get(session);
    return copy?.state === state ? copy.chunks : [await this.cairn.checkpoints.readPart(state.head, HISTORY)];
  }

  private head(
    { session, limited }: Transcript,
    query: { part: string[]; have?: string },
  ): Promise<Checkpoint | undefined> {
    const { cairn } = this;
    return unlessMissing(cairn.sessions.latest(session, { ...query, include: ["deltas"] }), {
      cairn,
      session,
      limited,
    });
  }

  /**
   * If `batch` repeats the batch of an unconfirmed save, sends that save again, and returns whether it is now stored.
   *
   * The Claude Agent SDK repeats a failed append, which would store entries without a uuid twice if the first save had
   * arrived. Resending is safe: the server replays a save that was applied, and checks `expectedHead` for one that was
   * not.
   */
  private async resendUnconfirmed({ session }: Transcript, batch: readonly SessionStoreEntry[]): Promise<boolean> {
    const unconfirmed = this.unconfirmedSaves.get(session);
    const stored =
      unconfirmed !== undefined &&
      unconfirmed.batch === (await sha256(encodeLines(batch))) &&
      (await this.cairn.checkpoints.save(unconfirmed.request, { idempotencyKey: unconfirmed.idempotencyKey }).then(
        () => true,
        (error: unknown) => {
          if (isTransient(error)) throw error;
          return false;
        },
      ));
    this.unconfirmedSaves.delete(session);
    return stored;
  }

  private async save(request: SaveRequest, idempotencyKey: string, ancestors: readonly string[]): Promise<Checkpoint> {
    try {
      return await this.cairn.checkpoints.save(request, { idempotencyKey });
    } catch (error) {
      if (ancestors.length === 0 || !isCairnError(error, "NOT_FOUND", "FORBIDDEN")) throw error;
    }
    // The parent session may be missing, because a subagent can write before its main transcript exists. Create it.
    for (const [depth, session] of ancestors.entries()) {
      await this.cairn.sessions.put(session, { parentSession: ancestors[depth - 1] });
    }
    return this.cairn.checkpoints.save(request, { idempotencyKey });
  }

  /** Updates `state` for the bytes and entries that `head` added, and caches it. */
  private advance(
    transcript: Transcript,
    state: TranscriptState,
    head: Checkpoint,
    added: Uint8Array,
    entries: SessionStoreEntry[],
    summary: Summary | undefined,
  ): void {
    const copy = state.size === 0 ? { state, chunks: [] } : this.copies.get(transcript.session);
    this.copies.delete(transcript.session);
    if (copy?.state === state) {
      copy.chunks.push(added);
      this.copies.set(transcript.session, copy, { size: OVERHEAD_BYTES + state.size + added.length });
    }
    state.head = head.id;
    state.size += added.length;
    state.endsLine = endsLine(added);
    state.summary = summary;
    for (const { uuid } of entries) if (uuid) state.uuids.add(uuid);
    this.states.delete(transcript.session);
    this.states.set(transcript.session, state, { size: OVERHEAD_BYTES + UUID_BYTES * state.uuids.size });
  }
}

function emptyState(): TranscriptState {
  return { head: null, size: 0, endsLine: true, uuids: new Set(), summary: undefined };
}

function newEntries(batch: readonly SessionStoreEntry[], state: TranscriptState): SessionStoreEntry[] {
  const inBatch = new Set<string>();
  return batch.filter(({ uuid }) => !uuid || (!state.uuids.has(uuid) && !inBatch.has(uuid) && inBatch.add(uuid)));
}

async function summarise(
  key: SessionKey,
  data: Summary | undefined,
  entries: SessionStoreEntry[],
): Promise<Summary | undefined> {
  if (key.subpath !== undefined) return undefined;
  // That SDK is only an ES module, so the CommonJS build could not load with an import at the top.
  const { foldSessionSummary } = await import("@anthropic-ai/claude-agent-sdk");
  return foldSessionSummary(data && { sessionId: key.sessionId, mtime: 0, data }, key, entries).data;
}

/**
 * The bytes appended since `known`, if the answer is a delta that copies all of `known` in order and then adds bytes.
 * Undefined if the transcript changed in any other way.
 */
function appendedBytes(head: Checkpoint, known: TranscriptState): Uint8Array | undefined {
  const { delta, base64, size } = head.parts[HISTORY] ?? {};
  if (delta?.base !== known.head || base64 === undefined) return undefined;
  let copied = 0;
  for (const op of delta.ops) {
    if (typeof op === "number" ? copied !== known.size : op[0] !== copied) return undefined;
    if (typeof op !== "number") copied += op[1];
  }
  const added = fromBase64(base64);
  return copied === known.size && copied + added.length === size ? added : undefined;
}

/** A transcript that was saved from Claude Code's own file may have broken lines. Claude Code skips them too. */
function parseEntry(line: Uint8Array): SessionStoreEntry[] {
  try {
    const entry = parseLine(line);
    return typeof entry === "object" && entry !== null ? [entry as SessionStoreEntry] : [];
  } catch (error) {
    if (error instanceof SyntaxError) return [];
    throw error;
  }
}
