import fc from "fast-check";
import { editMsgpack } from "../../../src/formats/langgraph/msgpack-edit.js";
import { patchMsgpack } from "../../../src/formats/langgraph/msgpack-patch.js";
import { decodeValue } from "../../../src/formats/langgraph/values.js";
import { stringifyExact } from "../../../src/formats/text/exact-numbers.js";
import { mergePatch } from "../../../src/worker/checkpoints/merge-patch.js";

const bytesOf = (hex) => Buffer.from(hex.replaceAll(" ", ""), "hex");
const asJson = (bytes) => stringifyExact(decodeValue("msgpack", bytes), 0);
/** `["m", "C", {"a": 1.5}]` as a dataclass. */
const OBJECT = "c7 11 02 93 a16d a143 81 a161 cb3ff8000000000000";

it.each([
  ["93 7f e0 ff", "[127,-32,-1]"],
  ["94 ccff cd0100 ce00010000 cfffffffffffffffff", "[255,256,65536,18446744073709551615]"],
  ["94 d080 d1ff00 d2ffff0000 d38000000000000000", "[-128,-256,-65536,-9223372036854775808]"],
  ["93 ca3fc00000 cb3ff8000000000000 cb7ff8000000000000", '[1.5,1.5,"NaN"]'],
  ["dc0003 c0 c2 c3", "[null,false,true]"],
  ["dd00000004 a2c3a9 d90161 da000161 db0000000161", '["é","a","a","a"]'],
  ["93 c401ff c50001ff c600000000", '["0xff","0xff","0x"]'],
  ["de0003 01 02 920102 03 a95f5f70726f746f5f5f 04", '{"1":2,"[1,2]":3,"__proto__":4}'],
  ["df00000001 a161 d407 90", '{"a":{"type":"delta_snapshot","value":[]}}'],
  [OBJECT, '{"a":1.5}'],
])("decodes %s", (hex, json) => {
  expect(asJson(bytesOf(hex))).toBe(json);
});

it("gives nothing for what is malformed, too deep or too large, and never throws", () => {
  for (const hex of ["", "c1", "a261", "0101", "ddffffffff", "d50701 01", `${"91".repeat(300)}01`])
    expect(decodeValue("msgpack", bytesOf(hex))).toBeUndefined();
  expect(decodeValue("msgpack", bytesOf("93010203"), 3)).toBeUndefined();
  fc.assert(
    fc.property(fc.uint8Array({ maxLength: 12 }), (bytes) => void decodeValue("msgpack", bytes)),
    { seed: 1, numRuns: 2000 },
  );
});

it("patches plain data as a patch of JSON does", () => {
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(null, true, -3, 0.25, 2 ** 40, "é", [1, null, { a: null }]),
      fc.dictionary(fc.constantFrom("a", "b", "c"), tie("value"), { noNullPrototype: true }),
    ),
  }));
  fc.assert(
    fc.property(fc.array(value, { maxLength: 4 }), (patches) => {
      let [packed, json] = [bytesOf("c0"), Buffer.from("null")];
      for (const patch of patches)
        [packed, json] = [patchMsgpack(packed, patch), Buffer.concat(mergePatch(json, patch, ""))];
      expect(JSON.parse(asJson(packed))).toEqual(JSON.parse(json));
    }),
    { seed: 1, numRuns: 300 },
  );
});

it("patches an object's fields, keeps a float a float, and refuses to unmake the object", () => {
  const patched = (hex, patch) => Buffer.from(patchMsgpack(bytesOf(hex), patch));
  expect(patched(OBJECT, { a: 2 })).toEqual(bytesOf("c900000015 02 93 a16d a143 df00000001 a161 cb4000000000000000"));
  expect(asJson(patched(OBJECT, { a: null }))).toBe('{"a":null}');
  expect(patched(`82 a178 ${OBJECT} a179 01`, { y: null })).toEqual(bytesOf(`df00000001 a178 ${OBJECT}`));
  expect(() => patched(OBJECT, { b: 1 })).toThrow('no field "b"');
  expect(() => patched(`91 ${OBJECT}`, [{ a: 2 }])).toThrow("would replace a Python object");
});

it("edits plain data into any other", () => {
  fc.assert(
    fc.property(fc.array(fc.json({ maxDepth: 2 }), { minLength: 1, maxLength: 3 }), (texts) => {
      const values = texts.map((text) => JSON.parse(text));
      expect(JSON.parse(asJson(values.reduce(editMsgpack, bytesOf("c0"))))).toEqual(values.at(-1));
    }),
    { seed: 1, numRuns: 300 },
  );
});

it("keeps the class of each object in a list whose items are changed, moved, copied or removed", () => {
  const other = "c7 09 02 93 a16d a144 81 a162 01";
  const edited = (value) => Buffer.from(editMsgpack(bytesOf(`92 ${OBJECT} ${other}`), value));
  expect(edited([{ b: 1 }])).toEqual(bytesOf(`dd00000001 ${other}`));
  expect(edited([{ b: null }, { a: 1.5 }, { b: 1 }])).toEqual(
    bytesOf(`dd00000003 c90000000d 02 93 a16d a144 df00000001 a162 c0 ${OBJECT} ${other}`),
  );
  expect(() => edited([{ a: 1.5, c: 1 }])).toThrow("item 1 of a list of Python objects lacks");
  expect(() => edited("text")).toThrow("would replace a Python object");
  expect(() => editMsgpack(bytesOf(OBJECT), {})).toThrow('needs its field "a"');
});
