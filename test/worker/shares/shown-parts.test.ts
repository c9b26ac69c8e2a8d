import { parseWorkspaceIndex } from "../../../src/formats/workspace/index-file.js";
import { WORKSPACE_INDEX_TYPE } from "../../../src/formats/workspace/parts.js";
import { sha256 } from "../../harness/data.js";
import { expectError } from "../../harness/errors.js";
import { useServer } from "../../harness/server.js";

const server = useServer();
const commit = "a".repeat(40);
const file = { path: "é.txt", mode: 0o644, size: 1, sha256: sha256("a") };

function indexWith(skipped: number) {
  const header = {
    version: 1,
    git: {
      ...{ branch: "main", commit, upstream: "private", remote: { name: "origin", url: "https://private.example" } },
      unpushed: { branches: [["private-branch", commit]], packs: [] },
    },
    skipped: Array.from({ length: skipped }, (_, n) => ({ path: `private/${n}.pem`, reason: "secret" })),
    addedLater: "private",
  };
  return { text: `${JSON.stringify(header)}\n${JSON.stringify(file)}\n`, contentType: WORKSPACE_INDEX_TYPE };
}

async function share(parts = {}) {
  const owner = await server.newOwner();
  const { id } = await owner.save({
    session: "run",
    volumes: [
      { name: "app", driver: "git", mountPath: "/home/private", remote: "private", snapshot: { branch: "main" } },
    ],
    parts: {
      "app.tar": { text: "files" },
      "app.tar.index": indexWith(1),
      "app.packs": { text: "PACK\0\0\0\x02 private" },
      "history-files.tar": { text: "private" },
      "cards.packs": { text: "PACKS of cards" },
      ...parts,
    },
  });
  const reader = server.client((await owner.ok("POST", "/v1/shares", { checkpoint: id })).secret);
  return (path = "", headers = {}) => reader.send("GET", `/v1/shared${path}`, undefined, headers);
}

test.each([
  ["a whole workspace", {}, ["app.tar", "app.tar.index"]],
  ["a workspace without its tar", { "app.tar": null }, ["app.tar.index"]],
  ["only a workspace's packs", { "app.tar": null, "app.tar.index": null }, []],
  ["an index with a long header", { "app.tar.index": indexWith(5000) }, ["app.tar", "app.tar.index"]],
  [
    "an index that is cut short",
    { "app.tar.index": { ...indexWith(1), text: '{"private' } },
    ["app.tar", "app.tar.index"],
  ],
])("a share of %s gives nothing that its page does not show", async (_, parts, names) => {
  const open = await share(parts);
  const { body, text } = await open();
  expect(text).not.toContain("private");
  expect(body.volumes).toEqual([{ name: "app", driver: "git", mountPath: "", snapshot: { branch: "main" } }]);
  expect(Object.keys(body.parts).sort()).toEqual([...names, "cards.packs"]);
  let size = 0;
  for (const name of Object.keys(body.parts)) {
    const part = await open(`/parts/${name}`);
    expect([part.bytes.length, part.text.includes("private")]).toEqual([body.parts[name].size, false]);
    size += part.bytes.length;
  }
  expect(body.size).toBe(size);
  for (const name of ["app.packs", "history-files.tar"])
    for (const headers of [{}, { range: "bytes=0-3" }, { "if-none-match": "*" }])
      expectError(await open(`/parts/${name}`, headers), 404, "NOT_FOUND");
});

test("a shared index lists the files, the branch and the commit, and its ranges are those of what is given", async () => {
  const open = await share();
  const { bytes, headers } = await open("/parts/app.tar.index");
  expect(parseWorkspaceIndex(bytes)).toMatchObject({ git: { branch: "main", commit }, skipped: [], files: [file] });
  expect(headers.get("etag") + (await open()).text).not.toContain(sha256(indexWith(1).text));
  const files = bytes.indexOf("\n") + 1;
  for (const [start, end] of [
    [0, 5],
    [3, files],
    [files - 2, files + 2],
    [files, files + 1],
    [files + 9, bytes.length],
  ]) {
    const range = await open("/parts/app.tar.index", { range: `bytes=${start}-${end - 1}` });
    expect(range.bytes).toEqual(bytes.subarray(start, end));
  }
});
