import { sha256 } from "#crypto";
import { inlineContent } from "../../client/content/content.js";
import type { AttachmentInput, Cairn, Checkpoint } from "../../client/index.js";
import { concatBytes } from "../../protocol/delta.js";
import { KIB, MIB } from "../../protocol/limits.js";
import { JSON_LINES } from "../shared/client.js";
import { parseLine } from "../shared/lines.js";
import { type Address, toName } from "./names.js";
import { decodeRecords, encodeRecords, isWrite, sortWrites, type Write } from "./records.js";

// A pending write is stored as an attachment named `INDEX:TASK`, which holds the write's record. A record that is too
// large for one request is stored in attachments named `piece:HASH`, and `INDEX:TASK` lists their names.

/** A task's writes from this index on share one attachment, so that any number of writes fits in one atomic request. */
const SHARED_FROM = 64;
const WRITES_NAME = /^"?-?\d+:/;
const PIECE_LIST_TYPE = "application/json";
/** The most bytes that one request carries. JSON escaping at most doubles them. */
const REQUEST_BYTES = 6 * MIB;
/** All of a task's attachments fit in a request if none is larger than this. */
const SMALL_BYTES = 64 * KIB;

/**
 * Stores one task's writes. Large ones are sent ahead in pieces, but readers see none of the writes until the last
 * request, which adds them all at once.
 */
export async function attachWrites(
  cairn: Cairn,
  { session, namespace, key }: Address,
  parentSession: string | undefined,
  writes: readonly Write[],
): Promise<void> {
  const attach = (attachments: [string, AttachmentInput][]): Promise<unknown> =>
    cairn.sessions.attach(session, { namespace, key, parentSession, attachments: Object.fromEntries(attachments) });
  const slots = [...bySlot(writes)].map(([slot, group]) => ({ slot, bytes: encodeRecords(group) }));
  const fits = slots.reduce((sum, { bytes }) => sum + bytes.length, 0) <= REQUEST_BYTES;

  const attachments: [string, AttachmentInput][] = [];
  for (const { slot, bytes } of slots) {
    const name = toName(`${slot}:${writes[0]?.task}`);
    const keep = slot < 0 ? "last" : "first";
    if (fits || bytes.length <= SMALL_BYTES) {
      attachments.push([name, { ...inlineContent(bytes), contentType: JSON_LINES, keep }]);
      continue;
    }
    const pieces: string[] = [];
    for (let at = 0; at < bytes.length; at += REQUEST_BYTES) {
      const piece = bytes.subarray(at, at + REQUEST_BYTES);
      const pieceName = `piece:${await sha256(piece)}`;
      await attach([[pieceName, { ...inlineContent(piece), keep: "first" }]]);
      pieces.push(pieceName);
    }
    attachments.push([name, { json: pieces, contentType: PIECE_LIST_TYPE, keep }]);
  }
  await attach(attachments);
}

/** The writes of a checkpoint that was read with its attachments, in order. Other attachments are left alone. */
export async function attachedWrites(cairn: Cairn, checkpoint: Checkpoint): Promise<Write[]> {
  const described = new Map(Object.entries(checkpoint.attachments ?? {}));
  const read = (wanted: (name: string) => boolean): Promise<Map<string, Uint8Array>> => {
    const attachments = Object.fromEntries([...described].filter(([name]) => wanted(name)));
    return cairn.content.attachments({ ...checkpoint, attachments });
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
