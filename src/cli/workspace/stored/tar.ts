import { paxRecords, TAR_BLOCK, wholeBlocks } from "../../../formats/workspace/tar-layout.js";
import type { WorkspaceEntry, WorkspaceIndex } from "../../../formats/workspace/types.js";
import type { LocalStore } from "../local/store.js";

// These bytes are part of the stored format: a delta copies them from a tar that another release may have written.
// That, and reading from the middle of an archive that is never built, is why no tar library writes them.

export type Range = [start: number, end: number];

/** All that comes before an entry's content. */
export function tarHeader({ path, mode, size, target }: WorkspaceEntry): Buffer {
  const extended = paxRecords(path, target);
  const plain = (text: string): string => text.replace(/[^ -~]/g, "_").slice(0, 100);
  const header = block(plain(path), mode, size, target === undefined ? "0" : "2", plain(target ?? ""));
  if (!extended) return header;
  const padding = Buffer.alloc(wholeBlocks(extended.length) - extended.length);
  return Buffer.concat([block("PaxHeader", 0o644, extended.length, "x", ""), extended, padding, header]);
}

function block(name: string, mode: number, size: number, type: string, target: string): Buffer {
  const bytes = Buffer.alloc(TAR_BLOCK);
  const octal = (value: number, digits: number): string => `${value.toString(8).padStart(digits, "0")}\0`;
  bytes.write(name, 0);
  // Mode, owner, group, size and time, then the checksum's field, which counts as spaces.
  bytes.write(
    `${octal(mode, 7)}${octal(0, 7)}${octal(0, 7)}${octal(size, 11)}${octal(0, 11)}        ${type}${target}`,
    100,
  );
  bytes.write("ustar\u000000", 257);
  bytes.write(
    octal(
      bytes.reduce((sum, byte) => sum + byte, 0),
      6,
    ),
    148,
  );
  return bytes;
}

/** The bytes in these ranges of an index's tar. The ranges are in order. Only the files that they touch are read. */
export function* readTar(index: WorkspaceIndex, store: LocalStore, ranges: Range[]): Generator<Uint8Array, void> {
  let next = 0;
  let position = 0;
  const wanted = (length: number): boolean => (ranges[next]?.[0] ?? Infinity) < position + length;
  function* cut(bytes: Uint8Array): Generator<Uint8Array, void> {
    const end = position + bytes.length;
    for (let range = ranges[next]; range && range[0] < end; range = ranges[++next]) {
      const piece = bytes.subarray(Math.max(0, range[0] - position), range[1] - position);
      if (piece.length > 0) yield piece;
      if (range[1] > end) break;
    }
    position = end;
  }

  for (const file of index.files) {
    const end = file.offset + wholeBlocks(file.size);
    if (!wanted(end - position)) {
      position = end;
      continue;
    }
    yield* cut(tarHeader(file));
    if (file.size > 0 && wanted(file.size)) for (const chunk of store.chunks(file)) yield* cut(chunk);
    position = file.offset + file.size;
    yield* cut(new Uint8Array(end - position));
  }
  yield* cut(new Uint8Array(index.tarSize - position));
}
