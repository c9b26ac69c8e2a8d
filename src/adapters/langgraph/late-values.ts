import type { RunnableConfig } from "@langchain/core/runnables";
import type { Checkpoint, PendingWrite } from "@langchain/langgraph-checkpoint";

type Values = Checkpoint["channel_values"];

interface Graph {
  /** The id of the last checkpoint that was read or handed over. */
  id: string;
  /** The object that each channel held then. */
  objects: Map<string, object>;
  /** Oldest first: copies of those objects, each taken just before the writes of checkpoint `id` were applied. */
  copies: { id: string; channel: string; original: object; copy: unknown }[];
}

const MAX_DEPTH = 32;

/**
 * Recovers a checkpoint's values when a reducer changes its list or object in place.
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
    if (graph && graph.id === "") Object.assign(graph, { id, objects: objectsOf(channel_values) });
  }

  /** Must be called before any `await`. */
  writing(config: RunnableConfig, writes: readonly PendingWrite[]): void {
    const graph = this.graphOf(config);
    const id: string = config.configurable?.checkpoint_id;
    if (!graph) return;
    for (const [channel, value] of writes) {
      const original = graph.objects.get(channel);
      if (!original) {
        // A channel without a default takes the first value that is written to it.
        if (isContainer(value)) graph.objects.set(channel, value);
      } else if (id !== graph.id && !graph.copies.some((made) => made.id === id && made.channel === channel)) {
        graph.copies.push({ id, channel, original, copy: copyContainers(original, new Map(), 0) });
      }
    }
  }

  /** The checkpoint with the values that it had when it was made. Must be called before any `await`. */
  asItWas(config: RunnableConfig, checkpoint: Checkpoint): Checkpoint {
    const graph = this.graphOf(config);
    if (!graph) return checkpoint;
    const values = { ...checkpoint.channel_values };
    for (const { channel, original, copy } of graph.copies) if (values[channel] === original) values[channel] = copy;
    graph.id = checkpoint.id;
    graph.objects = new Map([...graph.objects, ...objectsOf(checkpoint.channel_values)]);
    graph.copies = graph.copies.filter(({ id }) => id !== checkpoint.id);
    return { ...checkpoint, channel_values: values };
  }

  private graphOf({ metadata, configurable, writer }: RunnableConfig & { writer?: object }): Graph | undefined {
    if (!metadata || !writer) return undefined;
    const graphs = this.runs.get(metadata) ?? new Map<string, Graph>();
    const namespace = configurable?.checkpoint_ns ?? "";
    const graph = graphs.get(namespace) ?? { id: "", objects: new Map(), copies: [] };
    this.runs.set(metadata, graphs.set(namespace, graph));
    return graph;
  }
}

function objectsOf(values: Values = {}): Map<string, object> {
  return new Map(Object.entries(values).filter((entry): entry is [string, object] => isContainer(entry[1])));
}

const CONTAINERS = new Set<unknown>([Array.prototype, Object.prototype, Map.prototype, Set.prototype]);

function isContainer(value: unknown): value is object {
  return typeof value === "object" && value !== null && CONTAINERS.has(Object.getPrototypeOf(value));
}

/** Copies arrays, plain objects, maps and sets. Anything else, such as a message, is shared with the original. */
function copyContainers(value: unknown, copies: Map<object, object>, depth: number): unknown {
  if (!isContainer(value) || depth > MAX_DEPTH) return value;
  const made = copies.get(value);
  if (made) return made;
  const inner = (member: unknown): unknown => copyContainers(member, copies, depth + 1);
  // The serialiser keeps or refuses these unusual keys, so it must see the original.
  if (Object.hasOwn(value, "__proto__") || Object.getOwnPropertySymbols(value).length > 0) return value;
  const copy: object = Array.isArray(value)
    ? new Array(value.length)
    : new (Object.getPrototypeOf(value).constructor)();
  copies.set(value, copy);
  if (value instanceof Map && copy instanceof Map) for (const [key, member] of value) copy.set(key, inner(member));
  if (value instanceof Set && copy instanceof Set) for (const member of value) copy.add(inner(member));
  for (const [key, member] of Object.entries(value)) Reflect.set(copy, key, inner(member));
  return copy;
}
