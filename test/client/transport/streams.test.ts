import fc from "fast-check";
import { expect, test } from "vitest";
import { piecesOf } from "../../../src/client/transport/streams.js";
import { hashOf } from "../support.js";

const seeded = { seed: 4, numRuns: 300 };
const chunks = fc.array(fc.uint8Array({ maxLength: 200, size: "max" }), { maxLength: 6 });

test("a stream is cut into full pieces, even if its producer reuses one buffer", async () => {
  const holds = fc.asyncProperty(chunks, fc.integer({ min: 1, max: 300 }), async (given, size) => {
    async function* produce() {
      const buffer = Buffer.alloc(200);
      for (const chunk of given) {
        buffer.set(chunk);
        yield buffer.subarray(0, chunk.length);
      }
    }
    const pieces = [];
    for await (const piece of piecesOf(produce(), size)) pieces.push(piece);
    const whole = Buffer.concat(given);
    expect(hashOf(Buffer.concat(pieces))).toBe(hashOf(whole));
    expect(pieces.length).toBe(Math.max(1, Math.ceil(whole.length / size)));
  });
  await fc.assert(holds, seeded);
});
