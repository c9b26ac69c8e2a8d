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
import type { Cairn, CairnOptions } from "../../client/index.js";
import { connect } from "../shared/client.js";
import { historiesAt } from "./history.js";
import { deserialise } from "./layout.js";
import { listCheckpoints } from "./listing.js";
import { type Known, Memory } from "./memory.js";
import { configOf, keyOf, placeOf, sessionOf, toName } from "./names.js";
import { type Opened, read, type Store, toPendingWrites, toTuple, unlessGone } from "./reader.js";
import { decodeRecords, isWrite } from "./records.js";
import { saveCheckpoint, saveWrites } from "./writer.js";

export interface CairnSaverOptions extends CairnOptions {
  serde?: SerializerProtocol;
  /**
   * When two runs go on from the same checkpoint at once: `branch` (the default) keeps both in the history, and the
   * last to save is the thread's state; `fail` makes the second to save fail with `HEAD_MOVED`.
   */
  onConflict?: "branch" | "fail";
  /** New threads become sub-sessions of this session, which must exist. A token that is limited to it is then enough. */
  parentSession?: string;
}

const CACHE_BYTES = 256 * 1024 * 1024;
const VERSION_FRACTIONS = 1e9;

/** A LangGraph checkpointer. A thread is the session of the same name. */
export class CairnSaver extends BaseCheckpointSaver {
  /** The saver's client, to fork, export or pin threads with. */
  readonly cairn: Cairn;
  private readonly store: Store;
  private readonly exclusive: boolean;
  /** LangGraph asks for a tuple's delta channels with that tuple's own config, and then they are at hand. */
  private readonly returned = new WeakMap<RunnableConfig, WeakRef<Known>>();

  constructor(options: CairnSaverOptions = {}) {
    super(options.serde);
    const { onConflict = "branch", parentSession, cacheBytes = CACHE_BYTES } = options;
    if (onConflict !== "branch" && onConflict !== "fail") {
      throw new TypeError(`onConflict must be "branch" or "fail", not ${JSON.stringify(onConflict)}`);
    }
    this.cairn = connect(options);
    this.store = { cairn: this.cairn, memory: new Memory(cacheBytes), saver: this, parentSession };
    this.exclusive = onConflict === "fail";
  }

  async getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    if (config.configurable?.thread_id === undefined) return undefined;
    const key = keyOf(config);
    const opened = await read(this.store, placeOf(config), key);
    if (!opened) return undefined;
    opened.known.addressed = key !== undefined;
    return this.tupleOf(opened, config);
  }

  async *list(config: RunnableConfig, options: CheckpointListOptions = {}): AsyncGenerator<CheckpointTuple> {
    for await (const opened of listCheckpoints(this.store, config, options)) yield await this.tupleOf(opened, config);
  }

  async put(
    config: RunnableConfig,
    checkpoint: Checkpoint,
    metadata: CheckpointMetadata,
    newVersions: ChannelVersions,
  ): Promise<RunnableConfig> {
    const address = { ...placeOf(config), key: toName(checkpoint.id) };
    const { exclusive } = this;
    await saveCheckpoint(this.store, {
      address,
      parentKey: keyOf(config),
      checkpoint,
      metadata,
      newVersions,
      exclusive,
    });
    return configOf(address, config.configurable?.thread_id);
  }

  async putWrites(config: RunnableConfig, writes: PendingWrite[], taskId: string, taskPath = ""): Promise<void> {
    const place = placeOf(config);
    const key = keyOf(config);
    if (key === undefined)
      throw new TypeError("configurable.checkpoint_id must name the checkpoint that was written to");
    await saveWrites(this.store, { ...place, key }, writes, { task: taskId, path: taskPath });
  }

  /** Deletes the thread's session. Its forks stay. */
  async deleteThread(threadId: string): Promise<void> {
    const session = sessionOf(threadId);
    await unlessGone(this.store, session, this.cairn.sessions.delete(session));
    this.store.memory.dropSession(session);
  }

  override async getDeltaChannelHistory(options: {
    config: RunnableConfig;
    channels: string[];
  }): Promise<Record<string, DeltaChannelHistory>> {
    const { config, channels } = options;
    if (channels.length === 0) return {};
    const known = this.returned.get(config)?.deref() ?? (await this.known(config));
    const histories = known && (await historiesAt(this.store, known, channels));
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

  private async known(config: RunnableConfig): Promise<Known | undefined> {
    if (config.configurable?.thread_id === undefined) return undefined;
    const place = placeOf(config);
    const key = keyOf(config);
    const held = key === undefined ? undefined : this.store.memory.get({ ...place, key });
    return held ?? (await read(this.store, place, key))?.known;
  }

  private async tupleOf(opened: Opened, config: RunnableConfig): Promise<CheckpointTuple> {
    const tuple = await toTuple(this.store, opened, config.configurable?.thread_id ?? undefined);
    this.returned.set(tuple.config, new WeakRef(opened.known));
    return tuple;
  }
}
