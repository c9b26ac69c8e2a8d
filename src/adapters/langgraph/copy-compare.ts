// Says whether a copy reads as its original does.
import {
  type CheckpointTuple,
  type DeltaChannelHistory,
  type PendingWrite,
  TASKS,
  WRITES_IDX_MAP,
} from "@langchain/langgraph-checkpoint";
import { replayedChannels } from "./layout.js";

/** One task's writes of one kind: those to a special channel, such as that of interrupts, or else all the rest. */
export interface WriteGroup {
  task: string;
  kind: string;
  writes: PendingWrite[];
}

export function writeGroupsOf(tuple: CheckpointTuple | undefined): Map<string, WriteGroup> {
  const groups = new Map<string, WriteGroup>();
  for (const [task, channel, value] of tuple?.pendingWrites ?? []) {
    const kind = Object.hasOwn(WRITES_IDX_MAP, channel) ? channel : "";
    const group = groups.get(`${kind}:${task}`) ?? { task, kind, writes: [] };
    group.writes.push([channel, value]);
    groups.set(`${kind}:${task}`, group);
  }
  return groups;
}

/** A number that grows as tasks write to a checkpoint, and as answers are given to them. */
export function workDone({ pendingWrites = [] }: CheckpointTuple): number {
  return pendingWrites.reduce(
    (sum, [, channel, value]) => sum + (channel === "__resume__" && Array.isArray(value) ? value.length : 1),
    0,
  );
}

/** Names the first thing that differs. */
export function difference(original: CheckpointTuple, copied: CheckpointTuple): string | undefined {
  // A saver that stores values by version may give a delta channel's snapshot to a neighbour of the same version too.
  const ignored = [original, copied].flatMap(({ checkpoint, metadata }) => replayedChannels(checkpoint, metadata));
  // Such a saver also leaves out a channel that has never been written to. The graph gives that its default again.
  const isCompared = (name: string): boolean =>
    !ignored.includes(name) &&
    (Object.hasOwn(original.checkpoint.channel_versions, name) ||
      [original, copied].every(({ checkpoint }) => Object.hasOwn(checkpoint.channel_values, name)));
  // Before version 4, each saver works out the sends in its own way, from the parent's writes.
  const derived = original.checkpoint.v < 4 ? { [TASKS]: undefined } : {};
  const contentOf = (tuple: CheckpointTuple): Map<string, unknown> => {
    const { ts, channel_values, channel_versions, versions_seen } = tuple.checkpoint;
    const channels = Object.entries({ ...channel_values, ...derived }).filter(([name]) => isCompared(name));
    return new Map([
      ...channels.map(([name, value]): [string, unknown] => [`the channel ${JSON.stringify(name)}`, value]),
      ["the versions", [ts, { ...channel_versions, ...derived }, versions_seen]],
      ["the metadata", tuple.metadata],
      ["the pending writes", Object.fromEntries(writeGroupsOf(tuple))],
    ]);
  };
  const [expected, actual] = [contentOf(original), contentOf(copied)];
  return [...expected.keys(), ...actual.keys()].find((name) => !same(expected.get(name), actual.get(name)));
}

export function historyDifference(
  originals: Record<string, DeltaChannelHistory>,
  copies: Record<string, DeltaChannelHistory>,
): string | undefined {
  const contentOf = (history?: DeltaChannelHistory): unknown => [
    history?.seed,
    history?.writes.map((write) => write[2]),
  ];
  const channel = Object.keys(originals).find((name) => !same(contentOf(originals[name]), contentOf(copies[name])));
  return channel && `the delta channel ${JSON.stringify(channel)}`;
}

/** Deep equality of revived values. The order of keys does not count, and a member that is undefined is absent. */
export function same(a: unknown, b: unknown): boolean {
  if (typeof a !== "object" || typeof b !== "object" || a === null || b === null) return a === b || Object.is(a, b);
  if (Object.prototype.toString.call(a) !== Object.prototype.toString.call(b)) return false;
  const [left, right] = [membersOf(a), membersOf(b)];
  if (Array.isArray(left) && Array.isArray(right)) {
    return left.length === right.length && left.every((item, at) => same(item, right[at]));
  }
  return Object.keys({ ...left, ...right }).every((key) => same(Reflect.get(left, key), Reflect.get(right, key)));
}

function membersOf(value: object): object {
  if (Symbol.iterator in value) return Array.from(value as Iterable<unknown>);
  if (value instanceof Error || value instanceof RegExp) return [String(value)];
  if (!("toJSON" in value) || typeof value.toJSON !== "function") return value;
  const json: unknown = value.toJSON();
  return typeof json === "object" && json !== null ? json : [json];
}
