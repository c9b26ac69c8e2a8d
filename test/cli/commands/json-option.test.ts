import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseJsonObject, repeatableJsonPair } from "../../../src/cli/commands/shared/json-option.js";
import { stringifyExact } from "../../../src/formats/text/exact-numbers.js";

const JSON_TEXT = '{"id":1234567890123456789,"rate":[0.12345678901234567890123,1e400],"é":"1234567890123456789"}';
const folder = mkdtempSync(join(tmpdir(), "cairn-json-"));
afterAll(() => rmSync(folder, { recursive: true }));

function fileOf(bytes) {
  writeFileSync(join(folder, "a=b.json"), bytes);
  return `@${join(folder, "a=b.json")}`;
}

test.each([
  ["text", () => JSON_TEXT],
  ["text with a byte-order mark", () => `\ufeff${JSON_TEXT}`],
  ["a file with a byte-order mark", () => fileOf(`\ufeff${JSON_TEXT}\r\n`)],
  ["a UTF-16 file", () => fileOf(Buffer.from(`\ufeff${JSON_TEXT}`, "utf16le"))],
])("%s keeps its digits", (_, given) => {
  expect(stringifyExact(parseJsonObject(given()))).toBe(JSON_TEXT);
  expect(stringifyExact(repeatableJsonPair(`state=${given()}`))).toBe(`[["state",${JSON_TEXT}]]`);
});

test.each([
  [() => '{"a":1,}', "It is not JSON: property name expected at line 1, column 8."],
  [() => "{'a':1}", "invalid symbol at line 1, column 2"],
  [() => "", "value expected at line 1, column 1"],
  [() => fileOf('{\r\n  "a": 1\r\n  "b": 2\r\n}'), "a=b.json is not JSON: comma expected at line 3, column 3."],
  [() => fileOf(Buffer.from('{"a":"é"}', "latin1")), /a=b.json cannot be read: .*utf-8/],
  [() => `@${folder}/missing`, /missing cannot be read: ENOENT/],
  [() => "12345678901234567890", "It must be a JSON object"],
])("refusal %# gives the cause and the place", (given, message) => {
  expect(() => parseJsonObject(given())).toThrow(message);
});
