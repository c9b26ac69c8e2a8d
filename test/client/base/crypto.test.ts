import fc from "fast-check";
import { describe, expect, test } from "vitest";
import * as node from "../../../src/client/base/crypto-node.js";
import * as portable from "../../../src/client/base/crypto-portable.js";
import { hashOf } from "../support.js";

const seeded = { seed: 4, numRuns: 300 };
const chunks = fc.array(fc.uint8Array({ maxLength: 200, size: "max" }), { maxLength: 6 });

describe.each([
  ["node", node],
  ["portable", portable],
])("#crypto for %s", (_, { fromBase64, Sha256, sha256, toBase64 }) => {
  test("base64 agrees with Node's in both directions", () => {
    const agrees = fc.property(fc.uint8Array({ maxLength: 50, size: "max" }), (bytes) => {
      expect(toBase64(bytes)).toBe(Buffer.from(bytes).toString("base64"));
      expect(fromBase64(toBase64(bytes))).toEqual(bytes);
    });
    fc.assert(agrees, seeded);
  });

  test("the hash of a stream is Node's SHA-256, wherever the stream is cut", () => {
    const agrees = fc.property(chunks, (pieces) => {
      const hash = pieces.reduce((state, piece) => state.update(piece), new Sha256());
      expect(hash.hex()).toBe(hashOf(Buffer.concat(pieces)));
    });
    fc.assert(agrees, seeded);
    for (let size = 0; size < 130; size++) {
      expect(new Sha256().update(new Uint8Array(size)).hex()).toBe(hashOf(new Uint8Array(size)));
    }
  });

  test("a view is hashed and encoded without the rest of its buffer, and decoded bytes own their buffer", async () => {
    const view = Uint8Array.of(1, 2, 3, 4).subarray(1, 3);
    expect([await sha256(view), toBase64(view)]).toEqual([hashOf(Uint8Array.of(2, 3)), "AgM="]);
    expect(fromBase64("AgM=").buffer.byteLength).toBe(2);
  });

  test("a copy of a hash goes on independently", () => {
    const start = new Sha256().update(Buffer.from("a"));
    expect(start.copy().update(Buffer.from("b")).hex()).toBe(hashOf(Buffer.from("ab")));
    expect(start.hex()).toBe(hashOf(Buffer.from("a")));
  });
});
