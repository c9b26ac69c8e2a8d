import type { Checkpoint } from "../../../src/protocol/checkpoints.js";
import { MIB } from "../../../src/protocol/limits.js";
import { base64, entry, noise, prose } from "../../harness/data.js";
import { useServer } from "../../harness/server.js";
import { useDiffs } from "./helpers.js";

const server = useServer();
const { owner, diff, session } = useDiffs(server);

/** A diff, with the R2 calls that it made and the bytes that they fetched. */
async function measured(a, b) {
  await server.idle();
  await server.calls();
  const answer = await diff(a, b);
  const calls = await server.calls();
  const gets = calls.filter(({ store }) => store === "r2");
  return {
    ...answer,
    queries: calls.length - gets.length,
    gets: gets.length,
    bytes: gets.reduce((sum, get) => sum + get.bytes, 0),
  };
}

const next = (parent, p) => owner.save({ session: parent.session, parent: parent.id, parts: { p } });

// It is one upload 200 times over, which is also the hardest case for telling which bytes line up.
describe("a 200 MB history", () => {
  const block = Buffer.from(Array.from({ length: 100 }, (_, n) => entry(n, 10_000)).join(""));
  const firstLine = block.indexOf(10) + 1;
  let base: Checkpoint;
  beforeAll(async () => {
    const uploads = Array(200).fill(await owner.upload(block));
    base = await owner.save({ session: session(), parts: { p: { uploads } } });
    expect(base.size).toBeGreaterThan(200e6);
  });

  test("is not read at all where it is equal", async () => {
    const fork = await owner.ok("POST", `/v1/checkpoints/${base.id}/fork`, { session: session() });
    expect(await measured(base, fork)).toMatchObject({ identical: true, gets: 0, queries: 2 });
  });

  test("that grew is read only at its end", async () => {
    const answer = await measured(base, await next(base, { text: entry(1) + entry(2), append: true }));
    expect(answer.parts[0]).toMatchObject({ format: "jsonl", counts: { added: 2, removed: 0, changed: 0 } });
    expect(answer.parts[0].entries[0].after.offset).toBe(base.size);
    expect(answer.gets).toBeLessThanOrEqual(2);
    expect(answer.bytes).toBeGreaterThan(0);
    expect(answer.bytes).toBeLessThan(MIB / 2);
  });

  test("that changed in places far apart is read only there", async () => {
    const [early, late] = [10 * block.length, 150 * block.length];
    const grown = '{"end":true}\n';
    const ops = [
      [0, early],
      [early + firstLine, late + 9 - early - firstLine],
      1,
      [late + 10, base.size - late - 10],
      grown.length,
    ];
    const answer = await measured(base, await next(base, { text: `7${grown}`, delta: { base: base.id, ops } }));
    expect(answer.truncated).toBe(false);
    expect(answer.parts[0].entries).toMatchObject([
      { change: "removed", before: { offset: early } },
      { change: "changed", before: { offset: late }, changes: [{ path: ["index"], before: "0", after: "7" }] },
      { change: "added", after: { text: '{"end":true}' } },
    ]);
    expect(answer.bytes).toBeLessThan(4 * MIB);
  });

  test("that was replaced is read up to a limit, and the answer says so", async () => {
    const answer = await measured(base, await next(base, { text: entry(0, 10_000) }));
    expect(answer.parts[0].entries[0]).toMatchObject({ change: "removed", before: { offset: firstLine } });
    expect(answer.parts[0].cut).toContain("16 MiB");
    expect(answer.bytes).toBeLessThan(18 * MIB);
  });
});

test("equal parts that were saved apart, and parts declared binary, are not read", async () => {
  const save = (seed) =>
    owner.save({
      session: session(),
      parts: {
        same: { base64: base64(noise(0, MIB)) },
        tar: { base64: base64(noise(seed, MIB)), contentType: "application/x-tar" },
      },
    });
  expect(await measured(await save(1), await save(2))).toMatchObject({
    unchanged: ["same"],
    parts: [{ name: "tar", format: "binary" }],
    gets: 0,
    queries: 2,
  });
});

test("a long text that grew is numbered from where the patch says", async () => {
  const text = `${prose(1, 99)}\n`.repeat(30_000);
  const base = await owner.save({ session: session(), parts: { p: { text } } });
  const answer = await measured(base, await next(base, { text: "more\n", append: true }));
  expect(answer.parts[0].patchOffset).toBe(text.length - 300);
  expect(answer.parts[0].patch).toMatch(/^@@ -1,3 \+1,4 @@\n( .*\n){3}\+more\n$/);
  expect(answer.gets).toBeLessThanOrEqual(2);
});

test("a 13 MB line is one entry, shown where it changed, and is not read once the history has grown past it", async () => {
  const line = `{"image":"${"QUJD".repeat(3_250_000)}"}\n`;
  const small = await owner.save({ session: session(), parts: { p: { text: entry(0) } } });
  const large = await next(small, { text: line + entry(1), append: true });
  expect((await diff(small, large)).parts[0].entries.map(({ after }) => [after.size + 1, after.shortened])).toEqual([
    [line.length, true],
    [entry(1).length, undefined],
  ]);

  const ops = [[0, 7e6], 4, [7e6 + 4, large.size - 7e6 - 4]];
  const edited = await next(large, { text: "HERE", delta: { base: large.id, ops } });
  for (const answer of await Promise.all([diff(large, edited), diff(large, edited)])) {
    expect(answer.truncated).toBe(false);
    expect(answer.parts[0].entries).toMatchObject([
      { changes: [{ path: ["image"], after: expect.stringContaining("HERE"), shortened: true }] },
    ]);
  }

  const ends = await next(large, { text: "", delta: { base: large.id, ops: [[0, large.size - entry(1).length]] } });
  const grown = await measured(ends, await next(ends, { text: entry(2), append: true }));
  expect(grown.parts[0].counts).toEqual({ added: 1, removed: 0, changed: 0 });
  expect(grown.gets).toBeLessThanOrEqual(2);
});

test("JSON too large to compare by path says so", async () => {
  const uploads = [await owner.upload(`{"a":"${"x".repeat(17 * MIB)}"}`)];
  const base = await owner.save({ session: session(), parts: { p: { uploads } } });
  const edited = await next(base, { text: 'y"}', delta: { base: base.id, ops: [[0, base.size - 3], 3] } });
  const [found] = (await diff(base, edited)).parts;
  expect([found.change, found.format]).toEqual(["changed", undefined]);
  expect(found.cut).toContain("JSON of over 16 MiB");
});

test("shapes that are costly to compare end at a limit, and say which", async () => {
  const cutOf = async (before, after) => {
    const a = await owner.save({ session: session(), parts: { p: { text: before } } });
    return (await diff(a, await owner.save({ session: session(), parts: { p: { text: after } } }), "?limit=1000"))
      .parts[0].cut;
  };
  const zeros = "0,".repeat(500_000);
  expect(await cutOf(`[1,${zeros}1]`, `[2,${zeros}2]`)).toContain("members");
  expect(await cutOf(`a${"\n".repeat(1e6)}a`, `b${"\n".repeat(1e6)}b`)).toContain("50000 lines");
  const lines = Array.from({ length: 20_000 }, (_, n) => `${n}\n`);
  expect(await cutOf(lines.join(""), lines.toReversed().join(""))).toContain("moved");
});
