import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { LIMITS, MIB } from "../../src/protocol/limits.js";
import { noise } from "../../test/harness/data.js";
import type { TestServer } from "../../test/harness/server.js";
import { type Inspector, openInspector, peakOf } from "../inspector.js";
import { meteredClient } from "../measures.js";
import { bytes, number, type Row } from "../report.js";
import { plainRequest, withBaseline, withCairn } from "../servers.js";

const TARGET = 32e6;
const ISOLATE = 128e6;
const PACK_MIB = 4;
const SAMPLES = 4;
const BODIES = 10;
const MOST_RETRIES = 200;
/** Heap snapshots hold a request up for longer than a client would wait. */
const PATIENT = { timeoutMs: 600_000 };

function inspected<Result>(
  withServer: typeof withCairn,
  work: (server: TestServer, inspector: Inspector) => Promise<Result>,
): Promise<Result> {
  return withServer(
    async (server) => {
      const inspector = await openInspector(server);
      try {
        return await work(server, inspector);
      } finally {
        inspector.close();
      }
    },
    { inspect: true },
  );
}

/** Noise, since it fills the packs, in uploads of the largest size that is allowed. */
async function inAndOut(server: TestServer, inspector: Inspector, mebibytes: number) {
  const { cairn } = await meteredClient(server);
  const idle = await inspector.liveBytes();
  // Not a round number, so that the samples fall at different places in an upload.
  const every = Math.max(0, Math.floor(mebibytes / PACK_MIB / SAMPLES) - 3);
  const sent = createHash("sha256");
  let id = "";
  const saving = await peakOf(server, inspector, every, async () => {
    const uploads = [];
    for (let left = mebibytes * MIB; left > 0; left -= LIMITS.uploadBytes) {
      const piece = noise(left, Math.min(left, LIMITS.uploadBytes));
      sent.update(piece);
      uploads.push((await cairn.uploads.create(piece, PATIENT)).id);
    }
    ({ id } = await cairn.checkpoints.save({ session: "large", parts: { large: { uploads } } }, PATIENT));
  });
  const received = createHash("sha256");
  await server.calls();
  const reading = await peakOf(server, inspector, every, async () => {
    for await (const chunk of await cairn.checkpoints.streamPart(id, "large", PATIENT)) received.update(chunk);
  });
  assert.equal(received.digest("hex"), sent.digest("hex"), "The part came back changed");
  return { idle, saving, reading, readCalls: (await server.calls()).length };
}

export const memory: Row = async function* ({ scaled }) {
  const mebibytes = Math.max(16, scaled(1024));
  const { idle, saving, reading, readCalls } = await inspected(withCairn, (server, inspector) =>
    inAndOut(server, inspector, mebibytes),
  );
  yield {
    work: `A part of ${number(mebibytes)} MiB`,
    result: `${bytes(saving)} live going in, ${bytes(reading)} coming out, ${bytes(idle)} idle. The read makes ${readCalls} calls`,
    target: "32 MB, and production's limits",
    met: Math.max(saving, reading) < TARGET,
  };
  const body = noise("control", LIMITS.uploadBytes);
  const control = await inspected(withBaseline, (server, inspector) =>
    peakOf(server, inspector, 0, () => plainRequest(`${server.url}/control?buffer`, { method: "POST", body })),
  );
  assert.ok(control > body.length, `The measure saw only ${control} bytes of a buffered upload, so it proves nothing`);
  yield { work: "The control: a Worker that buffers one 64 MiB upload", result: `${bytes(control)} live` };
};

export const bodies: Row = async function* ({ scaled }) {
  // Base64 and the rest of the JSON bring a body to its limit.
  const size = Math.max(MIB, scaled((LIMITS.bodyBytes * 3) / 4) - 1024);
  const { peak, retries } = await inspected(withCairn, async (server, inspector) => {
    const { cairn, options } = await meteredClient(server);
    const contents = Array.from({ length: BODIES }, (_, index) => noise(index, size));
    // Made ahead, so that all are sent at the same moment.
    const requests = contents.map((content, index) => ({
      method: "POST",
      headers: { authorization: `Bearer ${options.token}`, connection: "close" },
      body: Buffer.from(`{"session":"s${index}","parts":{"large":{"base64":"${content.toString("base64")}"}}}`),
    }));
    let retries = 0;
    const saveOne = async (request: RequestInit): Promise<string> => {
      const response = await fetch(`${server.url}/v1/checkpoints`, request);
      const answer = await response.json();
      if (response.status === 503 && ++retries <= MOST_RETRIES) return saveOne(request);
      assert.equal(response.status, 201, JSON.stringify(answer));
      return answer.id;
    };
    let ids: string[] = [];
    const peak = await peakOf(server, inspector, 6, async () => {
      ids = await Promise.all(requests.map(saveOne));
    });
    for (const [index, id] of ids.entries()) {
      assert.ok(contents[index].equals(await cairn.checkpoints.readPart(id, "large")), "A body came back changed");
    }
    return { peak, retries };
  });
  yield {
    work: `${BODIES} JSON bodies of ${number((size * 4) / 3 / MIB)} MiB at once`,
    result: `${bytes(peak)} live. All saved, after ${retries} answers of 503`,
    target: "The isolate's 128 MB",
    met: peak < ISOLATE,
  };
};
