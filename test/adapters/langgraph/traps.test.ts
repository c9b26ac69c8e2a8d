import {
  ERROR,
  emptyCheckpoint,
  INTERRUPT,
  JsonPlusSerializer,
  RESUME,
  SCHEDULED,
} from "@langchain/langgraph-checkpoint";
import { describe, expect, test, vi } from "vitest";
import { CairnSaver } from "../../../src/adapters/langgraph/index.js";
import { all, flaky, prose, tap, useOwners } from "../helpers.js";
import { chat, conversation, META, put, say, texts, textsOf, thread } from "./graphs.js";

const { server, connect } = useOwners();

/** A saver, and a maker of others that share nothing with it but the server. */
async function savers(options = {}) {
  const owner = await connect();
  const fresh = (more = {}) => new CairnSaver({ ...owner, ...more });
  return { saver: fresh(options), fresh };
}

describe("pending writes", () => {
  test("are stored before their checkpoint and thread exist, and are listed only with it", async () => {
    const { saver, fresh } = await savers();
    const { id } = emptyCheckpoint();
    await saver.putWrites(thread("t", { checkpoint_id: id }), [["a", 1]], "task");
    expect(await fresh().getTuple(thread())).toBeUndefined();
    expect(await all(fresh().list({}))).toEqual([]);

    await put(fresh(), thread(), {}, { id });
    expect((await fresh().getTuple(thread())).pendingWrites).toEqual([["task", "a", 1]]);
  });

  test("are swept if their checkpoint never comes", async () => {
    const { saver } = await savers();
    await saver.putWrites(thread("t", { checkpoint_id: "never" }), [["a", 1]], "task");
    const waiting = async () =>
      Object.keys((await saver.cairn.sessions.attachments("t", { key: "never" })).attachments);
    expect(await waiting()).toEqual(["0:task"]);
    await server.advance(2 * 86_400);
    await server.sweep();
    expect(await waiting()).toEqual([]);
  });

  test("keep the first regular write and the last special one, decided for each write", async () => {
    const { saver, fresh } = await savers();
    const config = await put(saver, thread());
    const special = (value) => [ERROR, SCHEDULED, INTERRUPT, RESUME].map((channel) => [channel, value]);
    await saver.putWrites(config, [["a", "first"], ...special("first")], "task");
    await fresh().putWrites(config, [["a", "second"], ["b", "second"], ...special("second")], "task");
    expect((await fresh().getTuple(config)).pendingWrites.map(([, ...write]) => write)).toEqual([
      ...special("second").reverse(),
      ["a", "first"],
      ["b", "second"],
    ]);
  });

  test("come in the order of task path, task id and index", async () => {
    const { saver, fresh } = await savers();
    const config = await put(saver, thread());
    const twelve = Array.from({ length: 12 }, (_, index) => ["c", index]);
    await saver.putWrites(config, [["c", "astral"]], "a", "~\u{1f600}");
    await saver.putWrites(config, [["c", "high"]], "b", "~\uffff");
    await saver.putWrites(config, twelve, "z", "~a");
    await saver.putWrites(config, [["c", "Z"]], "Z", "~a");
    await saver.putWrites(config, [["c", "input"]], "zz");
    const values = (await fresh().getTuple(config)).pendingWrites.map(([, , value]) => value);
    expect(values).toEqual(["input", "Z", ...twelve.keys(), "high", "astral"]);
  });

  test("of a task that fans out to thousands go in one request", async () => {
    const wire = tap();
    const { saver, fresh } = await savers({ fetch: wire.fetch });
    const config = await put(saver, thread());
    const writes = Array.from({ length: 3000 }, (_, index) => ["send", index]);
    wire.reset();
    await saver.putWrites(config, writes, "task");
    expect(wire.requests).toHaveLength(1);
    expect((await fresh().getTuple(config)).pendingWrites).toEqual(writes.map((write) => ["task", ...write]));
  });

  test("that are larger than a request's body appear whole or not at all", async () => {
    const wire = tap((_, send) => (wire.requests.length === 3 ? new Response("", { status: 400 }) : send()));
    const { saver, fresh } = await savers();
    const config = await put(saver, thread());
    const large = "long line ".repeat(1_700_000);
    const writes = Object.entries({ small: 1, large });
    await expect(fresh({ fetch: wire.fetch }).putWrites(config, writes, "task")).rejects.toThrow();
    expect((await fresh().getTuple(config)).pendingWrites).toEqual([]);
    await saver.putWrites(config, writes, "task");
    const { pendingWrites } = await fresh().getTuple(config);
    expect(pendingWrites.map(([, , value]) => value === large || value)).toEqual([1, true]);
  });
});

