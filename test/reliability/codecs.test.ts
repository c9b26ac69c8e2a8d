import fc from "fast-check";
import { applyDelta, findDelta } from "../../src/protocol/delta.js";
import { ApiError } from "../../src/protocol/errors.js";
import { parseRange } from "../../src/worker/http/range.js";
import { compactJson, decodeBase64, decodeText } from "../../src/worker/platform/json-content.js";
import { isJson } from "../../src/worker/platform/json-scan.js";
import { decodeCursor, encodeCursor } from "../../src/worker/platform/pages.js";
import { realPlatform } from "../../src/worker/platform/platform.js";
import { decodeBlock, encodeBlock } from "../../src/worker/storage/blocks.js";
import {
  compose,
  decodeRecipe,
  encodeRecipe,
  logRecipe,
  recipeOfDelta,
  relate,
} from "../../src/worker/storage/recipes.js";
import { noise, prose } from "../harness/data.js";

fc.configureGlobal({ seed: 1, numRuns: 300 });

/** The result, or undefined after a 4xx. Any other error fails the test. */
function orRefused(work) {
  try {
    return work();
  } catch (error) {
    if (error instanceof ApiError && error.code === "BAD_REQUEST") return undefined;
    throw error;
  }
}

/** Versions made of a few passages, so that they share, move and repeat them. */
const passage = fc.nat(9).map((seed) => Buffer.from(seed === 0 ? "a".repeat(300) : prose(seed, 40 * seed * seed)));
const version = fc
  .array(fc.oneof({ weight: 3, arbitrary: passage }, { weight: 1, arbitrary: fc.uint8Array() }), { maxLength: 8 })
  .map((pieces) => Buffer.concat(pieces));

describe("the delta codec", () => {
  test("gives back the target", () => {
    fc.assert(
      fc.property(version, version, (base, target) => target.equals(applyDelta(base, findDelta(base, target)))),
    );
  });

  test("takes no more than a few edits put in", () => {
    const base = Buffer.from(prose(1, 200_000));
    fc.assert(
      fc.property(fc.uniqueArray(fc.nat(49), { maxLength: 5 }), (places) => {
        const target = places
          .sort((a, b) => b - a)
          .reduce(
            (bytes, place) =>
              Buffer.concat([bytes.subarray(0, place * 4000), noise(place, 50), bytes.subarray(place * 4000 + 20)]),
            base,
          );
        expect(findDelta(base, target).bytes.length).toBeLessThanOrEqual(50 * places.length);
      }),
      { numRuns: 30 },
    );
  });

  test("keeps to the limit of ops when nearly every line has changed", () => {
    const lines = (mark) =>
      Buffer.from(Array.from({ length: 6000 }, (_, index) => `${mark}${noise(index, 200).toString("hex")}\n`).join(""));
    const [base, target] = [lines("a"), lines("b")];
    const delta = findDelta(base, target);
    expect([delta.ops.length > 8000, delta.ops.length <= 8192, target.equals(applyDelta(base, delta))]).toEqual([
      true,
      true,
      true,
    ]);
  });

  test("refuses ops that do not fit their base or their bytes", () => {
    const op = fc.oneof(fc.nat(6), fc.tuple(fc.nat(8), fc.nat(8)));
    fc.assert(
      fc.property(fc.array(op, { maxLength: 3 }), (ops) => {
        const fits =
          ops.every((one) => !Array.isArray(one) || one[0] + one[1] <= 10) &&
          ops.reduce((sum, one) => sum + (Array.isArray(one) ? 0 : one), 0) === 4;
        const apply = () => applyDelta(new Uint8Array(10), { ops, bytes: new Uint8Array(4) });
        if (fits) apply();
        else expect(apply).toThrow(RangeError);
      }),
    );
  });
});

test("a chain of recipes composes to each version, and any two relate", () => {
  fc.assert(
    fc.property(fc.array(version, { minLength: 1, maxLength: 8 }), (versions) => {
      let log = Buffer.alloc(0);
      const chain = versions.map((bytes, index) => {
        const delta = findDelta(versions[index - 1] ?? Buffer.alloc(0), bytes);
        const row = {
          origin: log.length,
          recipe: encodeRecipe(recipeOfDelta(delta.ops, logRecipe(0, delta.bytes.length))),
        };
        log = Buffer.concat([log, delta.bytes]);
        return decodeRecipe(row);
      });
      const read = (recipe, base) =>
        Buffer.concat(
          recipe.map(({ fromBase, start, length }) => (fromBase ? base : log).subarray(start, start + length)),
        );
      const flats = chain.map((_, index) => compose(chain.slice(0, index + 1)));
      return versions.every(
        (bytes, index) =>
          read(flats[index]).equals(bytes) && read(relate(flats.at(-1), flats[index]), versions.at(-1)).equals(bytes),
      );
    }),
  );
});

