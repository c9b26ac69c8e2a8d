import { sha256 } from "#crypto";
import { utf8Bytes } from "../../client/base/bytes.js";
import type { AttachmentContent, Cairn, Checkpoint, Source } from "../../client/index.js";
import { concatBytes } from "../../protocol/delta.js";
import { KIB } from "../../protocol/limits.js";
import { JSON_LINES } from "../shared/client.js";
import { parseLine } from "../shared/lines.js";
import { type Address, toName } from "./names.js";
import { type Outbox, REQUEST_BYTES } from "./outbox.js";
import { decodeRecords, encodeRecords, isWrite, sortWrites, type Write } from "./records.js";
import { statusOfWrites } from "./status.js";

// A pending write is stored as an attachment named `INDEX:TASK`, which holds the write's record. A record that is too
// large for one request is stored in attachments named `piece:HASH`, and `INDEX:TASK` lists their names.

/** A task's writes from this index on share one attachment, so that any number of writes fits in one atomic request. */
const SHARED_FROM = 64;
const WRITES_NAME = /^"?-?\d+:/;
const PIECE_LIST_TYPE = "application/json";
/** All of a task's attachments fit in a request if none is larger than this. */
const SMALL_BYTES = 64 * KIB;

/**
 * Stores one task's writes. Large ones are sent ahead in pieces, but readers see none of the writes until the last
 * request, which adds them all at once.
 */
export async function attachWrites(outbox: Outbox, address: Address, writes: readonly Write[]): Promise<void> {
  const { key } = address;
  const slots = [...bySlot(writes)].map(([slot, group]) => ({ slot, bytes: encodeRecords(group) }));
  const fits = slots.reduce((sum, { bytes }) => sum + bytes.length, 0) <= REQUEST_BYTES;

  const attachments: AttachmentContent[] = [];
  for (const { slot, bytes } of slots) {
    const name = toName(`${slot}:${writes[0]?.task}`);
    const keep = slot < 0 ? "last" : "first";
    if (fits || bytes.length <= SMALL_BYTES) {
      attachments.push({ key, name, bytes, contentType: JSON_LINES, keep });
      continue;
    }
    const pieces: string[] = [];
    for (let at = 0; at < bytes.length; at += REQUEST_BYTES) {
      const piece = bytes.subarray(at, at + REQUEST_BYTES);
      const pieceName = `piece:${await sha256(piece)}`;
      await outbox.send(address, [{ key, name: pieceName, bytes: piece, keep: "first" }]);
      pieces.push(pieceName);
    }
    attachments.push({ key, name, bytes: utf8Bytes(JSON.stringify(pieces)), contentType: PIECE_LIST_TYPE, keep });
  }
  const [first] = attachments;
  if (first && address.namespace === "") first.status = statusOfWrites(writes);
  await outbox.send(address, attachments);
}

/**
 * The writes of a checkpoint that was read with its attachments, in order. Other attachments are left alone.
 * `onRead` gets each attachment that a later request can copy from.
 */
export async function attachedWrites(
  cairn: Cairn,
  checkpoint: Checkpoint & { key: string },
  onRead?: (source: Source, bytes: Uint8Array) => void,
): Promise<Write[]> {
  const described = new Map(Object.entries(checkpoint.attachments ?? {}));
  const { namespace, key } = checkpoint;
  const read = async (wanted: (name: string) => boolean): Promise<Map<string, Uint8Array>> => {
    const attachments = Object.fromEntries([...described].filter(([name]) => wanted(name)));
    const contents = await cairn.content.attachments({ ...checkpoint, attachments });
    for (const [attachment, bytes] of contents) {
      const sha256 = described.get(attachment)?.sha256;
      if (sha256) onRead?.({ namespace, key, attachment, sha256 }, bytes);
    }
    return contents;
  };
  const contents: Uint8Array[] = [];
  for (const [name, bytes] of await read((name) => WRITES_NAME.test(name))) {
    if (described.get(name)?.contentType !== PIECE_LIST_TYPE) {
      contents.push(bytes);
      continue;
    }
    const names = parseLine(bytes) as string[];
    const pieces = await read((piece) => names.includes(piece));
    // A missing piece is replaced by a zero byte, so that `decodeRecords` fails and no write is silently lost.
    contents.push(concatBytes(names.map((piece) => pieces.get(piece) ?? Uint8Array.of(0))));
  }
  return sortWrites(contents.flatMap(decodeRecords).filter(isWrite));
}

function bySlot(writes: readonly Write[]): Map<number, Write[]> {
  const groups = new Map<number, Write[]>();
  for (const write of writes) {
    const slot = Math.min(write.index, SHARED_FROM);
    const shared = slot === SHARED_FROM && groups.get(slot);
    if (shared) shared.push(write);
    else groups.set(slot, [write]);
  }
  return groups;
}
