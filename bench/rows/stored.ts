import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { gzipSync } from "node:zlib";
import { Cairn } from "../../src/client/index.js";
import type { TestServer } from "../../test/harness/server.js";
import { growthOf, meteredClient, type Stored } from "../measures.js";
import { bytes, type Finding, number, type Row, type Settings } from "../report.js";
import { withCairn } from "../servers.js";
import { madeUpTranscript, message, realText, type Text } from "../text.js";

const BYTES_A_CHECKPOINT = 600;
const WINDOW = 40;

export interface Storage {
  saves: number;
  stored: Stored;
  gzip: number;
  allowed: number;
}

/** Saves a file after each of its lines. */
export async function saveByLine(server: TestServer, file: Buffer, { swept = false } = {}): Promise<Storage> {
  const { cairn, options } = await meteredClient(server);
  const session = cairn.session("transcript");
  const saved: { id: string; end: number }[] = [];
  const stored = await growthOf(server, async () => {
    for (let end = 0; end < file.length; ) {
      end = file.indexOf("\n", end) + 1 || file.length;
      saved.push({ id: (await session.save({ history: file.subarray(0, end) })).id, end });
      if (swept) await server.sweep();
    }
    await server.sweep();
  });
  for (const { id, end } of [saved[0], saved[saved.length >> 1], saved.at(-1)]) {
    const history = await new Cairn(options).checkpoints.readPart(id, "history");
    assert.ok(file.subarray(0, end).equals(history), "The transcript came back changed");
  }
  const gzip = gzipSync(file).length;
  return { saves: saved.length, stored, gzip, allowed: gzip + BYTES_A_CHECKPOINT * saved.length };
}

/** Saves a state whose header changes each time, and whose oldest message makes way for a new one. */
export async function saveWindow(server: TestServer, text: Text, saves: number): Promise<Storage> {
  const { cairn, options } = await meteredClient(server);
  const session = cairn.session("window");
  const everythingNew: unknown[] = [];
  const kept = new Map<string, unknown>();
  let messages: unknown[] = [];
  const stored = await growthOf(server, async () => {
    for (let step = 0; step < saves; step++) {
      const header = {
        step,
        updatedAt: new Date(1.8e12 + step * 7919).toISOString(),
        tokens: step * 613,
        plan: text(80),
      };
      messages = [...messages, message(text, step, step % 2 ? 3600 : 400)].slice(-WINDOW);
      everythingNew.push(header, messages.at(-1));
      const { id } = await session.save({ state: { header, messages } });
      if (step % 97 === 0 || step === saves - 1) kept.set(id, { header, messages });
    }
    await server.sweep();
  });
  for (const [id, state] of kept)
    assert.deepEqual((await new Cairn(options).session("window").read(id)).parts, { state });
  const gzip = gzipSync(JSON.stringify(everythingNew)).length;
  return { saves, stored, gzip, allowed: 3 * gzip + BYTES_A_CHECKPOINT * saves };
}

function finding(work: string, { saves, stored, gzip, allowed }: Storage): Finding {
  return {
    work: `${work}, ${number(saves)} saves`,
    result: `${bytes(stored.total)} stored: ${bytes(stored.r2)} in R2, ${number(stored.d1 / saves)} B a save in D1. gzip: ${bytes(gzip)}`,
    target: bytes(allowed),
    met: stored.total <= allowed,
  };
}

async function* transcripts({ transcripts, scaled }: Settings, swept: boolean): AsyncGenerator<Finding> {
  const files: [string, Buffer][] = transcripts.map((path) => [`\`${basename(path)}\``, readFileSync(path)]);
  if (files.length === 0) files.push(["A made-up transcript", madeUpTranscript(realText(), scaled(500))]);
  for (const [name, file] of files) {
    assert.ok(file.length > 0, `${name} is empty`);
    const work = `${name} (${bytes(file.length)}) by line${swept ? ", swept after each" : ""}`;
    yield finding(work, await withCairn((server) => saveByLine(server, file, { swept })));
  }
}

export const transcript: Row = (settings) => transcripts(settings, false);
export const transcriptSwept: Row = (settings) => transcripts(settings, true);

export const slidingWindow: Row = async function* ({ scaled }) {
  const storage = await withCairn((server) => saveWindow(server, realText(), scaled(500)));
  yield finding(`JSON with a changing header and the last ${WINDOW} messages`, storage);
};
