import { applyPatch } from "diff";
import { DIFF_LIMITS } from "../../../src/protocol/diff.js";
import { entry, noise, prose, seeded, sha256 } from "../../harness/data.js";
import { expectError } from "../../harness/errors.js";
import { useServer } from "../../harness/server.js";
import { useDiffs } from "./helpers.js";

const server = useServer();
const { owner, diff, part, session } = useDiffs(server);

const brief = (changes) => changes.map(({ path, before, after }) => [path.join("/"), before, after]);
const texts = (entries) => entries.map(({ before, after }) => [before?.text, after?.text]);
const range = (count, make) => Array.from({ length: count }, (_, index) => make(index));

describe("checkpoints", () => {
  const volume = (name, commitId) => ({ name, driver: "git", mountPath: `/${name}`, snapshot: { commitId } });

  test("fields, vars and volumes are compared by path", async () => {
    const a = await owner.save({
      session: session(),
      name: "one",
      tags: ["x"],
      vars: { model: "a", gone: 1 },
      volumes: [volume("repo", "c1"), volume("old", "c0")],
    });
    const b = await owner.save({
      session: a.session,
      step: 2,
      tags: ["x", "y"],
      metadata: { cost: 3 },
      vars: { model: "b" },
      volumes: [volume("repo", "c2")],
    });
    const answer = await diff(a, b);
    expect(answer).toMatchObject({ identical: false, truncated: false, before: { id: a.id }, after: { sequence: 2 } });
    expect(brief(answer.fields)).toEqual([
      ["metadata/cost", undefined, "3"],
      ["name", '"one"', undefined],
      ["tags/1", undefined, '"y"'],
      ["step", undefined, "2"],
    ]);
    expect(answer.vars).toEqual([
      { change: "removed", path: ["gone"], before: "1" },
      { change: "changed", path: ["model"], before: '"a"', after: '"b"' },
    ]);
    expect(answer.volumes.map(({ path }) => path)).toEqual([["old"], ["repo", "snapshot", "commitId"]]);
  });

  test("identical means equal parts, vars and volumes, in any order and whatever the fields", async () => {
    const [x, y] = [volume("x", "1"), volume("y", "2")];
    const same = { vars: { a: 1, b: 2 }, volumes: [x, y], parts: { s: { text: "s" } } };
    const a = await owner.save({ session: session(), ...same });
    const against = async (change) => diff(a, await owner.save({ session: session(), ...same, ...change }));
    expect(await against({ name: "n", vars: { b: 2, a: 1 }, volumes: [y, x] })).toMatchObject({
      identical: true,
      unchanged: ["s"],
      parts: [],
      vars: [],
      volumes: [],
    });
    for (const change of [
      { vars: { a: 1 } },
      { volumes: [x, y, y] },
      { parts: { s: { text: "t" } } },
      { parts: { s: { text: "s", contentType: "text/markdown" } } },
      { parts: {} },
    ]) {
      expect((await against(change)).identical, JSON.stringify(change)).toBe(false);
    }
  });

  test("two branches are compared from where they part", async () => {
    const root = await owner.save({ session: session(), parts: { h: { text: entry(0) + entry(1) } } });
    const branch = (text) =>
      owner.save({ session: root.session, parent: root.id, parts: { h: { text, append: true } } });
    const [left, right] = [await branch('{"go":"left"}\n'), await branch('{"go":"right"}\n{"end":true}\n')];
    const [found] = (await diff(left, right)).parts;
    expect(found.counts).toEqual({ added: 1, removed: 0, changed: 1 });
    expect(brief(found.entries[0].changes)).toEqual([["go", '"left"', '"right"']]);
  });

  test("added and removed parts are shown, under any name, and detail can be chosen", async () => {
    const a = await owner.save(`{"session":"odd","parts":{"__proto__":{"text":"x\\n"},"a.b":{"json":1}}}`);
    const b = await owner.save(`{"session":"odd","parts":{"__proto__":null,"toString":{"json":[1]},"a.b":{"json":2}}}`);
    expect((await diff(a, b)).parts).toMatchObject([
      { name: "__proto__", change: "removed", patch: "@@ -1,1 +0,0 @@\n-x\n" },
      { name: "a.b", change: "changed", changes: [{ path: [], before: "1", after: "2" }] },
      { name: "toString", change: "added", changes: [{ change: "added", path: [], after: "[1]" }] },
    ]);
    const formats = async (query) => (await diff(a, b, query)).parts.map(({ format }) => format);
    expect(await formats("?part=a.b")).toEqual([undefined, "json", undefined]);
    expect(await formats("?limit=0")).toEqual([undefined, undefined, undefined]);
  });

  test("a hash that a client only claimed cannot hide a difference", async () => {
    const a = await owner.save({ session: session(), parts: { p: { text: "aaaa" } } });
    const lie = { text: "bb", delta: { base: a.id, ops: [[0, 2], 2] }, sha256: sha256("aaaa") };
    expect((await diff(a, await owner.save({ session: a.session, parts: { p: lie } }))).identical).toBe(false);
  });

  test("a checkpoint that is gone is named, and a bad limit refused", async () => {
    const a = await owner.save({ session: session() });
    expectError(await owner.send("GET", `/v1/checkpoints/${a.id}/diff/nothing`), 404, "NOT_FOUND", "nothing");
    expectError(
      await owner.send("GET", `/v1/checkpoints/${a.id}/diff/${a.id}?limit=1001`),
      400,
      "BAD_REQUEST",
      "limit",
    );
  });
});

