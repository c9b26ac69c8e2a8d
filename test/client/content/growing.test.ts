import fc from "fast-check";
import { expect, test } from "vitest";
import { copyAfter } from "../../../src/client/content/growing-bytes.js";
import { sha256After } from "../../../src/client/content/growing-hash.js";
import { noise } from "../../harness/data.js";
import { hashOf } from "../support.js";

test("the hash of a part that goes on from its last version is Node's SHA-256, wherever the part changed", () => {
  const edit = fc.record({ back: fc.oneof(fc.nat(3), fc.nat(5000), fc.nat(200_000)), added: fc.nat(9000) });
  const agrees = fc.property(fc.array(edit, { minLength: 20, maxLength: 30 }), (edits) => {
    let base = noise(0, 600_000);
    for (const [step, { back, added }] of edits.entries()) {
      // Most edits touch only the end. Every tenth reaches further back, into the prefix whose hash was kept.
      const shared = Math.max(0, base.length - (step % 10 === 9 ? back : back % 4));
      const bytes = Buffer.concat([base.subarray(0, shared), noise(step + 1, added)]);
      expect(sha256After(base, shared, bytes)).toBe(hashOf(bytes));
      base = bytes;
    }
  });
  fc.assert(agrees, { seed: 4, numRuns: 10 });
});

test("a copy of a part that grew shares the last one's memory, and no earlier copy ever changes", () => {
  const start = noise(1, 300_000);
  const sources = [];
  const copies = [];
  const copy = (previous, ...pieces) => {
    const source = new Uint8Array(Buffer.concat(pieces));
    sources.push(hashOf(source));
    copies.push(copyAfter(previous, source));
    source.fill(0);
    return copies.at(-1);
  };
  const first = copy(copy(undefined, start), start, noise(2, 10));
  const second = copy(first, first, noise(3, 10));
  const rival = copy(first, first, noise(4, 10));
  const edited = copy(second, noise(5, 1), second.subarray(1), noise(6, 10));
  const cut = copy(second, first);
  const outgrown = copy(second, second, noise(7, 100_000));
  const shares = [second, rival, edited, cut, outgrown].map(({ buffer }) => buffer === first.buffer);
  expect(shares).toEqual([true, false, false, false, false]);
  expect(copies.map(hashOf)).toEqual(sources);
});
