import { asArray, asObject, asString, isObject, type UnknownObject, valueToText } from "../text/json-values.js";
import { typeOfPart } from "./parts.js";
import { decodeValue } from "./values.js";

/** The node that takes a run's input, and the channel that holds the input until then. */
export const START = "__start__";
/** The entries of `versions_seen` that are no nodes. */
const NOT_NODES = ["__input__", "__interrupt__"];

/** What a checkpoint's header says about the course of its run. */
export interface RunPosition {
  /** Why LangGraph made the checkpoint: `input`, `loop`, `update` or `fork`. */
  source?: string;
  /** What the root graph was invoked with, if this checkpoint starts a run. */
  input?: unknown;
  /** The nodes that run next, once for each task. */
  next: string[];
  /** The nodes among `next` that a `Send` starts, in the order of the sends. */
  sent: string[];
  /** For each node that has ever run, a text that changes whenever it runs by an edge. */
  lastRuns: Map<string, string>;
  /** For a subgraph's checkpoint: the checkpoint of the graph that called it. */
  caller?: { namespace: string; key: string };
  /** For a subgraph's checkpoint: the key of the root graph's checkpoint under which it runs. */
  rootKey?: string;
}

/** The node that an internal channel starts in the next step, if it does. */
function nodeStartedBy(channel: string, value: unknown): string | undefined {
  if (channel === START) return START;
  // The channel of a deferred node holds its value beside a flag, which is set once all other nodes have ended.
  const isDeferred = Array.isArray(value) && value.some((item) => typeof item === "boolean");
  if (isDeferred && !value.includes(true)) return undefined;
  const [, sources, joined] = /^join:([^:]+):(.+)$/.exec(channel) ?? [];
  if (sources === undefined) return /^branch:to:(.+)$/.exec(channel)?.[1];
  const ended = asArray(value).flat();
  return sources.split("+").every((source) => ended.includes(source)) ? joined : undefined;
}

/** `parents` names a checkpoint of each graph above this one. The nearest has the longest namespace. */
function callerOf(parents: UnknownObject): RunPosition["caller"] {
  const [namespace] = Object.keys(parents).sort((a, b) => b.length - a.length);
  return namespace === undefined ? undefined : { namespace, key: String(parents[namespace]) };
}

/** Reads a header part. The result is undefined if it cannot be decoded. */
export function readRunPosition(contentType: string, bytes: Uint8Array): RunPosition | undefined {
  const { checkpoint, metadata } = asObject(decodeValue(typeOfPart(contentType), bytes));
  if (!isObject(checkpoint)) return undefined;
  const values = asObject(checkpoint.channel_values);
  const [versions, seen] = [asObject(checkpoint.channel_versions), asObject(checkpoint.versions_seen)];
  const sent = asArray(values.__pregel_tasks).flatMap((send) => asString(asObject(send).node) ?? []);
  const started = Object.entries(values).flatMap(([channel, value]) => {
    const node = nodeStartedBy(channel, value);
    return node !== undefined && asObject(seen[node])[channel] !== versions[channel] ? [node] : [];
  });
  const nodes = Object.keys(seen).filter((node) => !NOT_NODES.includes(node));
  const parents = asObject(asObject(metadata).parents);
  return {
    source: asString(asObject(metadata).source),
    input: started.includes(START) && parents[""] === undefined ? values[START] : undefined,
    next: [...sent, ...new Set(started)],
    sent,
    lastRuns: new Map(nodes.map((node) => [node, valueToText(Object.entries(asObject(seen[node])).sort(), 0)])),
    caller: callerOf(parents),
    rootKey: asString(parents[""]),
  };
}

/** The nodes that ran between a checkpoint and its parent, once for each task. A root has no `parent`. */
export function nodesRun(position: RunPosition, parent: RunPosition | undefined): string[] {
  const sent = parent?.sent ?? [];
  const byEdges = [...position.lastRuns].filter(([node, run]) => run !== parent?.lastRuns.get(node));
  return [...sent, ...byEdges.map(([node]) => node).filter((node) => !sent.includes(node))];
}
