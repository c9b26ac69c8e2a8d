import { firstChunkLength } from "../../src/protocol/chunks.js";
import { noise } from "../harness/data.js";

/** The rule as docs/api.md gives it for other languages, on one long integer. */
function asDocumented(data: Buffer): number {
  const scrambled = Array.from({ length: 256 }, (_, byte) => Number(3n ** BigInt(byte) % 257n) - 1);
  const tail = Buffer.from(data.subarray(8192 - 68).map((byte) => scrambled[byte]));
  let hashes = BigInt(`0x0${tail.toString("hex")}`);
  for (const shift of [17n, 34n, 68n, 136n, 272n]) hashes ^= hashes >> shift;
  const bytes = Buffer.from(hashes.toString(16).padStart(2 * tail.length, "0"), "hex");
  const last = bytes.findIndex((byte, at) => at >= 67 && bytes[at - 1] === 0xff && byte >= 0xfc);
  return last < 0 ? data.length : 8192 - 68 + last + 1;
}

function cut(data: Buffer, lengthOf: (bytes: Buffer) => number): number[] {
  const sizes = [];
  for (let at = 0; at < data.length; at += sizes.at(-1)) sizes.push(lengthOf(data.subarray(at, at + 65_536)));
  return sizes;
}

const lines = (count: number, line: (index: number) => string) =>
  Buffer.from(Array.from({ length: count }, (_, index) => `${line(index)}\n`).join(""));

test.for([
  ["noise", noise(1, 1e6)],
  ["numbered lines", lines(80_000, (index) => `line ${index}`)],
  ["four letters", Buffer.from(noise(2, 1e6).map((byte) => "ACGT".charCodeAt(byte % 4)))],
  ["counting integers", Buffer.from(Uint32Array.from({ length: 250_000 }, (_, index) => index).buffer)],
])("%s are cut as documented, and mostly by their content", ([, data]) => {
  const sizes = cut(data, firstChunkLength);
  expect(sizes).toEqual(cut(data, asDocumented));
  expect(sizes.filter((size) => size === 65_536).length).toBeLessThan(sizes.length / 2);
});

test("a run of one byte is cut at the largest size", () => {
  expect(cut(Buffer.alloc(140_000), firstChunkLength)).toEqual([65_536, 65_536, 8928]);
});
