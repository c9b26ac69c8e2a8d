import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { CairnError } from "../../../src/client/index.js";
import { useServer } from "../../harness/server.js";
import { clientsOf, forNext, loseAnswer, messages, noise } from "../support.js";

const server = useServer();

test("parts come back in another process in the types that were saved", async () => {
  const connect = await clientsOf(server);
  const parts = {
    object: { phase: "reasoning", list: [1, null, "\ud83d", "\u0000"] },
    string: '\ufeff{"looks":"like JSON"}\r\n\u2028\u0000',
    halfPair: "cut \ud83d",
    bytes: Uint8Array.of(0xff, 0, 0xc3),
    textAsBytes: new TextEncoder().encode("plain"),
    emptyString: "",
    emptyBytes: new Uint8Array(0),
    zero: 0,
    no: false,
  };
  const saved = await connect().session("run").save(parts, { step: 3 });
  const loaded = await connect().session("run").load();
  expect(loaded.parts).toStrictEqual(parts);
  expect(loaded.checkpoint).toEqual(saved);
});

test("a part that changes its kind but not its bytes comes back as the new kind", async () => {
  const connect = await clientsOf(server);
  const [writer, reader] = [connect().session("run"), connect().session("run")];
  const value = messages(1);
  for (const kind of [value, JSON.stringify(value), new TextEncoder().encode(JSON.stringify(value))]) {
    await writer.save({ kind });
    expect((await reader.load()).parts).toStrictEqual({ kind });
  }
});

test("odd names are ordinary: of sessions, of parts and of keys", async () => {
  const connect = await clientsOf(server);
  const name = "a/b %2F?x=1#y+z 会话";
  const json = (text) => `{"__proto__":{"__proto__":"${text}"},"constructor":1,"toString":"x","a/b?":[]}`;
  const session = connect().session(name);
  await session.save(JSON.parse(json("one".repeat(50))));
  await session.save(JSON.parse(json("one".repeat(51))), { metadata: JSON.parse(json("")) });
  const { parts, checkpoint } = await connect().session(name).load();
  expect(new Map(Object.entries(parts))).toEqual(new Map(Object.entries(JSON.parse(json("one".repeat(51))))));
  expect(JSON.stringify(checkpoint.metadata)).toBe(json(""));
  expect(await new Response(await session.stream("a/b?")).text()).toBe("[]");
});

test("a part that is left out is kept, and undefined or null drops it", async () => {
  const session = (await clientsOf(server))().session("run");
  await session.save({ a: 1, b: 2, c: 3 });
  await session.save({ b: undefined, c: null, d: 4 });
  expect((await session.load()).parts).toEqual({ a: 1, d: 4 });
});

test("a value that cannot come back is refused by name, and nothing is sent", async () => {
  const cairn = (await clientsOf(server))();
  const cycle = {};
  cycle.self = cycle;
  const opaque = [Promise.resolve(1), new Map([[1, 2]]).values(), new Response("x")];
  for (const state of [...opaque, () => 1, cycle]) {
    await expect(cairn.session("run").save({ state })).rejects.toThrow(/The value at state.* cannot be saved/);
  }
  await expect(cairn.session("run").save([1])).rejects.toThrow("must be an object of values by name");
  expect(cairn.traffic).toEqual([]);
});

test("a save is one request with only the change, also right after a load in a new process", async () => {
  const connect = await clientsOf(server);
  const history = messages(300);
  const same = noise(50_000);
  await connect().session("run").save({ history, same });

  const cairn = connect();
  const session = cairn.session("run");
  await session.load();
  expect(cairn.traffic).toHaveLength(1);
  for (const edit of [
    () => history.push(...messages(1, 300)),
    () => history.shift(),
    () => history.splice(99, 1, "é"),
  ]) {
    edit();
    cairn.traffic.length = 0;
    await session.save({ history, same });
    expect(cairn.traffic).toHaveLength(1);
    expect(cairn.traffic[0].sent).toBeLessThan(2000);
  }
  expect(JSON.stringify((await connect().session("run").load()).parts.history)).toBe(JSON.stringify(history));
});

test("a load downloads only what the client does not hold", async () => {
  const connect = await clientsOf(server);
  const writer = connect().session("run");
  await writer.save({ history: messages(300), same: noise(50_000) });
  const cairn = connect();
  await cairn.session("run").load();
  await cairn.session("run").load();
  await writer.save({ history: messages(301) });
  expect((await cairn.session("run").load()).parts.history).toEqual(messages(301));
  expect(cairn.traffic.map(({ received }) => received < 4000)).toEqual([false, true, true]);
});

