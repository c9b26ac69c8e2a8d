import { paxRecords, TAR_BLOCK, wholeBlocks } from "../../../formats/workspace/tar-layout.js";
import type { WorkspaceEntry, WorkspaceIndex } from "../../../formats/workspace/types.js";
import type { LocalStore } from "../local/store.js";

// No tar library is used, for two reasons. These exact bytes are a stored format, since a delta copies them from a tar
// that another release may have written. And ranges are read from the middle of a tar that is never built whole.

export type Range = [start: number, end: number];

/** The bytes that come before an entry's content: its header, preceded by a PAX header if it needs one. */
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
  // The fields are mode, owner, group, size, time, checksum, type and link target. The checksum is spaces while it is
  // computed.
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

/**
 * Yields the bytes in `ranges`, which are in order, of the tar that an index describes. Only the files that they
 * overlap are read.
 */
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
