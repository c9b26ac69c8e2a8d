import { inlineContent } from "../../../client/content/inline.js";
import type {
  Cairn,
  Checkpoint,
  ContentSaveOptions,
  PartContent,
  PartInput,
  SaveRequest,
} from "../../../client/index.js";
import {
  packsPartOf,
  WORKSPACE_INDEX_TYPE,
  workspacePartNames,
  workspaceVolumes,
} from "../../../formats/workspace/parts.js";
import type { WorkspaceIndex } from "../../../formats/workspace/types.js";
import { MIB } from "../../../protocol/limits.js";
import { asAsyncIterable } from "../../base/disk.js";
import { hasCode, undefinedOn } from "../../base/errors.js";
import { type Capture, indexOfCapture } from "../capture/capture.js";
import { forgetFormerlyIgnored } from "../capture/formerly-ignored.js";
import { setLastSaved } from "../local/last-saved.js";
import { LocalStore } from "../local/store.js";
import { withVolumeInErrors } from "../local/volume-error.js";
import { type Range, readTar } from "../stored/tar.js";
import { type ReadVersions, tarDelta } from "../stored/tar-delta.js";
import { openVolume, readStoredFile, type StoredVolume } from "../stored/volume.js";

/** How many new bytes, over all volumes, are sent in the body of the save request. The rest are sent as uploads. */
const INLINE_BYTES = 2 * MIB;
/**
 * A changed file is compared with its old version, which is fetched with one request if this machine lacks it. After
 * this many such requests, further files are sent whole.
 */
const MOST_FETCHED_VERSIONS = 32;
/** Marks a checkpoint that a restore saved before it changed anything. */
export const SAFETY_TAG = "safety";

export interface WorkspaceSaveOptions extends ContentSaveOptions {
  /** The checkpoint that deltas are made against: usually the parent. Without one, everything is sent. */
  base?: Checkpoint | null;
  /** Other parts of the same checkpoint. They may be read twice, so give bytes or blobs, not streams. */
  contents?: ReadonlyMap<string, PartContent>;
}

/**
 * Saves one checkpoint with these captures, sending only what `base` lacks. It adds their entries to `request.volumes`.
 * The captures stay on this machine until they are released.
 */
export async function saveWithWorkspaces(
  cairn: Cairn,
  request: SaveRequest,
  captures: Capture[],
  options: WorkspaceSaveOptions = {},
): Promise<Checkpoint> {
  const otherVolumes = request.volumes?.filter(({ name }) => !captures.some((capture) => capture.name === name)) ?? [];
  const volumes = captures.length > 0 ? [...otherVolumes, ...captures.map(({ volume }) => volume)] : request.volumes;
  const context = { cairn, options, budget: { bytes: INLINE_BYTES } };
  let parts = request.parts;
  try {
    for (const capture of captures)
      parts = { ...parts, ...(await withVolumeInErrors(capture.name, () => encodeCapture(context, capture))) };
    const { checkpoint } = await cairn.content.save(
      { ...request, volumes, parts },
      options.contents ?? new Map(),
      options,
    );
    for (const { folder, name, digest } of request.tags?.includes(SAFETY_TAG) ? [] : captures) {
      const store = new LocalStore(folder);
      setLastSaved(store, { session: checkpoint.session, volume: name, index: digest });
      forgetFormerlyIgnored(store);
    }
    return checkpoint;
  } catch (error) {
    if (!options.base || !hasCode(error, "BASE_GONE")) throw error;
    return saveWithWorkspaces(cairn, request, captures, { ...options, base: null });
  }
}

interface SaveContext {
  cairn: Cairn;
  options: WorkspaceSaveOptions;
  budget: { bytes: number };
}