test("a part saved long ago stays a good base after its first checkpoint is deleted", async () => {
  const cairn = (await clientsOf(server))();
  const session = cairn.session("run");
  const first = await session.save({ history: messages(50) });
  await session.save({ state: 1 });
  await cairn.checkpoints.delete(first.id);
  cairn.traffic.length = 0;
  await session.save({ history: messages(51) });
  expect(cairn.traffic.map(({ sent }) => sent < 2000)).toEqual([true]);
});

test("a save whose base is gone sends the part whole by itself", async () => {
  const connect = await clientsOf(server);
  const cairn = connect();
  const session = cairn.session("run");
  await session.save({ history: messages(10) });
  const aside = await session.save({ history: messages(11) }, { moveHead: false });
  await connect().checkpoints.delete(aside.id);
  cairn.traffic.length = 0;
  await session.save({ history: messages(12) });
  expect(cairn.traffic.map(({ status }) => status)).toEqual([409, 201]);
  expect((await connect().session("run").load()).parts).toEqual({ history: messages(12) });
});

test("with no room in the cache, saves and loads are whole and still right", async () => {
  const cairn = (await clientsOf(server))({ cacheBytes: 1000 });
  const session = cairn.session("run");
  await session.save({ history: messages(10) });
  await session.save({ history: messages(11) });
  expect((await session.load()).parts).toEqual({ history: messages(11) });
  expect(cairn.cache.bytes).toBe(0);
});

test("overlapping saves land in order, each with the values of the moment it was called", async () => {
  const connect = await clientsOf(server);
  const session = connect().session("run");
  const [state, buffer, metadata] = [{ n: 0 }, Buffer.alloc(100), { n: 0 }];
  const saves = [1, 2, 3].map((n) => {
    state.n = metadata.n = buffer[99] = n;
    return session.save({ state, buffer }, { metadata });
  });
  state.n = metadata.n = buffer[99] = 9;
  for (const [index, { id }] of (await Promise.all(saves)).entries()) {
    const { parts, checkpoint } = await connect().session("run").read(id);
    expect([parts.state.n, parts.buffer[99], checkpoint.metadata.n, checkpoint.sequence]).toEqual(
      Array(4).fill(index + 1),
    );
  }
});

test("changing loaded bytes does not change the base of the next save", async () => {
  const connect = await clientsOf(server);
  await connect()
    .session("run")
    .save({ bytes: noise(1000) });
  const session = connect().session("run");
  const { bytes } = (await session.load()).parts;
  bytes[500] ^= 1;
  await session.save({ bytes });
  expect((await connect().session("run").load()).parts.bytes).toEqual(bytes);
});

test("a replaced worker can neither overwrite nor clear its successor's work", async () => {
  const connect = await clientsOf(server);
  const [old, successor] = [connect().session("run"), connect().session("run")];
  await old.save({ by: "old" });
  await successor.load();
  const head = await successor.save({ by: "successor" });
  for (const attempt of [() => old.save({ by: "old" }), () => old.save({ by: "old" }), () => old.clear()]) {
    const error = await attempt().catch((thrown) => thrown);
    expect(error).toBeInstanceOf(CairnError);
    expect(error).toMatchObject({ code: "HEAD_MOVED", status: 409, details: { head: head.id } });
  }
  expect((await old.save({ by: "old" }, { expectedHead: false })).parent).toBe(head.id);
});

test("of two workers that both found nothing, only one starts", async () => {
  const connect = await clientsOf(server);
  const workers = [connect().session("run"), connect().session("run")];
  for (const worker of workers) expect(await worker.load()).toBeNull();
  const results = await Promise.allSettled(workers.map((worker) => worker.save({ state: 1 })));
  expect(results.map((result) => result.reason?.code ?? "saved").sort()).toEqual(["HEAD_MOVED", "saved"]);
});

test("a handle with expectedHead false shares its session", async () => {
  const connect = await clientsOf(server);
  const handles = [0, 1].map(() => connect().session("run", { expectedHead: false }));
  for (const n of [0, 1, 2, 3]) await handles[n % 2].save({ [`part${n}`]: n });
  expect(Object.keys((await handles[0].load()).parts)).toHaveLength(4);
});

