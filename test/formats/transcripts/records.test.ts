import fc from "fast-check";
import { compareTranscripts } from "../../../src/formats/transcripts/compare.js";
import { openTranscript, sourceOfBytes } from "../../../src/formats/transcripts/open.js";
import { readEntriesBefore } from "../../../src/formats/transcripts/read-entries.js";
import { readRecordsBefore } from "../../../src/formats/transcripts/records.js";
import { joinScans, scanTranscript } from "../../../src/formats/transcripts/scan.js";
import { commonStart } from "../../../src/protocol/delta.js";

const encode = (text) => new TextEncoder().encode(text);
const open = (text, type = "application/octet-stream") => openTranscript(sourceOfBytes(encode(text)), type);
const message = (content) => ({ role: "user", content });
const jsonl = (...contents) => contents.map((content) => `${JSON.stringify(message(content))}\n`).join("");
const array = (...contents) => JSON.stringify(contents.map(message));

async function allRecords(transcript) {
  const records = [];
  for (let end = transcript.size; end > 0; ) {
    const slice = await readRecordsBefore(transcript, end);
    records.unshift(...slice.records);
    end = slice.start;
  }
  return records;
}

async function compare(text, parent, type?) {
  const [before, after] = [await open(parent, type), await open(text, type)];
  const shared = commonStart(await before.read(0, before.size), await after.read(0, after.size));
  const { isNew, removed } = await compareTranscripts(before, after, shared);
  const { entries } = await readEntriesBefore(after, after.size, isNew);
  return {
    added: entries.filter((entry) => entry.isNew).map((entry) => entry.item.text),
    removed: removed.map((record) => JSON.parse(record.text).content),
  };
}

describe("reading a transcript from its end", () => {
  it("finds every element of any JSON array, compact or indented", async () => {
    const tricky = fc.string({ unit: fc.constantFrom('"', "\\", ",", "[", "]", "{", "}", "é") });
    const values = fc.array(fc.oneof(fc.jsonValue({ maxDepth: 2 }), tricky));
    await fc.assert(
      fc.asyncProperty(values, fc.constantFrom(0, 2), async (items, indent) => {
        const text = JSON.stringify(items, null, indent);
        const records = await allRecords(await open(text, "application/json"));
        expect(records.map((record) => JSON.parse(record.text))).toEqual(JSON.parse(text));
      }),
      { seed: 1, numRuns: 150 },
    );
  });

  it.each([
    ["lines", jsonl],
    ["an array", array],
  ])("loses and repeats nothing across windows of %s", async (_, write) => {
    const contents = Array.from({ length: 700 }, (_, n) => `${n}${'\\",新'.repeat(n === 350 ? 80_000 : n % 200)}`);
    const records = await allRecords(await open(write(...contents)));
    expect(records.map((record) => JSON.parse(record.text).content)).toEqual(contents);
  });

  it("ends a record only at a line feed", async () => {
    const text = `\uFEFF${jsonl("a").trim()}\r\n\n\n${jsonl("b\u2028c", "d").trim()}`;
    const records = await allRecords(await open(text));
    expect(records.map((record) => JSON.parse(record.text).content)).toEqual(["a", "b\u2028c", "d"]);
  });

  it("marks broken lines and shows the others", async () => {
    const bytes = new Uint8Array([...encode(`${jsonl("a")}{"ro${jsonl("b")}\0\0\n`), 0xff, ...encode('\n{"role":"u')]);
    const transcript = await openTranscript(sourceOfBytes(bytes), "text/plain");
    const { entries } = await readEntriesBefore(transcript, transcript.size);
    expect(entries.map(({ item }) => item.warning ?? item.text)).toEqual([
      "a",
      "Not valid JSON",
      "Not valid JSON",
      "Not valid JSON",
      "Not valid JSON",
    ]);
  });

  it("reads a message that holds a byte which is not UTF-8, with a replacement character in its place", async () => {
    const bytes = encode(jsonl("a?b")).map((byte) => (byte === "?".charCodeAt(0) ? 0xff : byte));
    const transcript = await openTranscript(sourceOfBytes(bytes), "text/plain");
    const { entries } = await readEntriesBefore(transcript, transcript.size);
    expect(entries.map(({ item }) => item)).toEqual([{ kind: "message", role: "user", text: "a\ufffdb" }]);
  });

  it("gives up on a line that never ends, and says so", async () => {
    const read = async (start, end) => new Uint8Array(end - start).fill(120);
    const { records, start } = await readRecordsBefore({ size: 1e9, read, layout: "lines" }, 1e9);
    expect(records.map((record) => record.warning)).toEqual([expect.stringContaining("longer than 16 MB")]);
    expect(start).toBeGreaterThan(9e8);
  });

  it.each(["text/plain", "application/x-ndjson"])("finds the messages in one line of %s", async (type) => {
    const contents = ["a".repeat(5000), "b"];
    const records = await allRecords(await open(`{"messages":${array(...contents)}}\n`, type));
    expect(records.map((record) => JSON.parse(record.text).content)).toEqual(contents);
  });

  it("finds the messages inside a JSON document, and none where there are none", async () => {
    const state = { plan: [1, 2, 3], memory: { chat: [message("hello")] } };
    const transcript = await open(JSON.stringify(state, null, 2));
    expect((await allRecords(transcript)).map((record) => JSON.parse(record.text))).toEqual([message("hello")]);
    expect(await open('{"phase":"plan"}', "application/json")).toBeUndefined();
  });
});