async function encodeCapture(context: SaveContext, capture: Capture): Promise<Record<string, PartInput | null>> {
  const { cairn, options, budget } = context;
  const store = new LocalStore(capture.folder);
  const names = workspacePartNames(capture.name);
  const index = indexOfCapture(capture);
  const base =
    options.base && workspaceVolumes(options.base).includes(capture.name)
      ? await undefinedOn(openVolume(cairn, options.base, capture.name, store), "NOT_FOUND", "DATA_CORRUPT")
      : undefined;

  const content = { source: store.read(capture.digest), contentType: WORKSPACE_INDEX_TYPE };
  const held = base && {
    checkpoint: base.checkpoint.id,
    bytes: base.indexBytes,
    sha256: "",
    contentType: WORKSPACE_INDEX_TYPE,
  };
  return {
    [names.index]: await cairn.content.encode(names.index, content, held, options, budget),
    [names.tar]: await encodeTar(context, names.tar, index, store, base),
    [names.packs]: await encodePacks(context, names.packs, index, store, base),
  };
}

async function encodeTar(
  context: SaveContext,
  part: string,
  index: WorkspaceIndex,
  store: LocalStore,
  base?: StoredVolume,
): Promise<PartInput> {
  const { cairn } = context;
  let newRanges: Range[] = [[0, index.tarSize]];
  let delta: PartInput["delta"];
  if (base) {
    let fetched = 0;
    const versions: ReadVersions = async (before, after) => {
      let old: Uint8Array | undefined = store.find(before.sha256);
      if (!old && fetched++ < MOST_FETCHED_VERSIONS) {
        old = await undefinedOn(readStoredFile(cairn, base, before), "NOT_FOUND", "DATA_CORRUPT");
      }
      return old && [old, store.read(after.sha256)];
    };
    const found = await tarDelta(base.index, index, versions);
    newRanges = found.newRanges;
    delta = { base: base.checkpoint.id, ops: found.ops };
  }

  const total = newRanges.reduce((sum, [start, end]) => sum + end - start, 0);
  return {
    ...(await inlineOrUpload(context, part, readTar(index, store, newRanges), total)),
    delta,
    contentType: "application/x-tar",
  };
}

async function encodePacks(
  context: SaveContext,
  part: string,
  index: WorkspaceIndex,
  store: LocalStore,
  base?: StoredVolume,
): Promise<PartInput | null> {
  const packs = packsPartOf(index);
  if (packs.length === 0) return null;
  const offsets = new Map<string, number>();
  let end = 0;
  for (const { sha256, size } of base ? packsPartOf(base.index) : []) {
    offsets.set(sha256, end);
    end += size;
  }
  // An op is the offset and length of bytes in the base, or a count of new bytes. Neighbours of one kind are joined.
  const ops: ([number, number] | number)[] = [];
  for (const { sha256, size } of packs) {
    const [offset, last] = [offsets.get(sha256), ops.at(-1)];
    if (offset === undefined) ops.push(typeof last === "number" ? (ops.pop() as number) + size : size);
    else if (Array.isArray(last) && last[0] + last[1] === offset) last[1] += size;
    else ops.push([offset, size]);
  }
  const newPacks = packs.filter(({ sha256 }) => !offsets.has(sha256));
  const total = newPacks.reduce((sum, { size }) => sum + size, 0);
  const delta = base && newPacks.length < packs.length ? { base: base.checkpoint.id, ops } : undefined;
  const chunks = function* (): Generator<Uint8Array> {
    for (const pack of newPacks) yield* store.chunks(pack);
  };
  return { ...(await inlineOrUpload(context, part, chunks(), total)), delta, contentType: "application/octet-stream" };
}

/** Puts a part's new bytes in the body of the save request if that has room, and otherwise uploads them. */
async function inlineOrUpload(
  { cairn, options, budget }: SaveContext,
  part: string,
  chunks: Iterable<Uint8Array>,
  total: number,
): Promise<PartInput> {
  if (total <= budget.bytes) {
    budget.bytes -= total;
    return inlineContent(Buffer.concat([...chunks]));
  }
  const onProgress: ContentSaveOptions["onProgress"] = ({ bytes }) => options.onProgress?.({ part, bytes, total });
  return { uploads: (await cairn.uploads.send(asAsyncIterable(chunks), { ...options, onProgress })).uploads };
}