describe("JSON", () => {
  test("an insertion into an array is one change, not a shift of all that follows", async () => {
    const items = range(1000, (n) => ({ n }));
    const after = items.toSpliced(900, 1, { n: 900, seen: true }).toSpliced(500, 1).toSpliced(3, 0, "new");
    expect(brief((await part({ json: { items } }, { json: { items: after } })).changes)).toEqual([
      ["items/3", undefined, '"new"'],
      ["items/500", '{"n":500}', undefined],
      ["items/900/seen", undefined, "true"],
    ]);
  });

  test("odd keys are ordinary, and numbers and escapes keep their form", async () => {
    const state = (n) =>
      String.raw`{"__proto__":{"x":${n}},"constructor":${n},"a.b":${n},"a\"b":${n},"big":1844674407370955161${n},"s":"\ud83d\u0000${n}"`;
    const { changes } = await part(`${state(4)}}`, `${state(5)},"toString":null}`);
    expect(changes.map(({ path }) => path)).toEqual([
      ["__proto__", "x"],
      ...["constructor", "a.b", 'a"b', "big", "s", "toString"].map((key) => [key]),
    ]);
    expect(changes[4]).toMatchObject({ before: "18446744073709551614", after: "18446744073709551615" });
    expect(changes[5].after).toBe(String.raw`"\ud83d\u00005"`);
  });

  test("spacing, the order of keys, escapes and a byte-order mark are no change of value", async () => {
    const pretty = `\ufeff{\r\n  "b": [\n    {"y": 2, "x": 1}\n  ],\n  "a": "\\u00e9"\n}\n`;
    expect(await part('{"a":"é","b":[{"x":1,"y":2}]}', pretty)).toMatchObject({ format: "json", changes: [] });
  });

  test("a long value is shown where it differs, in whole characters", async () => {
    const long = (middle) => ({ json: { s: `${"語".repeat(5000)}${middle}${"語".repeat(5000)}` } });
    const [change] = (await part(long("old"), long("new"))).changes;
    expect(change.shortened).toBe(true);
    expect(change.after).toMatch(/^…語+new語+…$/);
  });

  test("the list ends at the limit and says so", async () => {
    const found = await part({ json: range(50, (n) => n) }, { json: range(50, (n) => n + 100) }, { query: "?limit=7" });
    expect(found.changes).toHaveLength(7);
    expect(found.cut).toContain("first 7");
  });

  test("what is not JSON after all, or is nested too deeply, is still compared", async () => {
    const typed = (text) => ({ text, contentType: "application/json" });
    expect((await part(typed("[1,2]"), typed("[1,"))).patch).toContain("+[1,\n");
    const deep = (n) => `${"[".repeat(5000)}${n}${"]".repeat(5000)}`;
    expect((await part(deep(1), deep(2))).patch).toContain("[2]");
  });
});

