import type { RunnableConfig } from "@langchain/core/runnables";
import {
  BaseCheckpointSaver,
  type ChannelVersions,
  type Checkpoint,
  type CheckpointListOptions,
  type CheckpointMetadata,
  type CheckpointTuple,
  type DeltaChannelHistory,
  type PendingWrite,
  type SerializerProtocol,
} from "@langchain/langgraph-checkpoint";
import { checkNames, checkOptions } from "../../client/base/options.js";
import type { Cairn, CairnOptions, Retention } from "../../client/index.js";
import { connect, ERASE } from "../shared/client.js";
import { Answers } from "./answers.js";
import { Breakpoints } from "./breakpoints.js";
import { CheckpointCache, type RawCheckpoint } from "./cache.js";
import { historiesAt } from "./history.js";
import { Inbox, type InboxOptions } from "./inbox.js";
import { LateValues } from "./late-values.js";
import { deserialise } from "./layout.js";
import { listCheckpoints, spansThreads } from "./listing.js";
import { configOf, keyOf, toName } from "./names.js";
import { areRepeatable, Outbox } from "./outbox.js";
import {
  type FetchedCheckpoint,
  read,
  type SaverContext,
  toPendingWrites,
  toTuple,
  unlessThreadMissing,
} from "./read.js";
import { decodeRecords, isWrite } from "./records.js";
import { callAfresh, rootKeyOf } from "./roles.js";
import { Runs } from "./runs.js";
import { saveCheckpoint, saveWrites } from "./save.js";
import { ExactSerialiser } from "./serialiser.js";
import { ThreadBytes } from "./thread-bytes.js";
import { Threads } from "./threads.js";
import { checkpointOf, forkThread, type ThreadForkOptions } from "./time-travel.js";

export interface CairnSaverOptions extends CairnOptions, InboxOptions {
  serde?: SerializerProtocol;
  /**
   * When two runs go on from the same checkpoint at once: `fail` (the default) makes the second to save fail with
   * `HEAD_MOVED`; `branch` keeps both in the history, and the last to save is the thread's state.
   */
  onConflict?: "branch" | "fail";
  /** New threads become sub-sessions of this session, which must exist. A token that is limited to it is then enough. */
  parentSession?: string;
  /** How long a thread keeps its checkpoints, and how many. A thread that has a retention of its own keeps that. */
  retention?: Retention;
}

export { type CopyOptions, type CopyReport, copyThreads } from "./copy.js";
export type { ThreadForkOptions };

const CACHE_BYTES = 256 * 1024 * 1024;
/** The threads' recent values may take this share of `cacheBytes` again. Most of them are bytes that the cache has too. */
const RECENT_SHARE = 0.5;
const VERSION_FRACTIONS = 1e9;

/** A LangGraph checkpointer. A thread is the session of the same name. */
export class CairnSaver extends BaseCheckpointSaver {
  /** The saver's client, to fork, export or pin threads with. */
  readonly cairn: Cairn;
  private readonly context: SaverContext;
  private readonly failsOnConflict: boolean;
  private readonly threads: Threads;
  private readonly inbox: Inbox;
  private readonly runs = new Runs();
  private readonly answers: Answers;
  private readonly breakpoints: Breakpoints;
  private readonly lateValues = new LateValues();
  /**
   * The checkpoint behind each config that the saver has returned. LangGraph passes that same config object when it
   * asks for the tuple's delta channels, so they need no second request.
   */
  private readonly rawByConfig = new WeakMap<RunnableConfig, WeakRef<RawCheckpoint>>();

  constructor(options: CairnSaverOptions = {}) {
    super(options.serde ?? new ExactSerialiser());
    this.cairn = connect("new CairnSaver()", options, [
      "serde",
      "onConflict",
      "parentSession",
      "retention",
      "labels",
      "waitsBefore",
    ]);
    checkNames("new CairnSaver()", options, ["parentSession"]);
    const { onConflict = "fail", parentSession, retention, cacheBytes = CACHE_BYTES } = options;
    if (onConflict !== "branch" && onConflict !== "fail") {
      throw new TypeError(`onConflict must be "branch" or "fail", not ${JSON.stringify(onConflict)}`);
    }
    if (retention !== undefined) checkRetention(retention);
    const { cairn } = this;
    const cache = new CheckpointCache(cacheBytes);
    const threadBytes = new ThreadBytes(cairn, cache, cacheBytes * RECENT_SHARE);
    const outbox = new Outbox(({ session, namespace, key }, attachments) =>
      threadBytes.share({ session, namespace }, (sharing) =>
        cairn.content.attach(session, { namespace, key, parentSession }, attachments, {
          ...sharing,
          repeatable: areRepeatable(attachments),
        }),
      ),
    );
    this.context = { cairn, cache, threadBytes, outbox, saver: this, parentSession, retention };
    this.threads = new Threads(this.cairn, parentSession);
    this.answers = new Answers(cairn);
    this.breakpoints = new Breakpoints(outbox, this.answers);
    this.inbox = new Inbox(options);
    this.failsOnConflict = onConflict === "fail";
  }