describe("branches", () => {
  test("get unique, rising versions, which are kept exactly", async () => {
    const { saver, fresh } = await savers();
    const versions = Array.from({ length: 20 }, () => saver.getNextVersion(7.999999999));
    expect(new Set(versions).size).toBe(20);
    expect(versions.every((version) => version >= 8 && version < 9)).toBe(true);
    const channel_versions = { a: 1.0000000000000002, b: "00000000000000000000000000000002.0.18446744073709551615" };
    await put(saver, thread(), { a: 1, b: 2 }, { channel_versions });
    expect((await fresh().get(thread())).channel_versions).toEqual(channel_versions);
  });

  test("do not read each other's values even where their versions collide", async () => {
    const { saver, fresh } = await savers();
    const root = await put(saver, thread(), { a: "root" }, { channel_versions: { a: 1 } });
    const left = await put(saver, root, { a: "left" }, { channel_versions: { a: 2 } });
    await put(saver, root, { a: "right" }, { channel_versions: { a: 2 } });
    const unchanged = { ...emptyCheckpoint(), channel_values: { a: "left" }, channel_versions: { a: 2 } };
    expect((await fresh().get(await saver.put(left, unchanged, META, {}))).channel_values).toEqual({ a: "left" });
  });

  test.each([
    ["the last checkpoint", 0],
    ["the first checkpoint", -1],
  ])("a __copy__ of %s has its values and not its parent's", async (_, index) => {
    const { saver, fresh } = await savers();
    await say(chat(saver), "one");
    const original = (await all(saver.list(thread()))).at(index);
    const copy = await chat(fresh()).updateState(original.config, undefined, "__copy__");
    const stored = await fresh().getTuple(copy);
    expect(stored.checkpoint.channel_values).toEqual(original.checkpoint.channel_values);
    expect(stored.parentConfig).toEqual(original.parentConfig);
  });

  test("a clock that is set back hides no turn, and pages of history stay in order", async () => {
    const { saver, fresh } = await savers();
    await say(chat(saver), "one");
    const now = Date.now;
    const clock = vi.spyOn(Date, "now").mockImplementation(() => now() - 5000);
    await say(chat(saver), "two").finally(() => clock.mockRestore());
    expect(await texts(chat(fresh()))).toEqual(conversation("one", "two"));

    const history = await all(fresh().list(thread()));
    expect(history[0].checkpoint.id < history.at(-1).checkpoint.id).toBe(true);
    const older = await all(fresh().list(thread(), { before: history[1].config, limit: 3 }));
    expect(older.map(({ metadata }) => metadata.step)).toEqual([2, 1, 0]);
  });

  /** Both runs have read the thread before either saves. */
  async function race(options) {
    let reads = 0;
    let release = () => {};
    const bothRead = new Promise((resolve) => {
      release = resolve;
    });
    const wire = tap(async ({ line }, send) => {
      const response = await send();
      if (line.endsWith("/latest") && ++reads === 2) release();
      if (line.endsWith("/latest")) await bothRead;
      return response;
    });
    const { saver, fresh } = await savers({ ...options, fetch: wire.fetch });
    await say(chat(fresh()), "zero");
    const results = await Promise.allSettled([say(chat(saver), "a"), say(chat(saver), "b")]);
    const graph = chat(fresh());
    const ends = (await all(graph.getStateHistory(thread()))).map(textsOf).filter((said) => said.length === 4);
    return { results, ends: ends.sort(), latest: await texts(graph) };
  }

  test("with onConflict branch, two runs at once both stay in the history", async () => {
    const { results, ends, latest } = await race({ onConflict: "branch" });
    expect(results.map(({ status }) => status)).toEqual(["fulfilled", "fulfilled"]);
    expect(ends).toEqual([conversation("zero", "a"), conversation("zero", "b")]);
    expect(ends).toContainEqual(latest);
  });

  test("the loser of two runs at once fails", async () => {
    const { results, ends, latest } = await race({});
    expect(results.filter(({ reason }) => reason).map(({ reason }) => reason.code)).toEqual(["HEAD_MOVED"]);
    expect(latest).toEqual(conversation("zero", results[0].reason ? "b" : "a"));
    expect(ends).toEqual([latest]);
  });

  test("time travel is no conflict", async () => {
    const { saver } = await savers();
    const graph = chat(saver);
    await say(graph, "one");
    const { config } = await graph.getState(thread());
    await say(graph, "two");
    await say(graph, "other", config);
    expect(await texts(graph)).toEqual(conversation("one", "other"));
    await graph.updateState(config, { messages: ["edit"] });
    expect(await texts(graph)).toEqual([...conversation("one"), "edit"]);
  });
});