test.for(["", "key"])(
  "a block (key id %j) gives its bytes, or DATA_CORRUPT if it is changed, cut, moved or another owner's",
  async (writeKey) => {
    const context = {
      ...realPlatform,
      spent: { blockBytes: 0 },
      settings: { writeKey, keys: new Map([["key", noise(1, 32)]]) },
    };
    await fc.assert(
      fc.asyncProperty(version, fc.nat(), fc.nat(7), async (bytes, place, bit) => {
        const { stored, ...encoded } = await encodeBlock(context, 1, bytes);
        const block = { ...encoded, seal: null };
        expect(bytes.equals(await decodeBlock(context, 1, block, stored))).toBe(true);
        const at = place % stored.length;
        for (const [owner, identity, damaged] of [
          [1, block, stored.map((byte, index) => (index === at ? byte ^ (1 << bit) : byte))],
          [1, block, stored.subarray(0, at)],
          [1, { ...block, id: block.id + 1 }, stored],
          [2, block, stored],
        ]) {
          await expect(decodeBlock(context, owner, identity, damaged)).rejects.toMatchObject({ code: "DATA_CORRUPT" });
        }
      }),
      { numRuns: 100 },
    );
  },
);

test("a cursor is its position, or a 400", () => {
  fc.assert(
    fc.property(
      fc.maxSafeNat(),
      (position) => decodeCursor("k", { order: "asc", cursor: encodeCursor("k", "asc", position) }) === position,
    ),
  );
  const text = fc.oneof(
    fc.string({ unit: "binary" }),
    fc.double().map((number) => Buffer.from(`k:asc:${number}`).toString("base64url")),
  );
  fc.assert(
    fc.property(text, (cursor) =>
      Number.isSafeInteger(orRefused(() => decodeCursor("k", { order: "asc", cursor })) ?? 0),
    ),
  );
});

test("a well-formed range is the slice that it names", () => {
  fc.assert(
    fc.property(fc.nat(20), fc.nat(20), fc.integer({ min: 1, max: 20 }), (first, more, size) => {
      const all = Array.from({ length: size }, (_, index) => index);
      const take = (text) => {
        const { start, length } = parseRange(`bytes=${text}`, size);
        return all.slice(start, start + length);
      };
      expect([take(`${first}-${first + more}`), take(`${first}-`), take(`-${more + 1}`)]).toEqual([
        all.slice(first, first + more + 1),
        all.slice(first),
        all.slice(-more - 1),
      ]);
    }),
  );
});

test("any other range lies within its part, or is a 400", () => {
  const token = fc.constantFrom("-", "-", "0", "5", "12", "9".repeat(400), " ", ",", "x", "1e3");
  fc.assert(
    fc.property(fc.array(token, { maxLength: 4 }), fc.nat(20), (tokens, size) => {
      const range = orRefused(() => parseRange(`bytes=${tokens.join("")}`, size));
      return (
        !range ||
        range.length === 0 ||
        (Number.isInteger(range.start + range.length) && range.start >= 0 && range.start + range.length <= size)
      );
    }),
    { numRuns: 3000 },
  );
});

describe("the JSON reader", () => {
  const parses = (text) => {
    try {
      JSON.parse(text);
      return true;
    } catch {
      return false;
    }
  };

  test("takes exactly what JSON.parse takes", () => {
    const token = fc.constantFrom(
      ...'{}[],:"\\ \n\0-+.0019eEu/é'.split(""),
      '"a"',
      "true",
      "null",
      "fals",
      "\\u00e9",
      "\\ud83d",
    );
    const spoiled = fc
      .tuple(fc.json(), fc.nat(), fc.nat(1), token)
      .map(
        ([text, place, cut, added]) =>
          text.slice(0, place % text.length) + added + text.slice((place % text.length) + cut),
      );
    const text = fc.oneof(
      fc.json(),
      spoiled,
      fc.array(token, { maxLength: 6 }).map((tokens) => tokens.join("")),
    );
    fc.assert(
      fc.property(text, (one) => isJson(Buffer.from(one)) === parses(Buffer.from(one).toString())),
      { numRuns: 5000 },
    );
  });

  test("decodes content in place to the same bytes", () => {
    const ascii = (text) =>
      JSON.stringify(text).replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
    fc.assert(
      fc.property(fc.string({ unit: "binary" }), fc.constantFrom(JSON.stringify, ascii), (text, encode) =>
        Buffer.from(text).equals(decodeText(Buffer.from(encode(text)), "")),
      ),
    );
    fc.assert(
      fc.property(version, (bytes) =>
        bytes.equals(decodeBase64(Buffer.from(JSON.stringify(bytes.toString("base64")).replaceAll("/", "\\/")), "")),
      ),
    );
    fc.assert(
      fc.property(
        fc.jsonValue(),
        (value) => compactJson(Buffer.from(JSON.stringify(value, null, "\t"))).toString() === JSON.stringify(value),
      ),
    );
  });
});
