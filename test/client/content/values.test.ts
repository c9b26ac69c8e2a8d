import { expect, test } from "vitest";
import { inlineContent } from "../../../src/client/content/inline.js";
import { decodeValue, encodeValue } from "../../../src/client/content/values.js";

test("new bytes travel as text only where that is exact and short", () => {
  expect(inlineContent(Buffer.from("\ufeffé😀\r\n"))).toEqual({ text: "\ufeffé😀\r\n" });
  expect(inlineContent(Buffer.from("é").subarray(1))).toEqual({ base64: "qQ==" });
  expect(inlineContent(new Uint8Array(3))).toEqual({ base64: "AAAA" });
});

test("a byte-order mark is dropped before JSON and kept in text, and invalid UTF-8 comes as bytes", () => {
  expect(decodeValue(Buffer.from("\ufeff[1]"), "application/json")).toEqual([1]);
  expect(decodeValue(Buffer.from("\ufeff[1]"), "text/plain")).toBe("\ufeff[1]");
  const invalid = Uint8Array.of(0x22, 0xff, 0x22);
  for (const type of ["application/json", "text/plain"]) expect(decodeValue(invalid, type)).toEqual(invalid);
});

test("a value loads as what was saved, whatever content type it is given", () => {
  const types = [
    "application/x-ndjson",
    "application/json",
    "text/csv",
    "image/svg+xml",
    "a/b; cairn=text",
    "a/b; cairn=tagged",
  ];
  for (const type of types)
    for (const value of ['{"a":1}\n', "\uFEFFx", "", { a: 1 }, new Set([1]), Uint8Array.of(49), Float32Array.of(1)]) {
      const { source, contentType } = encodeValue("p", value, undefined, type);
      expect(contentType.split(";")[0]).toBe(type.split(";")[0]);
      expect(decodeValue(source, contentType)).toStrictEqual(value);
    }
});
