// The Python SDK is tested on the same files, so the two cannot drift apart.
import { decodeValue, encodeValue } from "../../src/client/content/values.js";
import { ExactNumber } from "../../src/formats/text/exact-numbers.js";
import { applyDelta, concatBytes, findDelta } from "../../src/protocol/delta.js";
import deltas from "../vectors/deltas.json";
import values from "../vectors/values.json";
import { noise } from "./support.js";

const VALUES = {
  "plain JSON": { a: [1, -2.5, true, null, "é😀\n\0"], b: {} },
  text: "héllo 😀\n",
  "empty text": "",
  "half a surrogate pair": "a\ud83d",
  bytes: Uint8Array.of(97, 98, 99),
  "a large integer": [9007199254740993n, -123456789012345678901234567890n],
  "a long decimal": [new ExactNumber("0.1234567890123456789012345")],
  "a key like a tag": { $cairn: "Set", $value: [1] },
  "a key like a tag, beside a tag": [{ $cairn: "Set" }, new Set()],
  NaN: { v: Number.NaN },
  "minus infinity": { v: Number.NEGATIVE_INFINITY },
  "nested bytes": { v: Uint8Array.of(0, 255) },
  "a set": { v: new Set([1, 2]) },
  "a map": { v: new Map().set(1, "one").set(null, "none") },
  "an instant": { v: new Date("2026-01-02T03:04:05.678Z") },
  "a regular expression": { v: /a+/g },
  "a set of objects": { v: new Set([{ a: 1 }]) },
  undefined: { v: undefined },
  "a small bigint": { v: 7n },
  "a Buffer": { v: Buffer.of(0, 255) },
  "a typed array": Int8Array.of(97, 98, 99),
  "a tuple": { v: [1, "a"] },
  "a frozen set": { v: new Set([1]) },
  "a time with a zone": { v: new Date("2026-01-02T02:04:05.678Z") },
  "a time without a zone": { v: "2026-01-02T03:04:05" },
  "a day": { v: "2026-01-02" },
  "a time of day": { v: "03:04:05" },
  "a duration": { v: { days: 1, seconds: 2, microseconds: 3 } },
  "a Decimal": { v: "19.90" },
  "a UUID": { v: "00000000-0000-0000-0000-000000000001" },
};

test.each(values)("the stored form of $name", ({ name, contentType, stored, writtenBy }) => {
  const source = new TextEncoder().encode(stored);
  expect(decodeValue(source, contentType)).toStrictEqual(VALUES[name]);
  if (!writtenBy.includes("typescript")) return;
  const encoded = encodeValue("part", VALUES[name]);
  expect([new TextDecoder().decode(encoded.source), encoded.contentType]).toEqual([stored, contentType]);
});

/** A vector gives bytes as stretches of `[seed, size]`, each the SHAKE128 of its seed. */
const bytesOf = (stretches) => concatBytes(stretches.map(([seed, size]) => noise(size, seed)));

test.each(deltas)("the delta for $name", ({ base, target, ops }) => {
  const delta = findDelta(bytesOf(base), bytesOf(target));
  expect(delta.ops).toEqual(ops);
  expect(applyDelta(bytesOf(base), delta)).toEqual(bytesOf(target));
});
