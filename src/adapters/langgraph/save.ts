import type { ChannelVersions, Checkpoint, CheckpointMetadata, PendingWrite } from "@langchain/langgraph-checkpoint";
import type { Content } from "../../client/content/content.js";
import {
  type AttachmentContent,
  CairnError,
  type HeldPart,
  isCairnError,
  type PartContent,
  type SaveRequest,
} from "../../client/index.js";
import type { RawCheckpoint } from "./cache.js";
import { type Histories, historiesAfter, historiesAt } from "./history.js";
import {
  channelsWithParts,
  contentOf,
  HEADER,
  type Header,
  HISTORY_TYPE,
  replayedChannels,
  SAVER_METADATA,
  SOURCES,
  serialise,
  serialisedOf,
} from "./layout.js";
import { type Address, toName } from "./names.js";
import { areRepeatable } from "./outbox.js";
import { attachWrites } from "./pending-writes.js";
import { read, type SaverContext, unlessThreadMissing } from "./read.js";
import { indexOfWrite, type Write } from "./records.js";
import { roleOf } from "./roles.js";

/** One call of `put`. */
export interface Put {
  address: Address;
  parentKey: string | undefined;
  /** The parent's pending writes as the caller saw them, if that is known. */
  parentWrites: Write[] | undefined;
  checkpoint: Checkpoint;
  metadata: CheckpointMetadata;
  newVersions: ChannelVersions;
  sessionFields: Pick<SaveRequest, "status" | "labels">;
  /** Fail if the thread has moved on from the parent. */
  exclusive: boolean;
  /**
   * Fail if the thread's root graph has no checkpoint. A subgraph's first checkpoint has no parent, so nothing else
   * would stop it from bringing back the state of a thread that was deleted during the run.
   */
  needsThread: boolean;
  /** Another save that must succeed before this one is sent. */
  after: Promise<void> | undefined;
}

/** The parts of the checkpoint being saved, by name: new content, or a `HeldPart` that is unchanged from the parent. */
type Draft = Map<string, PartContent | HeldPart>;

