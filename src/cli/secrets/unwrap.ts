// Brings out the text that a file holds in another form, so that it can be searched for secrets.
import { constants, gunzipSync, inflateRawSync } from "node:zlib";
import { MIB } from "../../protocol/limits.js";
import { hasCode } from "../base/errors.js";

export interface InnerFile {
  path: string;
  content: Buffer;
}

/** The most that is unpacked from one archive. */
const MOST_UNPACKED_BYTES = 32 * MIB;
const TAR_BLOCK = 512;
const ZIP_ENTRY = "PK\x03\x04";
const ZIP_HEADER_BYTES = 30;
const ZIP_DEFLATED = 8;

/** The text as UTF-8 if the bytes start like UTF-16, which PowerShell writes by default. Otherwise undefined. */
export function fromUtf16(bytes: Buffer): Buffer | undefined {
  const start = bytes.toString("latin1", 0, 8);
  const isLittle = /^(\xff\xfe|([^\0]\0){4})/.test(start);
  if (!isLittle && !/^(\xfe\xff|(\0[^\0]){4})/.test(start)) return undefined;
  return Buffer.from(new TextDecoder(isLittle ? "utf-16le" : "utf-16be").decode(bytes));
}

/**
 * The files in the start of a gzip, tar or zip file, as after `tar czf backup.tgz .`. The last may be cut short. It reads
 * the headers itself, because `start` may end anywhere, and an archive that is damaged must not fail a save.
 */
export function filesInside(path: string, start: Buffer): InnerFile[] {
  const content = hasAt(start, 0, "\x1f\x8b") ? unpack(gunzipSync, start) : start;
  if (hasAt(content, 257, "ustar")) return filesInTar(content);
  if (content !== start) return [{ path: path.replace(/\.gz$/, ""), content }];
  return hasAt(start, 0, ZIP_ENTRY) ? filesInZip(start) : [];
}

const hasAt = (bytes: Buffer, at: number, text: string): boolean =>
  bytes.toString("latin1", at, at + text.length) === text;

function filesInTar(tar: Buffer): InnerFile[] {
  const files: InnerFile[] = [];
  for (let at = 0; tar[at]; ) {
    const path = tar.toString("utf8", at, at + 100).replace(/\0.*/s, "");
    const size = Math.abs(Number.parseInt(tar.toString("latin1", at + 124, at + 136), 8)) || 0;
    at += TAR_BLOCK;
    files.push({ path, content: tar.subarray(at, at + size) });
    at += Math.ceil(size / TAR_BLOCK) * TAR_BLOCK;
  }
  return files;
}

/** An entry's size may stand only after its data, so each entry is taken to end where the next begins. */
function filesInZip(zip: Buffer): InnerFile[] {
  const files: InnerFile[] = [];
  let room = MOST_UNPACKED_BYTES;
  for (let at = 0; at >= 0 && at + ZIP_HEADER_BYTES < zip.length && room > 0; ) {
    const nameEnd = at + ZIP_HEADER_BYTES + zip.readUInt16LE(at + 26);
    const dataStart = nameEnd + zip.readUInt16LE(at + 28);
    const next = zip.indexOf(ZIP_ENTRY, dataStart, "latin1");
    const data = zip.subarray(dataStart, next < 0 ? undefined : next);
    const content = zip.readUInt16LE(at + 8) === ZIP_DEFLATED ? unpack(inflateRawSync, data) : data;
    files.push({ path: zip.toString("utf8", at + ZIP_HEADER_BYTES, nameEnd), content });
    room -= content.length;
    at = next;
  }
  return files;
}

/** Unpacks as much of the start as the limit allows. Damaged data gives nothing. */
function unpack(inflate: typeof gunzipSync, packed: Buffer): Buffer {
  try {
    return inflate(packed, { finishFlush: constants.Z_SYNC_FLUSH, maxOutputLength: MOST_UNPACKED_BYTES });
  } catch (error) {
    return hasCode(error, "ERR_BUFFER_TOO_LARGE")
      ? unpack(inflate, packed.subarray(0, packed.length >> 2))
      : Buffer.alloc(0);
  }
}
