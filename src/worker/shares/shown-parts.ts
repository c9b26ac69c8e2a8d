/*
 * Which of a checkpoint's parts a share gives. The CLI saves more than the page shows, so that a run can be resumed:
 * unpushed commits, a transcript's companion files, and the state of the repository. A share gives none of that.
 */
import { asObject, asString, tryParseJson } from "../../formats/text/json-values.js";
import { COMPANIONS_PART } from "../../formats/transcripts/companions-part.js";
import { WORKSPACE_INDEX_TYPE, workspacePartNames } from "../../formats/workspace/parts.js";
import { KIB, MIB } from "../../protocol/limits.js";
import { type Content, contentOf } from "../checkpoints/content.js";
import type { StoredPart } from "../model/stored-parts.js";
import { type Context, withMemory } from "../platform/context.js";
import { readAll } from "../storage/read.js";

/** How much of an index is read to find the end of its header: first what nearly always suffices, then the limit. */
const HEADER_READS = [64 * KIB, 4 * MIB];
const NEWLINE = 0x0a;
const GIT_PACK_START = "PACK\0\0\0";

/** A shared part's bytes. It has a hash only if they are the stored ones. */
export type SharedContent = Content & { sha256?: string };

/** Whether a share gives this part, one of a checkpoint's `parts`. */
export async function isShown(
  context: Context,
  owner: number,
  parts: Map<string, StoredPart>,
  { name, log, revision, size }: StoredPart,
): Promise<boolean> {
  if (name === COMPANIONS_PART) return false;
  const volume = workspacePartNames(name.replace(/\.packs$/, ""));
  if (name !== volume.packs) return true;
  if (parts.get(volume.index)?.contentType === WORKSPACE_INDEX_TYPE) return false;
  // A fork or a later save may have dropped the rest of the workspace. Only the bytes then tell git packs from a part
  // that a user gave such a name.
  const length = Math.min(size, GIT_PACK_START.length);
  const [start] = await readAll(context, owner, [{ log, revision, start: 0, length }]);
  return new TextDecoder().decode(start) !== GIT_PACK_START;
}

/** A part as a share gives it: as it was saved, except that a workspace's index gets a shorter header. */
export async function sharedContent(context: Context, owner: number, part: StoredPart): Promise<SharedContent> {
  if (part.contentType !== WORKSPACE_INDEX_TYPE)
    return { ...contentOf(context, owner, part), sha256: part.sha256 || undefined };
  // The stored hash is not the ETag, because it would confirm a guess at the stored header.
  const stored = contentOf(context, owner, { ...part, hashed: 0 });
  const { header, filesStart } = await readShownHeader(context, owner, part);
  return {
    ...stored,
    size: header.length + part.size - filesStart,
    async *read(start, length) {
      const ofHeader = header.subarray(start, start + length);
      if (ofHeader.length > 0) yield ofHeader;
      yield* stored.read(filesStart + Math.max(0, start - header.length), length - ofHeader.length);
    },
  };
}

/** If the stored header's end is not found, `filesStart` is the end of the index, so that none of it is given. */
async function readShownHeader(
  context: Context,
  owner: number,
  { log, revision, size }: StoredPart,
): Promise<{ header: Uint8Array; filesStart: number }> {
  for (const limit of HEADER_READS) {
    const length = Math.min(limit, size);
    const found = await withMemory(context, 4 * length, async () => {
      const [bytes = new Uint8Array()] = await readAll(context, owner, [{ log, revision, start: 0, length }]);
      const end = bytes.indexOf(NEWLINE);
      return end >= 0 && { header: shownHeader(new TextDecoder().decode(bytes.subarray(0, end))), filesStart: end + 1 };
    });
    if (found) return found;
  }
  return { header: new Uint8Array(), filesStart: size };
}

/** Keeps the branch and the commit. The fields are listed one by one, so that one added later stays private. */
function shownHeader(line: string): Uint8Array {
  const { version, git } = asObject(tryParseJson(line));
  const { branch, commit } = asObject(git);
  const shown = {
    version: Number(version),
    git: git === undefined ? undefined : { branch: asString(branch), commit: asString(commit) },
    skipped: [],
  };
  return new TextEncoder().encode(`${JSON.stringify(shown)}\n`);
}
