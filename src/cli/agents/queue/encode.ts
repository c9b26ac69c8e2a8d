import type { Cairn, PartInput } from "../../../client/index.js";
import { MIB } from "../../../protocol/limits.js";
import { asAsyncIterable } from "../../base/disk.js";
import type { SentParts } from "./conversation-folder.js";
import type { Copies, Copy } from "./copies.js";
import type { Snapshot } from "./queue.js";

/** If a part has more new bytes than this, they are streamed, and are not compared with the part's previous version. */
const IN_MEMORY_BYTES = 64 * MIB;

/**
 * Turns a snapshot's parts into the `parts` of a save request. Each is a delta against its version in `sent`, if it has
 * one.
 */
export async function encodeParts(
  cairn: Cairn,
  copies: Copies,
  parts: Snapshot["parts"],
  sent: SentParts | undefined,
): Promise<Record<string, PartInput | null>> {
  const budget = { bytes: 4 * MIB };
  const encoded: Record<string, PartInput | null> = {};
  for (const [name, part] of Object.entries(parts)) {
    if (!part) {
      encoded[name] = null;
      continue;
    }
    const { copy, contentType } = part;
    const old = sent?.parts[name];
    const start = old?.file === copy.file && old.size <= copy.size ? old.size : 0;
    const fits = copy.size - start <= IN_MEMORY_BYTES;
    const source = fits ? Buffer.concat([...copies.read(copy, start)]) : asAsyncIterable(copies.read(copy, start));
    const bytes = old && fits && start === 0 ? readIfIntact(copies, old) : undefined;
    const held = sent && bytes && { checkpoint: sent.checkpoint, bytes, sha256: "", contentType };
    const input = await cairn.content.encode(name, { source, contentType }, held, {}, budget);
    if (sent && start > 0) {
      input.delta = { base: sent.checkpoint, ops: copy.size > start ? [[0, start], copy.size - start] : [[0, start]] };
    }
    encoded[name] = { ...input, sha256: copy.sha256 };
  }
  return encoded;
}

function readIfIntact(copies: Copies, copy: Copy): Buffer | undefined {
  try {
    return copy.size <= IN_MEMORY_BYTES ? Buffer.concat([...copies.read(copy)]) : undefined;
  } catch {
    // A damaged base is no failure: without it, the part is sent whole.
    return undefined;
  }
}
