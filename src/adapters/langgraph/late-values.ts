import type { RunnableConfig } from "@langchain/core/runnables";
import {
  type Checkpoint,
  type CheckpointMetadata,
  isDeltaSnapshot,
  type PendingWrite,
} from "@langchain/langgraph-checkpoint";
import { snapshotOfMessage } from "./message-lists.js";

type Values = Checkpoint["channel_values"];

interface HandedOver {
  checkpoint: Checkpoint;
  metadata: CheckpointMetadata;
}

interface Graph {
  /** The id of the last checkpoint that was read or handed over. */
  id: string;
  /** True if it was handed over. */
  isOwn: boolean;
  /** Its values. */
  values: Values;
  /** What has been written to each channel from that checkpoint on. */
  writes: { id: string; channel: string; value: unknown }[];
  /** Oldest first: copies of the objects in those, taken just before the writes of checkpoint `id` were applied. */
  copied: { id: string; channel: string; copies: Copies }[];
}

/** By original. */
type Copies = Map<unknown, unknown>;

const MAX_DEPTH = 32;

/**
 * Recovers a checkpoint's values when a reducer changes a list, an object or a message in place.
 *
 * LangGraph hands over a checkpoint only once the one before it is saved, and runs on meanwhile. By then such a reducer
 * has added later items to the very object that the checkpoint refers to. But a step's writes are handed over without
 * delay, before any reducer sees them. If their checkpoint has not come yet, the objects that they may change are copied.
 */
export class LateValues {
  /** By `config.metadata`, which identifies a run, and then by namespace. */
  private readonly runs = new WeakMap<object, Map<string, Graph>>();

  /** Notes the checkpoint that a run starts from. */
  read(config: RunnableConfig, { id, channel_values }: Checkpoint): void {
    const graph = this.graphOf(config);
    // After reading a checkpoint by its id, LangGraph reads the latest too, but only to compare their ids.
    if (graph && graph.id === "") Object.assign(graph, { id, values: channel_values ?? {} });
  }

  /** Must be called before any `await`. */
  writing(config: RunnableConfig, writes: readonly PendingWrite[]): void {
    const graph = this.graphOf(config);
    const id: string = config.configurable?.checkpoint_id;
    if (!graph) return;
    for (const [channel, value] of writes) {
      if (id !== graph.id && !graph.copied.some((made) => made.id === id && made.channel === channel)) {
        const copies: Copies = new Map();
        const earlier = graph.writes.filter((write) => write.channel === channel && write.id !== id);
        for (const known of [graph.values[channel], ...earlier.map((write) => write.value)])
          copyDeeply(known, copies, 0);
        if (copies.size > 0) graph.copied.push({ id, channel, copies });
      }
      graph.writes.push({ id, channel, value });
    }
  }

  /**
   * The checkpoint with the values that it had when it was made. A delta channel's snapshot that cannot be trusted
   * is left out, so that the channel is stored as its writes. Must be called before any `await`.
   */
  asItWas(config: RunnableConfig, { checkpoint, metadata }: HandedOver): HandedOver {
    const graph = this.graphOf(config);
    if (!graph) return { checkpoint, metadata };
    const values = { ...checkpoint.channel_values };
    const spoilt = Object.keys(values).filter((channel) => isSpoiltSnapshot(graph, channel, values[channel]));
    for (const channel of spoilt) delete values[channel];
    for (const [channel, value] of Object.entries(values)) {
      const copied = graph.copied.filter((made) => made.channel === channel).map(({ copies }) => copies);
      if (copied.length > 0) values[channel] = withCopies(value, copied, new Map(), 0);
    }
    graph.writes = graph.writes.filter(({ id }) => id !== graph.id);
    graph.copied = graph.copied.filter(({ id }) => id !== checkpoint.id);
    graph.id = checkpoint.id;
    graph.isOwn = true;
    graph.values = checkpoint.channel_values ?? {};
    return {
      checkpoint: { ...checkpoint, channel_values: values },
      metadata: spoilt.reduce(betweenSnapshots, metadata),
    };
  }

