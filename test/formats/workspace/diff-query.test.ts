import { expect, test } from "vitest";
import { withoutWorkspaces } from "../../../src/formats/workspace/diff-query.js";
import { WORKSPACE_INDEX_TYPE } from "../../../src/formats/workspace/parts.js";

const FILES = { "app.tar": {}, "app.tar.index": { contentType: WORKSPACE_INDEX_TYPE } };
const many = Object.fromEntries(Array.from({ length: 200 }, (_, n) => [`part-${n}`, {}]));

test.each([
  ["all parts, where none holds files", { state: {} }, { state: {}, log: {} }, { limit: 500 }],
  ["the parts beside a workspace", { state: {} }, { ...FILES, log: {} }, { part: ["state", "log"], limit: 500 }],
  ["no part, where all hold files", FILES, FILES, { limit: 0 }],
  ["all parts, where the others are too many to name", FILES, many, { limit: 500 }],
])("a comparison asks for detail on %s", (_, before, after, query) => {
  expect(withoutWorkspaces([{ parts: before }, { parts: after }], 500)).toEqual(query);
});