describe("failures", () => {
  test("a late put does not revive a deleted thread, and a fresh run under its id works", async () => {
    const { saver, fresh } = await savers();
    await say(chat(saver), "secret");
    const { config, checkpoint } = await saver.getTuple(thread());
    await fresh().deleteThread("t");
    await saver.putWrites(config, [["messages", "late"]], "task");
    await expect(put(saver, config, checkpoint.channel_values)).rejects.toThrow(/thread "t" is gone/);
    expect(await all(fresh().list(thread()))).toEqual([]);

    await say(chat(saver), "anew");
    expect(await texts(chat(fresh()))).toEqual(conversation("anew"));
  });

  test("deleting a thread that does not exist does nothing", async () => {
    await expect((await savers()).saver.deleteThread("never")).resolves.toBeUndefined();
  });

  test("refused requests and lost answers are retried, and each put makes one checkpoint", async () => {
    const wire = flaky();
    const { saver, fresh } = await savers({ fetch: wire.fetch });
    await say(chat(saver), "one");
    expect(wire.requests.filter(({ line }) => line === "POST /v1/checkpoints")).toHaveLength(3 * 3);
    expect((await all(fresh().list(thread()))).map(({ pendingWrites }) => pendingWrites.length)).toEqual([0, 1, 2]);
    expect(await texts(chat(fresh()))).toEqual(conversation("one"));
  });

  test("a put whose answer is lost succeeds, although its parent is deleted before the retry", async () => {
    const { saver, fresh } = await savers();
    const parent = await put(saver, thread());
    const { id } = await saver.checkpointOf(parent);
    let lost = false;
    const wire = tap(async ({ line }, send) => {
      const response = await send();
      if (lost || !line.startsWith("POST")) return response;
      lost = true;
      await saver.cairn.checkpoints.delete(id);
      throw new TypeError("fetch failed");
    });
    const child = await put(fresh({ fetch: wire.fetch }), parent);
    expect((await all(fresh().list(thread()))).map(({ config }) => config)).toEqual([child]);
  });

  test("the same put again is harmless, and other values under its id are refused", async () => {
    const { saver, fresh } = await savers();
    const checkpoint = { ...emptyCheckpoint(), channel_values: { a: 1 }, channel_versions: { a: 1 } };
    await saver.put(thread(), checkpoint, META, { a: 1 });
    await fresh().put(thread(), checkpoint, META, { a: 1 });
    const other = saver.put(thread(), { ...checkpoint, channel_values: { a: 2 } }, META, { a: 1 });
    await expect(other).rejects.toMatchObject({ code: "CONFLICT" });
    expect((await all(fresh().list(thread()))).map((tuple) => tuple.checkpoint)).toEqual([checkpoint]);
  });

  test("a session that LangGraph did not save is an error to run on, and is left out of lists", async () => {
    const { saver } = await savers();
    await saver.cairn.session("t").save({ state: {} });
    await expect(saver.getTuple(thread())).rejects.toThrow(/not saved by LangGraph/);
    expect(await all(saver.list({}))).toEqual([]);
  });

  test("a token without the read scope is an error, and not an empty thread", async () => {
    const { saver, fresh } = await savers();
    await saver.cairn.sessions.put("job");
    const { token } = await saver.cairn.tokens.create({ scopes: ["write"], session: "job" });
    await expect(fresh({ token, parentSession: "job" }).getTuple(thread())).rejects.toMatchObject({
      code: "FORBIDDEN",
    });
  });
});

