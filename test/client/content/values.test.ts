import { expect, test } from "vitest";
import { inlineContent } from "../../../src/client/content/inline.js";
import { decodeValue } from "../../../src/client/content/values.js";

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
