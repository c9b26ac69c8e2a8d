import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { Cairn } from "../../src/client/index.js";
import { noise } from "../../test/harness/data.js";
import type { TestServer } from "../../test/harness/server.js";
import { growthOf, meteredClient } from "../measures.js";
import { bytes, type Row } from "../report.js";
import { withCairn } from "../servers.js";

const PIECES = 200;
const CHANGE = 1000;
/** Each of the three changes may cost two chunks of the largest size. */
const ALLOWED = 3 * 2 * 65_536;

/** A file of noise that is never held whole. The edited one has bytes overwritten, inserted and removed in its middle. */
async function* fileOf(size: number, edited: boolean): AsyncGenerator<Uint8Array> {
  for (let index = 0; index < PIECES; index++) {
    const piece = noise(index, Math.ceil(size / PIECES));
    if (edited && (index === 60 || index === 100)) yield noise(`change ${index}`, CHANGE);
    yield edited && (index === 60 || index === 140) ? piece.subarray(CHANGE) : piece;
  }
}

async function hashOf(stream: AsyncIterable<Uint8Array>): Promise<string> {
  const hash = createHash("sha256");
  for await (const piece of stream) hash.update(piece);
  return hash.digest("hex");
}

/** Streams a file, and then its edited version from a new client. Nothing is swept, so what a save discards counts too. */
export async function saveEditedFile(server: TestServer, size: number) {
  const { cairn, options, sent } = await meteredClient(server);
  await cairn.session("file").save({ file: fileOf(size, false) });
  const before = { ...sent };
  const session = new Cairn(options).session("file");
  const stored = await growthOf(server, () => session.save({ file: fileOf(size, true) }));
  const result = { stored: stored.total, sent: sent.bytes - before.bytes, requests: sent.requests - before.requests };
  assert.equal(await hashOf(await session.stream("file")), await hashOf(fileOf(size, true)));
  return { ...result, allowed: ALLOWED };
}

export const largeFile: Row = async function* ({ scaled }) {
  const size = Math.max(4e6, scaled(200e6));
  const { stored, sent, requests } = await withCairn((server) => saveEditedFile(server, size));
  yield {
    work: `A stream of ${bytes(size)}, saved again by a new client with 1 KB overwritten, 1 KB inserted and 1 KB removed`,
    result: `${bytes(stored)} stored; ${bytes(sent)} sent in ${requests} requests`,
    target: `Two chunks a change: ${bytes(ALLOWED)}`,
    met: stored <= ALLOWED,
  };
};
