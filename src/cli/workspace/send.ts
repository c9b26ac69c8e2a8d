import { inlineContent } from "../../client/content.js";
import type { Cairn, Checkpoint, ContentSaveOptions, PartContent, PartInput, SaveRequest } from "../../client/index.js";
import {
  WORKSPACE_INDEX_TYPE,
  type WorkspaceIndex,
  workspacePartNames,
  workspaceVolumes,
} from "../../client/workspace-index.js";
import { MIB } from "../../protocol/limits.js";
import { hasCode, unless } from "../frame/errors.js";
import { type Capture, indexOfCapture } from "./capture.js";
import { setLink } from "./link.js";
import { LocalStore } from "./store.js";
import { openVolume, readStoredFile, type StoredVolume } from "./stored.js";
import { type Range, readTar } from "./tar.js";
import { MAX_COMPARED_BYTES, tarDelta, type Versions } from "./tar-delta.js";
import { forgetUncovered } from "./uncovered.js";
import { inVolume } from "./volume-error.js";

/** New bytes of all volumes that travel in the save's own body. The rest go as uploads. */
const INLINE_BYTES = 2 * MIB;
/** Old versions that are fetched, one request each, when this machine lacks them. Further files are sent whole. */
const MOST_FETCHED_VERSIONS = 32;
/** Marks a checkpoint that a restore saved before it changed anything. */
export const SAFETY_TAG = "safety";
const BUNDLE_TYPE = "application/x-git-bundle";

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
  const others = request.volumes?.filter(({ name }) => !captures.some((capture) => capture.name === name)) ?? [];
  const volumes = captures.length > 0 ? [...others, ...captures.map(({ volume }) => volume)] : request.volumes;
  const sender = { cairn, options, budget: { bytes: INLINE_BYTES } };
  let parts = request.parts;
  try {
    for (const capture of captures)
      parts = { ...parts, ...(await inVolume(capture.name, () => encodeCapture(sender, capture))) };
    const { checkpoint } = await cairn.content.save(
      { ...request, volumes, parts },
      options.contents ?? new Map(),
      options,
    );
    for (const { folder, name, digest } of request.tags?.includes(SAFETY_TAG) ? [] : captures) {
      const store = new LocalStore(folder);
      setLink(store, { session: checkpoint.session, volume: name, index: digest });
      forgetUncovered(store);
    }
    return checkpoint;
  } catch (error) {
    if (!options.base || !hasCode(error, "BASE_GONE")) throw error;
    return saveWithWorkspaces(cairn, request, captures, { ...options, base: null });
  }
}

interface Sender {
  cairn: Cairn;
  options: WorkspaceSaveOptions;
  budget: { bytes: number };
}

async function encodeCapture(sender: Sender, capture: Capture): Promise<Record<string, PartInput | null>> {
  const { cairn, options, budget } = sender;
  const store = new LocalStore(capture.folder);
  const names = workspacePartNames(capture.name);
  const index = indexOfCapture(capture);
  const base =
    options.base && workspaceVolumes(options.base).includes(capture.name)
      ? await unless(openVolume(cairn, options.base, capture.name, store), "NOT_FOUND", "DATA_CORRUPT")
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
    [names.tar]: await encodeTar(sender, names.tar, index, store, base),
    [names.bundle]: await encodeBundle(sender, names.bundle, index, store, base),
  };
}

async function encodeTar(
  sender: Sender,
  part: string,
  index: WorkspaceIndex,
  store: LocalStore,
  base?: StoredVolume,
): Promise<PartInput> {
  const { cairn, options, budget } = sender;
  let fresh: Range[] = [[0, index.tarSize]];
  let delta: PartInput["delta"];
  if (base) {
    let fetched = 0;
    const versions: Versions = async (before, after) => {
      let old: Uint8Array | undefined = store.find(before.sha256);
      if (!old && fetched++ < MOST_FETCHED_VERSIONS) {
        old = await unless(readStoredFile(cairn, base, before), "NOT_FOUND", "DATA_CORRUPT");
      }
      return old && [old, store.read(after.sha256)];
    };
    const found = await tarDelta(base.index, index, versions);
    fresh = found.fresh;
    delta = { base: base.checkpoint.id, ops: found.ops };
  }

  const described = { delta, contentType: "application/x-tar" };
  const total = fresh.reduce((sum, [start, end]) => sum + end - start, 0);
  if (total <= budget.bytes) {
    budget.bytes -= total;
    return { ...inlineContent(Buffer.concat([...readTar(index, store, fresh)])), ...described };
  }
  const onProgress: ContentSaveOptions["onProgress"] = ({ bytes }) => options.onProgress?.({ part, bytes, total });
  const { uploads } = await cairn.uploads.send(streamed(readTar(index, store, fresh)), { ...options, onProgress });
  return { uploads, ...described };
}

async function encodeBundle(
  sender: Sender,
  part: string,
  index: WorkspaceIndex,
  store: LocalStore,
  base?: StoredVolume,
): Promise<PartInput | null> {
  const { cairn, options, budget } = sender;
  const bundle = index.git?.bundle;
  if (!bundle) return null;
  const old = base?.index.git?.bundle;
  if (base && old?.sha256 === bundle.sha256) {
    return { text: "", delta: { base: base.checkpoint.id, ops: [[0, old.size]] }, sha256: old.sha256 };
  }
  if (bundle.size > MAX_COMPARED_BYTES) {
    return cairn.content.encode(
      part,
      { source: streamed(store.chunks(bundle)), contentType: BUNDLE_TYPE },
      undefined,
      options,
    );
  }
  let held: Parameters<Cairn["content"]["encode"]>[2];
  if (base && old && old.size <= MAX_COMPARED_BYTES) {
    const { sha256 } = old;
    const { id } = base.checkpoint;
    const bytes =
      store.find(sha256) ??
      (await unless(cairn.checkpoints.readPart(id, part, { sha256 }), "NOT_FOUND", "DATA_CORRUPT"));
    held = bytes && { checkpoint: id, bytes, sha256, contentType: BUNDLE_TYPE };
  }
  return cairn.content.encode(
    part,
    { source: store.read(bundle.sha256), contentType: BUNDLE_TYPE },
    held,
    options,
    budget,
  );
}

async function* streamed(chunks: Iterable<Uint8Array>): AsyncGenerator<Uint8Array, void> {
  yield* chunks;
}
