import type { SessionKey, SessionStore, SessionStoreEntry, SessionSummaryEntry } from "@anthropic-ai/claude-agent-sdk";
import { checkNames, givenFields } from "../../client/base/options.js";
import { type Cairn, CairnError, type CairnOptions } from "../../client/index.js";
import { plainJson } from "../../client/json/writer.js";
import { connect, defaultSessionIfAny, ERASE, unlessMissing } from "../shared/client.js";
import { KeyedQueue } from "../shared/keyed-queue.js";
import { mainName, projectPrefix, transcriptName, unescapeSegment } from "./names.js";
import { Projects } from "./projects.js";
import { type Transcript, Transcripts } from "./transcripts.js";

export interface CairnSessionStoreOptions extends CairnOptions {
  /**
   * Keeps all transcripts as sub-sessions of this session, so that a token limited to it is enough.
   * The default is `CAIRN_SESSION`, or else the session that the token is limited to, or else none.
   */
  session?: string;
}

const CACHE_BYTES = 64 * 1024 * 1024;
const PARALLEL_SUMMARIES = 8;

/** The first entry after a compaction has no parent, like the first of a conversation. */
const isCompaction = ({ subtype }: SessionStoreEntry): boolean => subtype === "compact_boundary";

/** A `SessionStore` for the Claude Agent SDK. Each transcript is a session, and each append a checkpoint. */
export class CairnSessionStore implements SessionStore {
  /** The store's client, to fork, export or pin transcripts with. */
  readonly cairn: Cairn;
  private readonly transcripts: Transcripts;
  private readonly projects: Projects;
  private readonly queue = new KeyedQueue();
  private root: Promise<string | undefined> | undefined;

  constructor(options: CairnSessionStoreOptions = {}) {
    this.cairn = connect("new CairnSessionStore()", options, ["session"]);
    checkNames("new CairnSessionStore()", options, ["session"]);
    this.transcripts = new Transcripts(this.cairn, options.cacheBytes ?? CACHE_BYTES);
    this.projects = new Projects(this.cairn);
    if (options.session !== undefined) this.root = Promise.resolve(options.session);
  }

  async append(key: SessionKey, entries: SessionStoreEntry[]): Promise<void> {
    if (entries.length === 0) return;
    // Copy the entries now: the append may wait in the queue, and meanwhile the caller may change them.
    const batch: SessionStoreEntry[] = JSON.parse(plainJson(entries, "entries"));
    const isNew =
      key.subpath === undefined && batch.find(({ uuid }) => uuid)?.parentUuid === null && !batch.some(isCompaction);
    await this.enqueue(key, (transcript) => this.transcripts.append(transcript, batch), isNew);
  }

  async load(key: SessionKey): Promise<SessionStoreEntry[] | null> {
    return this.enqueue(key, (transcript) => this.transcripts.load(transcript));
  }

  async listSessions(projectKey: string): Promise<{ sessionId: string; mtime: number }[]> {
    const root = await this.findRoot();
    const found = await this.listTranscripts(projectPrefix(root, projectKey), root, root);
    return found
      .filter(({ rest }) => !rest.includes("/"))
      .map(({ rest, mtime }) => ({ sessionId: unescapeSegment(rest), mtime }));
  }

  async listSessionSummaries(projectKey: string): Promise<SessionSummaryEntry[]> {
    const waiting = (await this.listSessions(projectKey)).values();
    const summaries: SessionSummaryEntry[] = [];
    const work = async (): Promise<void> => {
      for (const { sessionId, mtime } of waiting) {
        const data = await this.enqueue({ projectKey, sessionId }, (transcript) =>
          this.transcripts.summary(transcript),
        );
        if (data) summaries.push({ sessionId, mtime, data });
      }
    };
    await Promise.all(Array.from({ length: PARALLEL_SUMMARIES }, work));
    return summaries;
  }