export async function saveCheckpoint(context: SaverContext, put: Put): Promise<void> {
  const { cairn, cache, outbox, threadBytes } = context;
  const { address, parentKey, checkpoint, metadata } = put;
  const replayed = replayedChannels(checkpoint, metadata);
  const original = originalOf(context, put);
  let parent = parentKey === undefined ? undefined : cache.get({ ...address, key: parentKey });
  let writes = parent && (put.parentWrites ?? cache.writes(parent));
  const versions = { ...checkpoint.channel_versions };
  const draft = await draftValues(context, put, parent, replayed.length);
  await put.after;
  if (
    put.needsThread &&
    !(await unlessThreadMissing(context, address.session, cairn.sessions.latest(address.session)))
  ) {
    throw parentGone({ ...put, parentKey: metadata.parents[""] });
  }

  if (parentKey !== undefined && ((put.exclusive && !parent) || (replayed.length > 0 && !writes && !original))) {
    const stored = await read(context, address, parentKey);
    if (!stored) throw parentGone(put);
    parent ??= stored.raw;
    writes = put.parentWrites ?? stored.writes;
  }
  let histories: Histories = new Map(replayed.map((channel) => [channel, new Uint8Array()]));
  if (original) histories = await historiesAt(context, original, replayed);
  else if (parent) histories = await historiesAfter(context, parent, writes ?? [], replayed);
  for (const [channel, source] of histories) {
    const before = parent?.parts.get(toName(channel));
    draft.set(toName(channel), before?.bytes === source ? before : { source, contentType: HISTORY_TYPE });
  }

  const contents = new Map([...draft].filter((entry): entry is [string, PartContent] => "source" in entry[1]));
  const dropped = [...(parent?.parts.keys() ?? [])].filter((name) => !draft.has(name));
  const request: SaveRequest = {
    ...address,
    namespace: address.namespace || undefined,
    ...put.sessionFields,
    parentSession: context.parentSession,
    // The default parent is the head, and an exclusive save expects its parent there.
    ...(parentKey === undefined ? { parent: null } : !put.exclusive && { parentKey }),
    ...roleOf(address, parentKey, metadata),
    // Once in each turn is enough.
    retention: parentKey === undefined || metadata?.source === "input" ? context.retention : undefined,
    expectedHead: put.exclusive ? (parent?.id ?? null) : undefined,
    step: Number.isSafeInteger(metadata?.step) ? metadata.step : undefined,
    metadata: { ...SAVER_METADATA, source: SOURCES.includes(metadata?.source) ? metadata.source : undefined },
    ...(contents.size === draft.size
      ? { replace: true }
      : { parts: Object.fromEntries(dropped.map((name) => [name, null])) }),
  };
  const held = (original ?? parent ?? cache.last(address))?.parts;
  if (address.namespace === "" && metadata?.source === "input") threadBytes.beginTurn(address.session);
  const withByProducts = (fields: SaveRequest, attachments: readonly AttachmentContent[]): SaveRequest => {
    const state = new Map([...draft].map(([name, part]) => [name, bytesOf(part)]));
    const byProducts = threadBytes.byProductsAt(address, state, attachments);
    return { ...fields, metadata: { ...fields.metadata, byProducts } };
  };
  // If the parent's bytes are not at hand, the parts go whole, and the server compares them with the parent's.
  const save = (fields: SaveRequest, parts: Map<string, PartContent>): ReturnType<Content["save"]> =>
    outbox.withWaiting(address, (attachments) =>
      threadBytes.share(address, (sharing) =>
        cairn.content.save(withByProducts(fields, attachments), parts, {
          ...((held || parentKey === undefined) && sharing),
          held,
          attachments,
          // The key already keeps the checkpoint from being saved twice: see `isSaved`.
          repeatable: areRepeatable(attachments),
        }),
      ),
    );
  try {
    const saved = await save(request, contents);
    const { id, sequence } = saved.checkpoint;
    const parts = new Map(
      [...draft].map(([name, part]) => [name, saved.held.get(name) ?? { ...(part as HeldPart), checkpoint: id }]),
    );
    if (parent) cache.drop(parent);
    cache.addSaved({ ...address, id, sequence, parentKey, versions, parts });
  } catch (error) {
    if (isCairnError(error, "CONFLICT", "HEAD_MOVED", "NOT_FOUND") && (await isSaved(context, address, draft))) return;
    if (isCairnError(error, "HEAD_MOVED")) throw error.details.head ? threadMoved(put, error) : parentGone(put, error);
    if (!isCairnError(error, "NOT_FOUND") || error.details.reason !== "parent" || parentKey === undefined) throw error;
    if (!original) throw parentGone(put, error);
    // LangGraph gives a copy the same parent as its original, and that parent has been deleted or has expired. Save the
    // copy as a child of the original instead. If the whole thread was deleted, this save fails too, as it should.
    const whole = new Map([...draft].map(([name, part]) => [name, asContent(part)]));
    await save({ ...request, parentKey: undefined, parent: original.id, parts: {}, replace: true }, whole);
  }
}

export async function saveWrites(
  { cache, outbox, saver }: SaverContext,
  address: Address,
  pending: readonly PendingWrite[],
  { task, path }: Pick<Write, "task" | "path">,
): Promise<Write[]> {
  if (pending.length === 0) return [];
  const writes = await Promise.all(
    pending.map(async ([channel, value], position): Promise<Write> => {
      const { type, bytes } = await serialise(saver.serde, value, channel);
      return { task, path, index: indexOfWrite(channel, position), channel, type, bytes };
    }),
  );
  await attachWrites(outbox, address, writes);
  cache.addWrites(address, writes);
  return writes;
}

/**
 * Serialises the header and the changed channels. All values are handed to the serialiser before the first `await`,
 * because the running graph may change them afterwards.
 */