test("a save that landed unheard does not lock its own writer out, but a successor still does", async () => {
  const connect = await clientsOf(server);
  const cairn = connect({ retries: 0 });
  const session = cairn.session("run");
  await session.save({ n: 1 });
  forNext(1, cairn, loseAnswer);
  await expect(session.save({ n: 2 })).rejects.toMatchObject({ code: "NETWORK_ERROR" });
  expect((await session.save({ n: 3 })).sequence).toBe(3);

  forNext(1, cairn, () => Promise.reject(new TypeError("fetch failed")));
  await expect(session.save({ n: 4 })).rejects.toMatchObject({ code: "NETWORK_ERROR" });
  await connect().session("run").save({ n: "successor" });
  await expect(session.save({ n: 5 })).rejects.toMatchObject({ code: "HEAD_MOVED" });
  expect(await cairn.checkpoints.list({ session: "run" }).toArray()).toHaveLength(4);
});

test("a save that is aborted in the queue is not sent, and the others keep their order", async () => {
  const session = (await clientsOf(server))().session("run");
  const controller = new AbortController();
  const saves = [session.save({ n: 1 }), session.save({ n: 2 }, { signal: controller.signal }), session.save({ n: 3 })];
  controller.abort("enough");
  const results = await Promise.allSettled(saves);
  expect(results.map((result) => result.value?.sequence ?? result.reason)).toEqual([1, "enough", 2]);
});

test("restore moves the head back, and the next save branches from there", async () => {
  const connect = await clientsOf(server);
  const session = connect().session("run");
  const first = await session.save({ history: messages(2) });
  await session.save({ history: messages(3) });
  expect((await session.restore(first.id)).parts).toEqual({ history: messages(2) });
  expect((await session.save({ history: messages(1) })).parent).toBe(first.id);
  await expect(connect().session("other").restore(first.id)).rejects.toMatchObject({ code: "NOT_FOUND" });
});

test("a restore goes through after a save or a restore that landed unheard, but not after another writer", async () => {
  const connect = await clientsOf(server);
  const cairn = connect({ retries: 0 });
  const session = cairn.session("run");
  const first = await session.save({ n: 1 });
  const restoreUnheard = async () => {
    cairn.wrap = (send, { method }) => (method === "POST" ? loseAnswer(send) : send());
    await expect(session.restore(first.id)).rejects.toMatchObject({ code: "NETWORK_ERROR" });
    cairn.wrap = undefined;
  };

  forNext(1, cairn, loseAnswer);
  await expect(session.save({ n: 2 })).rejects.toMatchObject({ code: "NETWORK_ERROR" });
  expect((await session.restore(first.id)).parts).toEqual({ n: 1 });

  await session.save({ n: 3 });
  await restoreUnheard();
  await expect(session.save({ n: 4 })).rejects.toMatchObject({ code: "HEAD_MOVED" });
  expect((await session.restore(first.id)).parts).toEqual({ n: 1 });
  expect((await session.save({ n: 5 })).parent).toBe(first.id);

  await restoreUnheard();
  const successor = await connect().session("run").save({ n: 6 });
  await expect(session.restore(first.id)).rejects.toMatchObject({ code: "HEAD_MOVED" });
  expect((await cairn.sessions.latest("run")).id).toBe(successor.id);
});

test("namespaces have heads of their own", async () => {
  const cairn = (await clientsOf(server))();
  const [main, side] = [cairn.session("run"), cairn.session("run", { namespace: "side" })];
  for (const n of [1, 2]) await Promise.all([main.save({ main: n }), side.save({ side: n })]);
  expect([(await main.load()).parts, (await side.load()).parts]).toEqual([{ main: 2 }, { side: 2 }]);
});

test.each([
  ["a Node stream", (bytes) => Readable.from([Buffer.from(bytes)])],
  ["a web stream", (bytes) => new Blob([bytes]).stream()],
  [
    "a generator",
    (bytes) =>
      (async function* () {
        yield bytes;
      })(),
  ],
])("%s that a failed save has read is refused, and not saved as an empty part", async (_, open) => {
  const connect = await clientsOf(server);
  const session = connect().session("run");
  await session.load();
  await connect()
    .session("run")
    .save({ files: noise(5) });
  const files = open(noise(9));
  await expect(session.save({ files })).rejects.toMatchObject({ code: "HEAD_MOVED" });
  await session.load();
  await expect(session.save({ files })).rejects.toMatchObject({
    code: "BAD_REQUEST",
    message: "The stream has already been read",
  });
  expect((await session.load()).parts).toEqual({ files: noise(5) });
});

test("a stream's chunks are saved as their bytes, whatever their view, and text is refused", async () => {
  const session = (await clientsOf(server))().session("run");
  const { buffer } = noise(12);
  await session.save({ files: Readable.from([new Uint16Array(buffer, 0, 4), new DataView(buffer, 8)]) });
  expect((await session.load()).parts).toEqual({ files: noise(12) });
  await expect(session.save({ files: Readable.from(["text"]) })).rejects.toMatchObject({ code: "BAD_REQUEST" });
});

