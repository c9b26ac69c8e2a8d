import { expect, test } from "vitest";
import { PartCache } from "../../../src/client/content/cache.js";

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
  [0, 0],
  [20_000.5, 1],
  [Number.POSITIVE_INFINITY, 1],
])("a cache of %d bytes keeps %d parts", (maxBytes, kept) => {
  const cache = new PartCache(maxBytes);
  cache.set("a", held(10_000));
  expect(cache.get("a").size).toBe(kept);
});
