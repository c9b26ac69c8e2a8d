// Checks that the server can give back what this machine saved, by downloading it and comparing hashes.
import { createHash } from "node:crypto";
import type { Cairn } from "../../../client/index.js";
import { parseWorkspaceIndex } from "../../../formats/workspace/index-file.js";
import { packsPartOf, workspacePartNames } from "../../../formats/workspace/parts.js";
import { quote } from "../../../protocol/errors.js";
import { CliError, failureOf, hasCode, undefinedOn } from "../../base/errors.js";

export interface Expected {
  checkpoint: string | undefined;
  /** The hash of each part, by its name. */
  parts: Record<string, string | undefined>;
  /** The digest of each volume's capture, by its name. */
  volumes: Record<string, string>;
}

interface HashedRange {
  offset: number;
  size: number;
  sha256: string;
}

/** Says why the server cannot give it back, or returns undefined if it can. It throws if the server cannot be asked. */
export async function readBack(cairn: Cairn, expected: Expected): Promise<string | undefined> {
  const { checkpoint: id, parts, volumes } = expected;
  if (id === undefined) return "no checkpoint of it is known";
  if (!(await undefinedOn(cairn.checkpoints.get(id), "NOT_FOUND")))
    return `its checkpoint ${id} was deleted or has expired`;
  try {
    for (const [name, sha256] of Object.entries(parts))
      if (sha256) for await (const _ of await cairn.checkpoints.streamPart(id, name, { sha256 }));
    for (const [volume, digest] of Object.entries(volumes)) await readVolume(cairn, id, volume, digest);
    return undefined;
  } catch (error) {
    if (!hasCode(error, "NOT_FOUND", "DATA_CORRUPT")) throw error;
    return `its checkpoint ${id} cannot be read back: ${failureOf(error).message}`;
  }
}

async function readVolume(cairn: Cairn, id: string, volume: string, digest: string): Promise<void> {
  const names = workspacePartNames(volume);
  const index = parseWorkspaceIndex(await cairn.checkpoints.readPart(id, names.index, { sha256: digest }));
  const files = index.files.filter(({ size }) => size > 0);
  await readRanges(cairn, id, names.tar, files);
  let end = 0;
  const packs = packsPartOf(index).map(({ size, sha256 }) => {
    end += size;
    return { offset: end - size, size, sha256 };
  });
  if (packs.length > 0) await readRanges(cairn, id, names.packs, packs);
}

/** Downloads a part, and throws unless each range has its hash. The ranges are in order, and none is empty. */
async function readRanges(cairn: Cairn, id: string, part: string, ranges: HashedRange[]): Promise<void> {
  let matched = 0;
  let at = 0;
  let hash = createHash("sha256");
  const differs = (): CliError => new CliError("DATA_CORRUPT", `The part ${quote(part)} differs from what was saved`);
  for await (const chunk of await cairn.checkpoints.streamPart(id, part)) {
    for (let range = ranges[matched]; range && range.offset < at + chunk.length; range = ranges[++matched]) {
      const end = range.offset + range.size - at;
      hash.update(chunk.subarray(Math.max(0, range.offset - at), end));
      if (end > chunk.length) break;
      if (hash.digest("hex") !== range.sha256) throw differs();
      hash = createHash("sha256");
    }
    at += chunk.length;
  }
  if (matched < ranges.length) throw differs();
}
