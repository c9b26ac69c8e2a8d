import fc from "fast-check";
import { expect, test } from "vitest";
import { fromBase64, toBase64 } from "../../src/client/base/bytes.js";
import { Sha256 } from "../../src/client/base/sha256.js";
import { PartCache } from "../../src/client/content/cache.js";
import { inlineContent } from "../../src/client/content/content.js";
import { copyAfter } from "../../src/client/content/growing-bytes.js";
import { sha256After } from "../../src/client/content/growing-hash.js";
import { piecesOf } from "../../src/client/transport/streams.js";
import { baseUrl } from "../../src/client/transport/url.js";
import { noise } from "../harness/data.js";
import { hashOf } from "./support.js";

const seeded = { seed: 4, numRuns: 300 };
const chunks = fc.array(fc.uint8Array({ maxLength: 200, size: "max" }), { maxLength: 6 });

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

test("new bytes travel as text only where that is exact and short", () => {
  expect(inlineContent(Buffer.from("\ufeffé😀\r\n"))).toEqual({ text: "\ufeffé😀\r\n" });
  expect(inlineContent(Buffer.from("é").subarray(1))).toEqual({ base64: "qQ==" });
  expect(inlineContent(new Uint8Array(3))).toEqual({ base64: "AAAA" });
});

const held = (size) =>
  new Map([["part", { checkpoint: "c", bytes: new Uint8Array(size), sha256: "", contentType: "" }]]);

test("the cache drops the scope used longest ago, and never takes a part larger than itself", () => {
  const cache = new PartCache(25_000);
  cache.set("a", held(10_000));
  cache.set("b", held(10_000));
  cache.get("a");
  cache.set("c", held(10_000));
  cache.set("d", held(30_000));
  expect(["a", "b", "c", "d"].map((scope) => cache.get(scope).size)).toEqual([1, 0, 1, 0]);
  expect(cache.bytes).toBeLessThanOrEqual(25_000);
});

test("the cache is bounded even if every part is empty", () => {
  const cache = new PartCache(10_000);
  for (let i = 0; i < 100; i++) cache.set(`${i}`, held(0));
  expect([cache.get("0").size, cache.get("99").size]).toEqual([0, 1]);
});

test.each([
  ["http://localhost:8787/", "http://localhost:8787"],
  [" localhost:8787\n", "http://localhost:8787"],
  ["cairn.example", "https://cairn.example"],
  ["https://example.test/cairn//", "https://example.test/cairn"],
])("the url %j is understood", (given, url) => expect(baseUrl(given)).toBe(url));

test.each(["", "/v1", "ftp://example.test", "not a url"])("the url %j is refused", (given) => {
  expect(() => baseUrl(given)).toThrow("is not an http or https address");
});

test("the hash of a part that goes on from its last version is Node's SHA-256, wherever the part changed", async () => {
  const edit = fc.record({ back: fc.oneof(fc.nat(3), fc.nat(5000), fc.nat(200_000)), added: fc.nat(9000) });
  const agrees = fc.asyncProperty(fc.array(edit, { minLength: 20, maxLength: 30 }), async (edits) => {
    let base = noise(0, 600_000);
    for (const [step, { back, added }] of edits.entries()) {
      // Long runs of growth let the kept hash catch up, so that a later cut falls inside it.
      const shared = Math.max(0, base.length - (step % 10 === 9 ? back : back % 4));
      const bytes = Buffer.concat([base.subarray(0, shared), noise(step + 1, added)]);
      expect(await sha256After(base, shared, bytes)).toBe(hashOf(bytes));
      base = bytes;
    }
  });
  await fc.assert(agrees, { ...seeded, numRuns: 10 });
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
