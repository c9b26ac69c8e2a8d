import type { RunnableConfig } from "@langchain/core/runnables";
import type { CheckpointMetadata } from "@langchain/langgraph-checkpoint";
import { LRUCache } from "lru-cache";
import type { Address, Place } from "./names.js";
import type { Write } from "./records.js";

/** What one call of `invoke` or `stream` knows of its thread. */
interface Run {
  /** The checkpoint that the run takes to be the thread's latest. Undefined if it asked for one by id. */
  latest?: string;
  /** If the run read that checkpoint: the pending writes that it read with it, followed by its own. */
  writes?: Write[];
}

const REMEMBERED = 10_000;

/**
 * Tells a `put` that continues a thread from one that branches it on purpose.
 *
 * LangGraph calls `put` in the same way for both. The difference is in how the caller came by the parent: a run that
 * continues asked for the latest checkpoint, and time travel asked for one by id. So this class notes every read.
 *
 * LangGraph passes the same `config.metadata` object to all the calls of one run, which identifies the run. A caller
 * without one, such as `updateState`, is judged by how this saver last read the parent.
 *
 * Only the root graph is tracked. Its checkpoints decide which of two runs the thread continues with. A run's subgraphs
 * wait for that decision: see `rootSave`.
 */
export class Runs {
  private readonly runs = new WeakMap<object, Run>();
  /** Each run's last save of a root graph, by session. */
  private readonly rootSaves = new WeakMap<object, Map<string, Promise<void>>>();
  private readonly takenAsLatest = new LRUCache<string, true>({ max: REMEMBERED });
  private readonly threadsWithState = new LRUCache<string, true>({ max: REMEMBERED });
  private readonly replays = new LRUCache<string, true>({ max: REMEMBERED });

  /** Notes that a fork or a restore made this checkpoint, to do its step again. */
  readReplay(address: Address): void {
    this.replays.set(idOf(address, address.key), true);
  }

  isReplay(session: string, rootKey: string | undefined): boolean {
    return this.replays.has(idOf({ session, namespace: "" }, rootKey));
  }

  /** Notes that the caller asked for the latest checkpoint, and got `key`, or none if the thread is new. */
  readLatest(config: RunnableConfig, place: Place, key: string | undefined, writes: Write[] = []): void {
    if (place.namespace !== "") return;
    const latest = idOf(place, key);
    this.rootSavesOf(config).delete(place.session);
    this.takenAsLatest.set(latest, true);
    if (key === undefined) this.threadsWithState.delete(place.session);
    else this.threadsWithState.set(place.session, true);
    if (config.metadata) this.runs.set(config.metadata, { latest, writes: [...writes] });
  }

  readById(config: RunnableConfig, address: Address): void {
    if (address.namespace !== "") return;
    this.rootSavesOf(config).delete(address.session);
    this.takenAsLatest.delete(idOf(address, address.key));
    if (config.metadata) this.runs.set(config.metadata, {});
  }

  /** Whether the caller takes the parent to be the latest checkpoint, so that its save must fail if it no longer is. */
  continuesThread(
    config: RunnableConfig,
    place: Place,
    parentKey: string | undefined,
    metadata: CheckpointMetadata | undefined,
  ): boolean {
    const parent = idOf(place, parentKey);
    return this.runOf(config)?.latest === parent || (metadata?.source !== "fork" && this.takenAsLatest.has(parent));
  }

  /** Notes a save that is under way. */
  saving(config: RunnableConfig, place: Place, save: Promise<void>): void {
    if (place.namespace === "") this.rootSavesOf(config).set(place.session, save);
  }

  /**
   * The save of the root graph that a subgraph's save must wait for, and fail with. LangGraph runs on while the root is
   * saved. So a run that has already lost the thread would otherwise replace the other run's turn in a subgraph that
   * keeps its state between runs.
   */
  rootSave(config: RunnableConfig, place: Place): Promise<void> | undefined {
    return place.namespace === "" ? undefined : this.rootSavesOf(config).get(place.session);
  }

  /** Notes a save. The caller's next save continues from it. */
  saved(config: RunnableConfig, address: Address, continued: boolean): void {
    if (address.namespace !== "") return;
    const latest = idOf(address, address.key);
    this.threadsWithState.set(address.session, true);
    if (config.metadata && this.runs.has(config.metadata)) this.runs.set(config.metadata, { latest });
    else if (continued) this.takenAsLatest.set(latest, true);
  }

  /** Whether the thread's root graph had a checkpoint when this saver last looked or saved. */
  hadState(session: string): boolean {
    return this.threadsWithState.has(session);
  }

  wrote(config: RunnableConfig, address: Address, writes: readonly Write[]): void {
    const run = this.runOf(config);
    if (run?.writes && run.latest === idOf(address, address.key)) run.writes = [...run.writes, ...writes];
  }

  /**
   * The pending writes of the checkpoint that the run started from, as the run saw them.
   *
   * Two runs that start from one checkpoint write their inputs under the same task id, and the first to arrive is
   * stored. That may be the input of the run that then fails, which must not get into the other's delta channels.
   */
  writesSeen(config: RunnableConfig, place: Place, key: string | undefined): Write[] | undefined {
    const run = this.runOf(config);
    if (!run?.writes || run.latest !== idOf(place, key)) return undefined;
    const bySlot = new Map<string, Write>();
    for (const write of run.writes) {
      const slot = `${write.index}:${write.task}`;
      if (write.index < 0 || !bySlot.has(slot)) bySlot.set(slot, write);
    }
    return [...bySlot.values()];
  }

  /** A subgraph gets its own `metadata`, but its run's `writer`. So here that function identifies the run. */
  private rootSavesOf({ writer }: RunnableConfig & { writer?: object }): Map<string, Promise<void>> {
    const saves = (writer && this.rootSaves.get(writer)) ?? new Map();
    if (writer) this.rootSaves.set(writer, saves);
    return saves;
  }

  private runOf({ metadata }: RunnableConfig): Run | undefined {
    return metadata && this.runs.get(metadata);
  }
}

function idOf({ session, namespace }: Place, key = ""): string {
  return `${session}\n${namespace}\n${key}`;
}
