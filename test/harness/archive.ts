// Reads and writes archives from the description in docs/archives.md, sharing no code with the Worker.
import { createHash } from "node:crypto";
import { deflateRawSync, inflateRawSync } from "node:zlib";

const START = Buffer.from("\x89CAIRN\r\n\0\x01", "latin1");
const KINDS = ["end", "manifest", "sessions", "bytes", "revisions", "attachments", "checkpoints"];
const digest = (...pieces) => createHash("sha256").update(Buffer.concat(pieces)).digest();
const u32 = (number) => Buffer.from(number.toString(16).padStart(8, "0"), "hex");

/** A frame is `{ kind, records }` or `{ kind, log, bytes }`. To write a wrong one, give its `body`, or `stored` and `length`. */
export function writeArchive(frames) {
  let checksum = digest(START);
  const written = frames.flatMap(({ kind, records = [], log, bytes, ...given }) => {
    const lines = records.map((record) => `${JSON.stringify(record)}\n`).join("");
    const body = given.body ?? (bytes ? Buffer.concat([u32(log), bytes]) : Buffer.from(lines));
    const deflated = deflateRawSync(body);
    const { stored = deflated.length < body.length ? deflated : body, length = body.length } = given;
    const fields = Buffer.concat([Buffer.of(KINDS.indexOf(kind)), u32(stored.length), u32(length)]);
    const head = Buffer.concat([fields, digest(fields).subarray(0, 4)]);
    checksum = digest(checksum, head, stored);
    return [head, stored, checksum];
  });
  return Buffer.concat([START, ...written]);
}

export function readArchive(archive: Buffer) {
  const frames = [];
  for (let at = START.length; at < archive.length; ) {
    const kind = KINDS[archive[at]];
    const stored = archive.subarray(at + 13, at + 13 + archive.readUInt32BE(at + 1));
    const body = stored.length < archive.readUInt32BE(at + 5) ? inflateRawSync(stored) : stored;
    const lines = () => body.toString().split("\n").slice(0, -1);
    frames.push(
      kind === "bytes"
        ? { kind, log: body.readUInt32BE(), bytes: body.subarray(4) }
        : { kind, records: lines().map((line) => JSON.parse(line)) },
    );
    at += 13 + stored.length + 32;
  }
  return frames;
}

/** All the bytes of parts and attachments that an archive holds. */
export const contentOf = (archive: Buffer) => Buffer.concat(readArchive(archive).flatMap(({ bytes }) => bytes ?? []));

const TIME = "2026-01-01T00:00:00.000Z";

export const sessionRecord = (fields) => ({
  ...{ parent: null, forkedFrom: null, agent: null, status: "running", vars: {}, metadata: {} },
  ...{ maxAgeSeconds: null, maxCount: null, lastSequence: 9, hadHead: true, createdAt: TIME, lastActivityAt: TIME },
  ...fields,
});

export const checkpointRecord = (fields) => ({
  ...{ session: 0, sequence: 1, id: "first", namespace: "", key: null, parent: null, head: true, pinned: false },
  ...{ ttlSeconds: null, restoreCount: 0, createdBy: "someone", createdAt: TIME, updatedAt: null },
  parts: { state: { log: 0, revision: 1, contentType: "text/plain" } },
  ...fields,
});

/** The frames of one checkpoint whose part `state` is "hello". Each of `changes` replaces the frames of its kind. */
export function smallFrames(session: string, changes = {}) {
  const frames = {
    manifest: [{ records: [{ session, sessions: 1, checkpoints: 1 }] }],
    sessions: [{ records: [sessionRecord({ name: session })] }],
    bytes: [{ log: 0, bytes: Buffer.from("hello") }],
    revisions: [{ records: [{ log: 0, base: null, recipe: [0, 5], sha256: null }] }],
    attachments: [],
    checkpoints: [{ records: [checkpointRecord({})] }],
    end: [{}],
    ...changes,
  };
  return Object.entries(frames).flatMap(([kind, ofKind]) => ofKind.map((frame) => ({ kind, ...frame })));
}