  private graphOf({ metadata, configurable, writer }: RunnableConfig & { writer?: object }): Graph | undefined {
    if (!metadata || !writer) return undefined;
    const graphs = this.runs.get(metadata) ?? new Map<string, Graph>();
    const namespace = configurable?.checkpoint_ns ?? "";
    const graph = graphs.get(namespace) ?? { id: "", isOwn: false, values: {}, writes: [], copied: [] };
    this.runs.set(metadata, graphs.set(namespace, graph));
    return graph;
  }
}

/**
 * Whether the next checkpoint's snapshot of a delta channel seems to hold a later write. No copy can help there, since the
 * saver has never seen the channel's object. A wrong guess only puts the snapshot off. But one that follows an `Overwrite`,
 * or a checkpoint that the run has read, must be kept: the stored writes may give another value.
 */
function isSpoiltSnapshot(graph: Graph, channel: string, snapshot: unknown): boolean {
  if (!graph.isOwn || !isDeltaSnapshot(snapshot)) return false;
  const writes = graph.writes.filter((write) => write.channel === channel);
  const applied = writes.filter(({ id }) => id === graph.id);
  if (applied.length === 0 || applied.some(({ value }) => isOverwrite(value))) return false;
  const later = new Set(writes.flatMap(({ id, value }) => (id === graph.id ? [] : [value, ...membersOf(value)])));
  return membersOf(snapshot.value).some((member) => later.has(member));
}

/** Readers know a channel that is stored as its writes by its counters, which LangGraph drops when it takes a snapshot. */
function betweenSnapshots(metadata: CheckpointMetadata, channel: string): CheckpointMetadata {
  return {
    ...metadata,
    counters_since_delta_snapshot: { ...metadata.counters_since_delta_snapshot, [channel]: [1, 1] },
  };
}

function isOverwrite(value: unknown): boolean {
  const write = Object(value);
  return "__overwrite__" in write || write.type === "__overwrite__";
}

function membersOf(value: unknown): unknown[] {
  if (!isContainer(value)) return [];
  return value instanceof Map || value instanceof Set ? [...value.values()] : Object.values(value);
}

const CONTAINERS = new Set<unknown>([Array.prototype, Object.prototype, Map.prototype, Set.prototype]);

function isContainer(value: unknown): value is object {
  return typeof value === "object" && value !== null && CONTAINERS.has(Object.getPrototypeOf(value));
}

/** Copies messages, arrays, plain objects, maps and sets into `copies`. Anything else is shared with the original. */
function copyDeeply(value: unknown, copies: Copies, depth: number): unknown {
  if (copies.has(value)) return copies.get(value);
  const message = snapshotOfMessage(value);
  if (!message) return rebuild(value, copies, depth, (member) => copyDeeply(member, copies, depth + 1));
  copies.set(value, message);
  return message;
}

/** `value` with the oldest copy of each object that has one. A reducer may have put those in a new list or object. */
function withCopies(value: unknown, copied: readonly Copies[], rebuilt: Copies, depth: number): unknown {
  const copies = copied.find((each) => each.has(value)) ?? rebuilt;
  if (copies.has(value)) return copies.get(value);
  return rebuild(value, rebuilt, depth, (member) => withCopies(member, copied, rebuilt, depth + 1));
}

/** A new container with the members that `inner` gives, which is noted in `made`. Any other value is returned as it is. */
function rebuild(value: unknown, made: Copies, depth: number, inner: (member: unknown) => unknown): unknown {
  if (!isContainer(value) || depth > MAX_DEPTH) return value;
  // The serialiser keeps or refuses these unusual keys, so it must see the original.
  if (Object.hasOwn(value, "__proto__") || Object.getOwnPropertySymbols(value).length > 0) return value;
  const copy: object = Array.isArray(value)
    ? new Array(value.length)
    : new (Object.getPrototypeOf(value).constructor)();
  made.set(value, copy);
  if (value instanceof Map && copy instanceof Map) for (const [key, member] of value) copy.set(key, inner(member));
  if (value instanceof Set && copy instanceof Set) for (const member of value) copy.add(inner(member));
  for (const [key, member] of Object.entries(value)) Reflect.set(copy, key, inner(member));
  return copy;
}