async function draftValues(
  { saver }: SaverContext,
  put: Put,
  parent: RawCheckpoint | undefined,
  histories: number,
): Promise<Draft> {
  const { id, channel_values, ...checkpoint } = put.checkpoint;
  const versions = new Map(Object.entries(checkpoint.channel_versions ?? {}));
  const isNew = (channel: string): boolean => Object.hasOwn(put.newVersions ?? versionsOf(put), channel);
  // A channel whose version is not new got its value in an earlier checkpoint. A thread's first checkpoint has no
  // earlier one, so it leaves such channels out, unless it is a copy.
  const inherits = put.parentKey !== undefined || put.metadata?.source === "fork";
  const values = new Map(
    Object.entries(channel_values ?? {}).filter(([channel]) => inherits || isNew(channel) || !versions.has(channel)),
  );
  const withParts = channelsWithParts(values, 1 + histories);
  const inline = Object.fromEntries([...values].filter(([channel]) => !withParts.has(channel)));
  const header: Header = {
    checkpoint: { ...checkpoint, channel_values: inline },
    metadata: put.metadata,
    ...(put.parentKey !== undefined && { parent: put.parentKey }),
  };

  const draftOf = async (channel: string): Promise<[string, PartContent | HeldPart]> => {
    const name = toName(channel);
    const before = parent?.parts.get(name);
    const same = !isNew(channel) && versions.has(channel) && versions.get(channel) === parent?.versions[channel];
    if (same && before && serialisedOf(before)) return [name, before];
    return [name, contentOf(await serialise(saver.serde, values.get(channel), channel))];
  };
  const [serialised, ...channels] = await Promise.all([
    serialise(saver.serde, header, ""),
    ...[...withParts].map(draftOf),
  ]);
  return new Map([[HEADER, contentOf(serialised)], ...channels]);
}

/**
 * For a checkpoint that LangGraph made with `__copy__`: the cached checkpoint that it copies. That is not its parent,
 * but a sibling with the same channel versions.
 */
function originalOf({ cache }: SaverContext, put: Put): RawCheckpoint | undefined {
  const { address, parentKey, metadata } = put;
  if (metadata?.source !== "fork") return undefined;
  const versions = JSON.stringify(versionsOf(put));
  const isOriginal = (raw: RawCheckpoint): boolean =>
    raw.session === address.session &&
    raw.namespace === address.namespace &&
    raw.parentKey === parentKey &&
    JSON.stringify(raw.versions) === versions;
  const last = cache.last(address);
  return last && isOriginal(last) ? last : cache.find(isOriginal);
}

function versionsOf({ checkpoint }: Put): ChannelVersions {
  return checkpoint.channel_versions ?? {};
}

/**
 * Whether a checkpoint with this key and these bytes is already stored, so that this `put`, or a retry of its
 * request after a lost answer, only repeats an earlier one.
 */
async function isSaved(context: SaverContext, address: Address, draft: Draft): Promise<boolean> {
  const parts = (await read(context, address, address.key))?.raw.parts;
  return [...draft].every(([name, part]) => {
    const stored = parts?.get(name)?.bytes;
    const bytes = bytesOf(part);
    return stored?.length === bytes.length && stored.every((byte, at) => byte === bytes[at]);
  });
}

function asContent(part: PartContent | HeldPart): PartContent {
  return "source" in part ? part : { source: part.bytes, contentType: part.contentType };
}

function bytesOf(part: PartContent | HeldPart): Uint8Array {
  return asContent(part).source as Uint8Array;
}

function threadMoved({ address }: Put, cause: CairnError): CairnError {
  const message = `Another run has moved the thread ${JSON.stringify(address.session)} on, so this run's step was not saved (HEAD_MOVED)`;
  return new CairnError("HEAD_MOVED", message, {
    status: cause.status,
    hint: 'Invoke the graph again when the other run has ended. To let runs branch, set onConflict: "branch".',
    details: cause.details,
    requestId: cause.requestId,
    cause,
  });
}

function parentGone({ address, parentKey }: Put, cause?: unknown): CairnError {
  const message = `The checkpoint ${parentKey} of the thread ${JSON.stringify(address.session)} is gone, so its child was not saved`;
  return new CairnError("NOT_FOUND", message, {
    status: 404,
    hint: "It was deleted or has expired. Invoke the graph again, without a checkpoint_id.",
    details: { reason: "parent" },
    cause,
  });
}