describe.each([
  ["lines", jsonl, "text/plain"],
  ["an array", array, "application/json"],
  ["a document", (...contents) => `{"messages":${array(...contents)}}`, "application/json"],
])("what changed in %s", (_, write, type) => {
  it.each([
    ["it grew by a repeated message", ["ok", "b"], ["ok", "b", "ok"], ["ok"], []],
    ["it got shorter", ["a", "b", "c"], ["a", "b"], [], ["c"]],
    ["its front was trimmed", ["first", "b", "c"], ["b", "c", "d"], ["d"], ["first"]],
    ["a long message was put in front", ["a", "b"], ["x".repeat(200), "a", "b"], ["x".repeat(200)], []],
    ["its middle changed", ["a", "b", "c"], ["a", "longer", "c"], ["longer"], ["b"]],
    ["a message changed to another of its length", ["a", "b", "c"], ["a", "x", "c"], ["x"], ["b"]],
  ])("when %s", async (_, parent, child, added, removed) => {
    expect(await compare(write(...child), write(...parent), type)).toEqual({ added, removed });
  });
});

it("counts a line as new when the parent held only half of it", async () => {
  expect(await compare(jsonl("a", "b"), jsonl("a", "b").slice(0, -9))).toEqual({ added: ["b"], removed: [] });
});

it.each([
  ["lines", jsonl],
  ["an array", array],
])("scans %s that grew as it would scan them whole, and reading can start at each stop", async (_, write) => {
  const contents = Array.from({ length: 400 }, (_, n) => (n % 7 === 0 ? `hit ${n}` : `miss ${n}`));
  const texts = [write(...contents.slice(0, 155)), write(...contents)];
  const [before, after] = await Promise.all(texts.map((text) => open(text)));
  const shared = commonStart(encode(texts[0]), encode(texts[1]));
  const scan = (transcript, from) => scanTranscript(transcript, from, ({ text }) => text.startsWith("hit"));
  const { found, stops } = joinScans(await scan(before, 0), shared, await scan(after, shared));
  const contentAt = ({ start, end }) => JSON.parse(texts[1].slice(start, end)).content;
  expect(found.map(contentAt)).toEqual(contents.filter((content) => content.startsWith("hit")));
  expect(stops).toHaveLength(6);
  const starts = (await allRecords(after)).map(({ start }) => start);
  for (const stop of stops) {
    const { records } = await readRecordsBefore(after, stop, { most: 1 });
    expect(records[0].start).toBe(starts[starts.indexOf(stop) - 1]);
  }
});