describe("odd values", () => {
  test("bytes, NUL and half an emoji round-trip in values, writes and metadata", async () => {
    const { saver, fresh } = await savers();
    const bytes = Uint8Array.from({ length: 256 }, (_, byte) => byte);
    const odd = { bytes, text: "\0\ud83d", nested: { bytes, set: new Set([1]) }, none: null, missing: undefined };
    const metadata = { ...META, note: "\0\ud83d", long: prose(1, 100_000), user: { id: 7 } };
    const config = await put(saver, thread(), odd, { metadata });
    await saver.putWrites(config, Object.entries(odd), "task\0\ud83d", "\0");
    const tuple = await fresh().getTuple(config);
    expect(tuple.checkpoint.channel_values).toEqual(odd);
    expect(tuple.metadata).toEqual(metadata);
    expect(tuple.pendingWrites).toEqual(Object.entries(odd).map((write) => ["task\0\ud83d", ...write]));
    expect(await all(fresh().list({}, { filter: { note: "\0\ud83d", user: { id: 7 } } }))).toHaveLength(1);
    expect(await all(fresh().list({}, { filter: { user: { id: 8 } } }))).toEqual([]);
  });

  test("the graph's metadata stays out of the fields that are not encrypted", async () => {
    const { saver } = await savers();
    await put(saver, thread(), {}, { metadata: { ...META, user: "secret" } });
    expect(JSON.stringify(await saver.cairn.sessions.latest("t"))).not.toContain("secret");
  });

  test("changing bytes after they were put or got changes nothing that is stored", async () => {
    const { saver } = await savers();
    const bytes = new Uint8Array(64);
    await put(saver, thread(), { bytes });
    bytes.fill(1);
    (await saver.get(thread())).channel_values.bytes.fill(2);
    expect((await saver.get(thread())).channel_values.bytes).toEqual(new Uint8Array(64));
  });

  test("odd channel names, and more channels than a checkpoint has parts, round-trip", async () => {
    const { saver, fresh } = await savers();
    const names = ["", ".", "a\nb", '"a"', "constructor", "__checkpoint__", "x".repeat(600)];
    const values = Object.fromEntries([...names, ...Array(300).keys()].map((name) => [name, `value of ${name}`]));
    await put(saver, thread(), values);
    expect((await fresh().get(thread())).channel_values).toEqual(values);
  });

  test("another serialiser's types and bytes are kept as they are", async () => {
    const inner = new JsonPlusSerializer();
    const invert = (bytes) => bytes.map((byte) => ~byte);
    const serde = {
      dumpsTyped: (value) => inner.dumpsTyped(value).then(([type, bytes]) => [`not ${type}é`, invert(bytes)]),
      loadsTyped: (type, bytes) => inner.loadsTyped(type.slice(4, -1), invert(bytes)),
    };
    const { saver, fresh } = await savers({ serde });
    for (const text of ["one", "two", "three"]) await say(chat(saver, { snapshotFrequency: 4 }), text);
    expect(await texts(chat(fresh({ serde }), { snapshotFrequency: 4 }))).toEqual(conversation("one", "two", "three"));
  });

  test("numbers and odd strings are threads of their own", async () => {
    const { saver, fresh } = await savers();
    const ids = [
      0,
      42,
      "__proto__",
      "a/b?c#d%e f",
      "線程",
      "",
      "..",
      '".."',
      "a\0b",
      "\x85",
      "\ud83d",
      "x".repeat(400),
    ];
    for (const [index, id] of ids.entries()) await put(saver, thread(id, { checkpoint_ns: "a\nb" }), { index });
    for (const [index, id] of ids.entries()) {
      const { config, checkpoint } = await fresh().getTuple(thread(id, { checkpoint_ns: "a\nb" }));
      expect([config.configurable.thread_id, checkpoint.channel_values.index]).toEqual([id, index]);
    }
    const listed = await all(fresh().list({}));
    expect(listed.map(({ config }) => config.configurable.thread_id).reverse()).toEqual(ids.map(String));
  });

  test("an object is refused as a thread id", async () => {
    const { saver } = await savers();
    const config = thread({ $ne: null }, { checkpoint_id: "c" });
    const calls = [
      saver.getTuple(config),
      put(saver, config),
      saver.putWrites(config, [["a", 1]], "task"),
      all(saver.list(config)),
      saver.deleteThread({}),
    ];
    await Promise.all(
      calls.map((call) => expect(call).rejects.toThrow(/thread_id must be a string or a finite number/)),
    );
  });

  test("a missing namespace is the root for get and put, and all of them for list", async () => {
    const { saver } = await savers();
    await put(saver, thread(), { where: "root" });
    await put(saver, thread("t", { checkpoint_ns: "child" }), { where: "child" });
    expect((await saver.get(thread())).channel_values.where).toBe("root");
    expect(await all(saver.list(thread()))).toHaveLength(2);
    expect(await all(saver.list(thread("t", { checkpoint_ns: "" })))).toHaveLength(1);
  });
});