test("text with half a surrogate pair under a type of its own, shared memory and {} come back as saved", async () => {
  const session = (await clientsOf(server))().session("run");
  const parts = { cut: "cut \ud83d", whole: "# Plan", empty: {} };
  const contentTypes = { cut: "text/markdown", whole: "text/markdown" };
  const saved = await session.save({ ...parts, shared: new SharedArrayBuffer(2) }, { contentTypes });
  expect(saved.parts.whole.contentType).toBe("text/markdown");
  expect((await session.load()).parts).toEqual({ ...parts, shared: new Uint8Array(2) });
});

test("clear spares a successor's save that lands between its look and its write", async () => {
  const connect = await clientsOf(server);
  const open = () => connect().session("run", { namespace: "side" });
  const old = open();
  await old.save({ by: "old" });
  await server.inject({ mode: "pause", name: "hide-sessions" });
  const clearing = old.clear().catch((error) => error.code);
  await server.paused();
  await open().save({ by: "successor" });
  await server.inject();
  expect(await clearing).toBe("HEAD_MOVED");
  expect((await open().load()).parts).toEqual({ by: "successor" });
});

test("a clear that is retried spares the next run under the same name", async () => {
  const connect = await clientsOf(server);
  const cairn = connect();
  const session = cairn.session("run");
  await session.save({ run: 1 });
  cairn.wrap = async (send, { method }) => {
    if (method !== "DELETE") return send();
    cairn.wrap = undefined;
    await send();
    await connect().session("run").save({ run: 2 });
    throw new TypeError("fetch failed");
  };
  await session.clear();
  expect((await connect().session("run").load()).parts).toEqual({ run: 2 });
});

test("clear goes through after a save that landed unheard, a lost reply of D1 or a deleted head", async () => {
  const cairn = (await clientsOf(server))({ retries: 0 });
  const session = cairn.session("run");
  await session.save({ n: 1 });
  forNext(1, cairn, loseAnswer);
  await expect(session.save({ n: 2 })).rejects.toMatchObject({ code: "NETWORK_ERROR" });
  await server.inject({ mode: "lose", name: "hide-sessions" });
  await session.clear();
  expect(cairn.traffic.at(-1).status).toBe(200);
  await cairn.checkpoints.delete((await session.save({ n: 3 })).id);
  await session.clear();
  expect(await cairn.sessions.list().toArray()).toEqual([]);
});

test("the same save under one's own key gives its checkpoint again, on any handle and at any later time", async () => {
  const connect = await clientsOf(server);
  const step = (session, n, changes = {}, fields = {}) =>
    session.save(
      { history: messages(n), files: new Blob([noise(n)]), gone: null, ...changes },
      { step: n, metadata: { n }, idempotencyKey: `step-${n}`, ...fields },
    );
  const session = connect().session("run");
  const saved = [await step(session, 1), await step(session, 2)];
  expect([await step(session, 2), await step(session, 1)]).toEqual([saved[1], saved[0]]);
  saved.push(await step(session, 3));

  const replayer = connect().session("run");
  for (const n of [1, 2, 3]) expect(await step(replayer, n)).toEqual(saved[n - 1]);
  expect(await step(replayer, 4)).toMatchObject({ sequence: 4, parent: saved[2].id });
  for (const [changes, fields] of [
    [{ history: [] }],
    [{ files: null }],
    [{ more: 1 }],
    [{}, { metadata: {} }],
    [{ files: undefined }, { replace: true }],
  ]) {
    await expect(step(replayer, 1, changes, fields)).rejects.toMatchObject({ code: "IDEMPOTENCY_MISMATCH" });
  }
  expect((await replayer.load()).parts).toEqual({ history: messages(4), files: noise(4) });
});

test("clear is refused by a pin, and by another namespace's checkpoints, unless it is forced", async () => {
  const cairn = (await clientsOf(server))();
  const [main, side] = [cairn.session("run"), cairn.session("run", { namespace: "side" })];
  await main.save({ state: 1 }, { pinned: true });
  await side.save({ state: 2 });
  await expect(main.clear()).rejects.toMatchObject({ code: "PINNED" });
  await expect(side.clear()).rejects.toMatchObject({ code: "CONFLICT" });
  expect((await cairn.sessions.get("run")).checkpointCount).toBe(2);
  await main.clear({ force: true });
  expect(await side.load()).toBeNull();
});