describe("JSONL", () => {
  const [a, b, c, d] = range(4, (n) => `{"n":${n},"text":"${"abcd"[n].repeat(9)}"}`);

  test("entries are added, removed and changed, with their ranges", async () => {
    const after = `${a}\n${c}\n{"n":3,"text":"edited"}\n{"n":4}\n`;
    const found = await part(`${a}\n${b}\n${c}\n${d}\n`, after);
    expect(found).toMatchObject({ format: "jsonl", counts: { added: 1, removed: 1, changed: 1 } });
    expect(found.entries.map(({ change }) => change)).toEqual(["removed", "changed", "added"]);
    expect(brief(found.entries[1].changes)).toEqual([["text", '"ddddddddd"', '"edited"']]);
    expect(found.entries[2].after).toEqual({ offset: after.indexOf('{"n":4'), size: 7, text: '{"n":4}' });
  });

  test.for([
    ["cut in half", '{"n":9,"te'],
    ["glued to half a record", `{"n":9,"te${d}`],
    ["of NUL bytes", "\0".repeat(4096)],
    ["of invalid UTF-8", Buffer.from('{"t":"\xff\xfe"}', "latin1")],
  ])("a line %s is marked, and the others are shown", async ([, bad]) => {
    const join = (...pieces) => Buffer.concat(pieces.map((piece) => Buffer.from(piece)));
    const marks = ({ entries }) => entries.map(({ after }) => after.invalid);
    expect(marks(await part(`${a}\n`, join(`${a}\n${b}\n`, bad, `\n${c}\n`)))).toEqual([undefined, true, undefined]);
    const long = entry(1, 40_000);
    expect(marks(await part(long, join(long, bad)))).toEqual([true]);
  });

  test("a half line that is completed is one changed entry", async () => {
    const { entries } = await part(`${a}\n${b.slice(0, 9)}`, `${a}\n${b}\n`);
    expect(entries).toMatchObject([{ change: "changed", before: { invalid: true }, after: { text: b } }]);
  });

  test("CRLF, a byte-order mark, blank lines and a missing final newline are no entries, and U+2028 ends none", async () => {
    const separated = '{"t":"x\u2028y"}';
    const { entries } = await part(`${a}\n${b}`, `\ufeff${a}\r\n\r\n${b}\r\n\n${separated}`);
    expect(texts(entries)).toEqual([[undefined, separated]]);
    expect(entries[0].after.invalid).toBeUndefined();
  });

  test("a history that got shorter shows what it lost", async () => {
    expect(texts((await part(`${a}\n${b}\n${c}\n`, `${a}\n`)).entries)).toEqual([
      [b, undefined],
      [c, undefined],
    ]);
  });

  test("counts go on past the limit of the list", async () => {
    const found = await part(entry(0), range(300, (n) => entry(n, n ? 30 : 1000)).join(""), { query: "?limit=5" });
    expect([found.entries.length, found.counts.added]).toEqual([5, 299]);
    expect(found.cut).toContain("first 5");
  });
});

describe("text and binary", () => {
  test("text is a unified diff with its own line numbers", async () => {
    const lines = range(40, (n) => `line ${n + 1}\n`);
    const after = `${lines.with(19, "twenty\n").join("")}end`;
    expect(await part(lines.join(""), after)).toMatchObject({
      format: "text",
      patchOffset: 0,
      patch: [
        "@@ -17,7 +17,7 @@\n line 17\n line 18\n line 19\n-line 20\n+twenty\n line 21\n line 22\n line 23\n",
        "@@ -38,3 +38,4 @@\n line 38\n line 39\n line 40\n+end\n\\ No newline at end of file\n",
      ].join(""),
    });
  });

  test("a patch that was cut still applies", async () => {
    const before = range(30, (n) => `${n}\n`).join("");
    const found = await part(before, before.replaceAll("5\n", "five\n"), { query: "?limit=2" });
    expect(found.cut).toContain("first 2");
    expect(applyPatch(before, `--- a\n+++ b\n${found.patch}`)).toBe(before.replace("5\n", "five\n"));
  });

  test("binary is told by content, and compared by size and hash", async () => {
    const [before, after] = [noise(1, 50_000), noise(2, 60_000)];
    const contentType = "application/octet-stream";
    expect(await part(before, after)).toEqual({
      name: "p",
      change: "changed",
      format: "binary",
      before: { size: 50_000, contentType, sha256: sha256(before) },
      after: { size: 60_000, contentType, sha256: sha256(after) },
    });
  });
});