  /**
   * Erases a transcript, even if it has pinned checkpoints. Deleting a main transcript also deletes its subkeys, such
   * as the transcripts of its subagents.
   */
  async delete(key: SessionKey): Promise<void> {
    const { cairn } = this;
    await this.enqueue(key, async (transcript) => {
      const { session, limited } = transcript;
      const deleted = await unlessMissing(cairn.sessions.delete(session, ERASE), { cairn, session, limited });
      if (!deleted) await this.refuseIfStoredElsewhere(transcript);
    });
  }

  async listSubkeys(key: { projectKey: string; sessionId: string }): Promise<string[]> {
    const root = await this.findRoot();
    const main = mainName(root, await this.projects.locate(root, key));
    return (await this.listTranscripts(`${main}/`, main, root)).map(({ rest }) => unescapeSegment(rest));
  }

  /** The name of the session that holds a transcript, for the SDK and the CLI. */
  async sessionOf(key: SessionKey): Promise<string> {
    const root = await this.findRoot();
    return transcriptName(root, await this.projects.locate(root, key));
  }

  /**
   * Fails if a transcript that this store does not have lies under another root, as it does when it was written with
   * another `CAIRN_SESSION`. The caller would otherwise believe it erased. It may be another job's, so it is not deleted.
   */
  private async refuseIfStoredElsewhere({ key, session }: Transcript): Promise<void> {
    const name = transcriptName(undefined, key);
    for await (const { id } of this.cairn.sessions.list({ search: name, limit: 100 })) {
      if (id === session || !`/${id}`.endsWith(`/${name}`)) continue;
      const store = id === name ? "no session" : `the session ${JSON.stringify(id.slice(0, -name.length - 1))}`;
      const message = `The transcript was not deleted: it is stored as ${JSON.stringify(id)}, outside this store`;
      throw new CairnError("CONFLICT", message, {
        status: 409,
        hint: `Delete it through a store with ${store}, which the option session or CAIRN_SESSION sets.`,
        details: { session: id },
      });
    }
  }

  /** The transcripts whose names start with `prefix`. A session that only has sub-sessions is not one. */
  private async listTranscripts(
    prefix: string,
    parentSession: string | undefined,
    root: string | undefined,
  ): Promise<{ rest: string; mtime: number }[]> {
    const { cairn } = this;
    const request = cairn.sessions.list(givenFields({ prefix, parentSession, limit: 100 })).toArray();
    const sessions = await (parentSession === undefined
      ? request
      : unlessMissing(request, { cairn, session: parentSession, limited: root !== undefined }));
    return (sessions ?? [])
      .filter(({ head }) => head !== null)
      .map(({ id, lastActivityAt }) => ({ rest: id.slice(prefix.length), mtime: Date.parse(lastActivityAt) }));
  }

  /**
   * Runs `work` after the earlier calls for the same transcript. A main transcript and its subkeys share one queue, so
   * that a delete cannot overtake a subagent's append.
   */
  private async enqueue<Result>(
    key: SessionKey,
    work: (transcript: Transcript) => Promise<Result>,
    isNew = false,
  ): Promise<Result> {
    const { projectKey, sessionId, subpath } = key;
    return this.queue.run(mainName(undefined, { projectKey: "", sessionId }), async () => {
      const root = await this.findRoot();
      const fixed = await this.projects.locate(root, { projectKey, sessionId, subpath }, isNew);
      const ancestors = [root, subpath === undefined ? undefined : mainName(root, fixed)].filter(
        (name) => name !== undefined,
      );
      return work({ key: fixed, session: transcriptName(root, fixed), ancestors, limited: root !== undefined });
    });
  }

  /**
   * The session that all transcripts are kept under, or undefined for none. A failed request is tried again next time.
   */
  private findRoot(): Promise<string | undefined> {
    this.root ??= defaultSessionIfAny(this.cairn).catch((error: unknown) => {
      this.root = undefined;
      throw error;
    });
    return this.root;
  }
}
