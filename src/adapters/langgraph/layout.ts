import {
  type Checkpoint,
  type CheckpointMetadata,
  isDeltaSnapshot,
  type SerializerProtocol,
} from "@langchain/langgraph-checkpoint";
import { type HeldPart, type HeldParts, LIMITS, type PartContent } from "../../client/index.js";
import { contentTypeOf, HEADER, HISTORY_TYPE, typeOfPart } from "../../formats/langgraph/parts.js";
import { readMessages, writeMessages } from "./message-lists.js";
import { fromName, toName } from "./names.js";
import type { Serialised } from "./records.js";
import { ExactSerialiser } from "./serialiser.js";

export { HEADER, HISTORY_TYPE };

/** Put into the `metadata` of every checkpoint that the saver makes, so that a list can filter for them. */
export const SAVER_METADATA = { saver: "langgraph" } as const;
/** If LangGraph's `source` is one of these, it is copied to the `metadata` too, so that the server can filter by it. */
export const SOURCES: readonly unknown[] = ["input", "loop", "update", "fork"];

export interface Header {
  /**
   * Its `channel_values` has only the channels that have no part. Its id is left out, being the Cairn checkpoint's key.
   */
  checkpoint: Omit<Checkpoint, "id">;
  metadata: CheckpointMetadata;
  /** The parent's key. It is stored here so that it is still known after the parent is deleted. */
  parent?: string;
}

/**
 * LangGraph's internal channels are small and short-lived. They stay in the header, since a part would cost more than
 * it holds.
 */
const INTERNAL_CHANNEL = /^(?:branch:|join:|start:|__(?:start__|pregel_tasks|checkpoint__)$)/;

/** The delta channels that have no value in this checkpoint, so that LangGraph rebuilds them by replaying writes. */
export function replayedChannels(checkpoint: Checkpoint, metadata: CheckpointMetadata | undefined): string[] {
  const channels = Object.keys(metadata?.counters_since_delta_snapshot ?? {});
  return channels.filter((channel) => !Object.hasOwn(checkpoint.channel_values ?? {}, channel));
}

/**
 * Chooses the channels that get a part of their own, given that `taken` parts are already in use. Snapshots come first,
 * and channels beyond the limit on parts stay in the header.
 */
export function channelsWithParts(values: ReadonlyMap<string, unknown>, taken: number): Set<string> {
  const fits = (channel: string): boolean =>
    !INTERNAL_CHANNEL.test(channel) && toName(channel).length <= LIMITS.nameCharacters;
  const isSnapshot = (channel: string): number => Number(isDeltaSnapshot(values.get(channel)));
  const channels = [...values.keys()].filter(fits).sort((a, b) => isSnapshot(b) - isSnapshot(a));
  return new Set(channels.slice(0, Math.max(0, LIMITS.parts - taken)));
}

export function contentOf({ type, bytes }: Serialised): PartContent {
  return { source: bytes, contentType: contentTypeOf(type) };
}

/** Undefined for a part that is no channel's value: a history, or something that another tool added. */
export function serialisedOf({ contentType, bytes }: HeldPart): Serialised | undefined {
  const type = typeOfPart(contentType);
  return type === undefined ? undefined : { type, bytes };
}

/**
 * Serialises a value. Bytes are copied first: the serialiser returns them as they are, and the saver caches the result
 * while the graph may change the original. An error that refuses the value calls it `name`.
 */
export async function serialise(serde: SerializerProtocol, value: unknown, name?: string): Promise<Serialised> {
  const writing = writeMessages(serde, value);
  const messages = writing && (await writing);
  if (messages) return { type: "json", bytes: messages };
  const copy = value instanceof Uint8Array ? Uint8Array.prototype.slice.call(value) : value;
  const [type, bytes] = await (serde instanceof ExactSerialiser
    ? serde.dumpsTyped(copy, name)
    : serde.dumpsTyped(copy));
  return { type, bytes: typeof bytes === "string" ? new TextEncoder().encode(bytes) : bytes };
}

export async function deserialise(serde: SerializerProtocol, { type, bytes }: Serialised): Promise<unknown> {
  return (await readMessages(serde, bytes)) ?? serde.loadsTyped(type, type === "json" ? bytes : new Uint8Array(bytes));
}

export async function readHeader(serde: SerializerProtocol, parts: HeldParts): Promise<Header> {
  const part = parts.get(HEADER);
  const serialised = part && serialisedOf(part);
  if (!serialised) throw new Error(`The checkpoint has no part ${HEADER}, so LangGraph did not save it`);
  return (await deserialise(serde, serialised)) as Header;
}

/** The values of the channels that have parts. */
export async function readChannels(serde: SerializerProtocol, parts: HeldParts): Promise<Record<string, unknown>> {
  const values: [string, unknown][] = [];
  for (const [name, part] of parts) {
    const serialised = name === HEADER ? undefined : serialisedOf(part);
    if (serialised) values.push([fromName(name), await deserialise(serde, serialised)]);
  }
  return Object.fromEntries(values);
}