describe("on random edits", () => {
  function edited(random, lines, make) {
    const result = [...lines];
    for (let edits = 1 + Math.floor(random() * 5); edits > 0; edits--) {
      const at = Math.floor(random() * (result.length + 1));
      result.splice(at, Math.floor(random() * 3), ...range(Math.floor(random() * 3), make));
    }
    return result;
  }

  test("a patch turns the one text into the other", async () => {
    for (let seed = 1; seed <= 15; seed++) {
      const random = seeded(seed);
      const make = () => (random() < 0.3 ? "\n" : `é ${prose(Math.floor(random() * 8), seed % 2 ? 5 : 900)}\n`);
      const lines = range(Math.floor(random() * 100), make);
      const [before, after] = [lines, edited(random, lines, make)].map((l) => l.join("") + (random() < 0.3 ? "z" : ""));
      const found = await part(before, after, { apart: seed % 3 === 0 });
      expect(found ? applyPatch(before, `--- a\n+++ b\n${found.patch}`) : before, `seed ${seed}`).toBe(after);
    }
  });

  test("the entries that are not listed are the same on both sides", async () => {
    for (let seed = 1; seed <= 8; seed++) {
      const random = seeded(seed);
      const large = seed % 5 === 0;
      const make = () => entry(Math.floor(random() * (large ? 1e6 : 12)), seed % 2 || large ? 20_000 : 40);
      const lines = range(large ? 150 : 20, make);
      const sides = { before: lines, after: edited(random, lines, make) };
      const found = await part(sides.before.join(""), sides.after.join(""), { apart: seed % 4 === 0 });
      const [before, after] = Object.entries(sides).map(([side, all]) => {
        const listed = new Set(found?.entries.map((change) => change[side]?.offset));
        let offset = 0;
        return all.filter((line) => {
          offset += line.length;
          return !listed.has(offset - line.length);
        });
      });
      expect(sha256(before.join("")), `seed ${seed}`).toBe(sha256(after.join("")));
      expect(found?.entries.length ?? 0).toBeLessThanOrEqual(20);
    }
  });
});

test("an answer is bounded however many parts differ, and says that it was cut", async () => {
  const parts = (seed) =>
    Object.fromEntries(range(256, (n) => [`p${n}`, { text: range(4, (k) => entry(seed + n + k, 1500)).join("") }]));
  const [a, b] = [
    await owner.save({ session: session(), parts: parts(0) }),
    await owner.save({ session: session(), parts: parts(9) }),
  ];
  const answer = await diff(a, b);
  expect(answer.parts.filter(({ change }) => change === "changed")).toHaveLength(256);
  expect(answer.truncated).toBe(true);
  expect(JSON.stringify(answer).length).toBeLessThan(1.2 * DIFF_LIMITS.outputCharacters);
  const { name } = answer.parts.findLast(({ cut }) => cut);
  expect((await diff(a, b, `?part=${name}`)).truncated).toBe(false);
});

describe("a JSONL part", () => {
  const jsonl = (bytes) => ({ base64: Buffer.from(bytes).toString("base64"), contentType: "application/x-ndjson" });

  test("ignores key order, spacing and escapes, in its counts too", async () => {
    const before = '{"a":1,"b":{"x":"é","y":[{"p":1,"q":2}]}}\n{"n":1}\n{"m":1}\n{"c":1,"d":2}\n';
    const after = '{"b": {"y":[{"q":2,"p":1}],"x":"\\u00e9"}, "a":1}\n{"n":2}\n{"m":2}\n{"d":2,"c":1}\n';
    const found = await part(jsonl(before), jsonl(after), { query: "?limit=1" });
    expect(found.counts).toEqual({ added: 0, removed: 0, changed: 2 });
    expect(found.entries[0].before.text).toBe('{"n":1}');
  });

  test.for(["\uFEFF", ""])("in UTF-16 is called not UTF-8 (%#)", async (mark) => {
    for (const order of [(bytes) => bytes, (bytes) => bytes.swap16()]) {
      const wide = (text) => jsonl(order(Buffer.from(mark + text, "utf16le")));
      const found = await part(wide('{"a":1}\n'), wide('{"a":1}\n{"a":"語"}\n'));
      expect([found.format, found.notUtf8, found.entries]).toEqual(["binary", true, undefined]);
    }
  });

  test("marks a line that is not UTF-8, and shows no NUL", async () => {
    const { entries } = await part(jsonl('{"a":1}\n'), jsonl(Buffer.from('{"a":1}\n{"a":"é"}\n\0\0\0\n', "latin1")));
    expect(entries.map(({ after }) => [after.text, after.notUtf8])).toEqual([
      ['{"a":"\uFFFD"}', true],
      ["\uFFFD", true],
    ]);
  });
});