  async getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    if (config.configurable?.thread_id === undefined) return undefined;
    const key = keyOf(config);
    const place = await this.threads.placeOf(config);
    if (place.namespace === "") await this.breakpoints.marked(place.session);
    const fetch = (): ReturnType<typeof read> => read(this.context, place, key);
    const mayAnswer = this.failsOnConflict && key === undefined && place.namespace === "";
    const fetched = await (mayAnswer ? this.answers.read(config, place.session, fetch) : fetch());
    this.inbox.noteCheckpoint(config, place, fetched !== undefined);
    this.breakpoints.watch(config, place, fetched?.header.metadata);
    if (key === undefined) this.runs.readLatest(config, place, fetched?.raw.key, fetched?.writes);
    else this.runs.readById(config, { ...place, key });
    if (!fetched) return undefined;
    if (fetched.isReplay) this.runs.readReplay(fetched.raw);
    const root = rootKeyOf(config);
    const isOfEarlierCall = place.namespace !== "" && toName(fetched.header.metadata?.parents?.[""] ?? "") !== root;
    if (key === undefined && isOfEarlierCall && this.runs.isReplay(place.session, root)) callAfresh(config);
    const tuple = await this.tupleOf(fetched, config);
    this.lateValues.read(config, tuple.checkpoint);
    return tuple;
  }

  async *list(config: RunnableConfig, options: CheckpointListOptions = {}): AsyncGenerator<CheckpointTuple> {
    const threadId = config.configurable?.thread_id;
    const session = spansThreads(config, options) ? undefined : await this.threads.sessionOf(threadId);
    for await (const fetched of listCheckpoints(this.context, session, config, options))
      yield await this.tupleOf(fetched, config);
  }

  async put(
    config: RunnableConfig,
    handedOver: Checkpoint,
    givenMetadata: CheckpointMetadata,
    newVersions: ChannelVersions,
  ): Promise<RunnableConfig> {
    const { checkpoint, metadata } = this.lateValues.asItWas(config, {
      checkpoint: handedOver,
      metadata: givenMetadata,
    });
    this.answers.saving(config);
    const address = { ...(await this.threads.placeOf(config)), key: toName(checkpoint.id) };
    const parentKey = keyOf(config);
    const startsSubgraph = address.namespace !== "" && parentKey === undefined && metadata?.parents?.[""] !== undefined;
    const continues = this.runs.continuesThread(config, address, parentKey, metadata);
    const save = saveCheckpoint(this.context, {
      address,
      parentKey,
      parentWrites: this.runs.writesSeen(config, address, parentKey),
      checkpoint,
      metadata,
      newVersions,
      sessionFields: this.inbox.sessionFields(config, address, checkpoint, metadata),
      needsThread: startsSubgraph && this.runs.hadState(address.session),
      exclusive: this.failsOnConflict && continues,
      after: this.runs.rootSave(config, address),
    });
    this.inbox.noteCheckpoint(config, address, true);
    this.runs.saving(config, address, save);
    await save;
    this.runs.saved(config, address, continues);
    await this.breakpoints.saved(config, address, checkpoint, metadata);
    return configOf(address, config.configurable?.thread_id);
  }

  /** Not `async`, because only an error that is thrown at once stops a refused answer before its node runs. */
  putWrites(config: RunnableConfig, writes: PendingWrite[], taskId: string, taskPath = ""): Promise<void> {
    this.inbox.refuseAnswerToNothing(config, taskId, writes);
    this.lateValues.writing(config, writes);
    const stored = this.answers.write(config, taskId, writes, () => this.storeWrites(config, writes, taskId, taskPath));
    return this.breakpoints.writing(config, writes, stored);
  }

  /** Deletes the thread's session, even if it has pinned checkpoints. Its forks stay. */
  async deleteThread(threadId: string): Promise<void> {
    const session = await this.threads.sessionOf(threadId);
    await this.breakpoints.marked(session);
    await unlessThreadMissing(this.context, session, this.cairn.sessions.delete(session, ERASE));
    this.context.cache.dropSession(session);
    this.context.threadBytes.drop(session);
  }

  /**
   * Starts a new thread from the checkpoint that `config` names, or from where its thread stands. Returns the new
   * thread's config.
   *
   * @example
   * await graph.invoke(null, await saver.fork(snapshot.config, { threadId: "what-if" }));
   */
  async fork(config: RunnableConfig, options: ThreadForkOptions): Promise<RunnableConfig> {
    await forkThread(this.context, this.threads, config, options);
    return { configurable: { thread_id: options.threadId } };
  }

  /** Takes a thread back to the checkpoint that `config` names, and returns the thread's config. Nothing is deleted. */
  async rewind(config: RunnableConfig): Promise<RunnableConfig> {
    await this.cairn.checkpoints.restore((await this.checkpointOf(config)).id);
    return { configurable: { thread_id: config.configurable?.thread_id } };
  }

  /** Keeps the checkpoint that `config` names, or where its thread stands, from expiring. Its subgraphs are kept too. */
  async pin(config: RunnableConfig): Promise<void> {
    await this.cairn.checkpoints.update((await this.checkpointOf(config)).id, { pinned: true });
  }

  /** Cairn's own description of that checkpoint. Its `id` is what `cairn.checkpoints`, shares and the CLI take. */
  checkpointOf(config: RunnableConfig): ReturnType<typeof checkpointOf> {
    return checkpointOf(this.context, this.threads, config);
  }

  override async getDeltaChannelHistory(options: {
    config: RunnableConfig;
    channels: string[];
  }): Promise<Record<string, DeltaChannelHistory>> {
    const { config, channels } = options;
    if (channels.length === 0) return {};
    const raw = this.rawByConfig.get(config)?.deref() ?? (await this.findRaw(config));
    const histories = raw && (await historiesAt(this.context, raw, channels));
    const result: [string, DeltaChannelHistory][] = [];
    for (const channel of channels) {
      const records = decodeRecords(histories?.get(channel) ?? new Uint8Array());
      const seed = records.find((record) => !isWrite(record));
      const writes = await toPendingWrites(this.serde, records.filter(isWrite));
      result.push([channel, seed ? { seed: await deserialise(this.serde, seed), writes } : { writes }]);
    }
    return Object.fromEntries(result);
  }

  /** The next whole number with a random fraction, so that two branches do not give one version to different values. */
  override getNextVersion(current: number | undefined): number {
    const fraction = Math.floor(Math.random() * VERSION_FRACTIONS) / VERSION_FRACTIONS;
    return Number((Math.floor(super.getNextVersion(current)) + fraction).toFixed(9));
  }

  private async storeWrites(
    config: RunnableConfig,
    writes: PendingWrite[],
    taskId: string,
    taskPath: string,
  ): Promise<void> {
    const place = await this.threads.placeOf(config);
    const key = keyOf(config);
    if (key === undefined)
      throw new TypeError("configurable.checkpoint_id must name the checkpoint that was written to");
    const address = { ...place, key };
    const saved = await this.inbox.saveInOrder(place, { task: taskId, writes }, () =>
      saveWrites(this.context, address, writes, { task: taskId, path: taskPath }),
    );
    this.runs.wrote(config, address, saved);
  }

  private async findRaw(config: RunnableConfig): Promise<RawCheckpoint | undefined> {
    if (config.configurable?.thread_id === undefined) return undefined;
    const place = await this.threads.placeOf(config);
    const key = keyOf(config);
    const cached = key === undefined ? undefined : this.context.cache.get({ ...place, key });
    return cached ?? (await read(this.context, place, key))?.raw;
  }

  private async tupleOf(fetched: FetchedCheckpoint, config: RunnableConfig): Promise<CheckpointTuple> {
    const tuple = await toTuple(this.context, fetched, config.configurable?.thread_id ?? undefined);
    this.rawByConfig.set(tuple.config, new WeakRef(fetched.raw));
    return tuple;
  }
}

/** The server would refuse a wrong value too, but only in the middle of a run. */
function checkRetention(retention: Retention): void {
  checkOptions("new CairnSaver({ retention })", retention, ["maxAgeSeconds", "maxCount"]);
  for (const [name, value] of Object.entries(retention)) {
    if (value === undefined || value === null || (Number.isSafeInteger(value) && value > 0)) continue;
    throw new TypeError(`retention.${name} must be a whole number above 0, not ${JSON.stringify(value)}`);
  }
}
