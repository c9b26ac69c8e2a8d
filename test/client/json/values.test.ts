import { isDeepStrictEqual } from "node:util";
import { runInNewContext } from "node:vm";
import fc from "fast-check";
import { expect, test } from "vitest";
import { ExactNumber } from "../../../src/client/index.js";
import { parsePartJson } from "../../../src/formats/text/exact-numbers.js";
import { useServer } from "../../harness/server.js";
import { clientsOf, messages } from "../support.js";

const server = useServer();
const textOf = async (cairn, id, name) => Buffer.from(await cairn.checkpoints.readPart(id, name)).toString();

class Point {
  x = 1;
}
class Registry extends Map {}

test("random values come back equal, or the save is refused with a path", async () => {
  const connect = await clientsOf(server);
  const key = fc.oneof(fc.constantFrom("__proto__", "toJSON", "constructor", "$cairn", "$value", "0"), fc.string());
  const leaves = fc.oneof(
    fc.constantFrom("Date", "undefined", "object", /a/giu, new RangeError("no", { cause: 1n }), Buffer.from("hi")),
    fc.bigInt(),
    fc.double(),
    fc.date({ noInvalidDate: true }),
    fc.string({ unit: "binary" }),
    fc.constantFrom(undefined, null, true, -0, 2 ** 63, 1e21, 10n ** 21n, new ArrayBuffer(3)),
  );
  const shapes = { withMap: true, withSet: true, withNullPrototype: true, withSparseArray: true, withTypedArray: true };
  const savable = fc.anything({ ...shapes, key, values: [leaves], maxDepth: 3, maxKeys: 4 });
  const unsavable = fc.constantFrom(() => 1, Symbol("s"), new Point(), new Registry(), new WeakMap(), Object(1));
  const [writer, reader] = [connect().session("run"), connect().session("run")];
  const roundTrips = fc.asyncProperty(fc.array(savable, { minLength: 10 }), unsavable, async (values, bad) => {
    const refusal = { code: "BAD_REQUEST", details: { path: "state.at[1]" } };
    await expect(writer.save({ state: { values, at: [0, bad] } })).rejects.toMatchObject(refusal);
    await writer.save(Object.fromEntries(values.map((value, index) => [`part ${index}`, [value]])), { replace: true });
    const { parts } = await reader.load();
    return values.every((value, index) => isDeepStrictEqual(parts[`part ${index}`], [value]));
  });
  await fc.assert(roundTrips, { seed: 21, numRuns: 20 });
});

test("each built-in comes back equal, inside a part and as a part", async () => {
  const connect = await clientsOf(server);
  const values = {
    map: new Map([[{ key: new Set([Number.NaN]) }, undefined]]),
    error: Object.assign(new AggregateError([new TypeError("inner")], "outer"), { code: "E" }),
    match: "abc".match(/(?<letter>b)/),
    url: new URL("https://cairn.example/?a=1"),
    floats: new Float32Array([0, 0.5, -2]).subarray(1),
    infinite: Number.NEGATIVE_INFINITY,
    zero: -0,
    small: 7n,
    large: 2n ** 64n,
    date: new Date(0),
  };
  const bytes = { buffer: Buffer.from("pooled"), raw: Uint8Array.of(1).buffer, view: new DataView(new ArrayBuffer(2)) };
  const parts = { ...values, raw: bytes.raw, view: bytes.view, state: { ...values, ...bytes } };
  const session = connect().session("run");
  await session.save({ ...parts, invalid: new Date(Number.NaN) });
  const { invalid, ...loaded } = (await connect().session("run").load()).parts;
  for (const name of Object.keys(parts)) expect(isDeepStrictEqual(loaded[name], parts[name]), name).toBe(true);
  expect([invalid.getTime(), loaded.error.stack]).toEqual([Number.NaN, values.error.stack]);
});

test("values from another realm are saved like this one's", async () => {
  const session = (await clientsOf(server))().session("run");
  await session.save({ state: runInNewContext("({ list: [1], when: new Date(0), seen: new Set([1]) })") });
  expect((await session.load()).parts.state).toEqual({ list: [1], when: new Date(0), seen: new Set([1]) });
});

test("a refusal names the path of the value, also in a long history", async () => {
  const session = (await clientsOf(server))().session("run");
  const history = messages(100);
  await session.save({ history });
  await session.save({ history });
  const cycle = { list: [] };
  cycle.list.push(cycle);
  for (const [value, path] of [
    [{ toJSON: () => 1 }, ".toJSON"],
    [cycle, ".list[0]"],
    [{ [Symbol("key")]: 1 }, ""],
    [new (class Failure extends Error {})(), ""],
    [Object.create({ inherited: 1 }), ""],
    [Object.assign(new Map(), { extra: 1 }), ".extra"],
  ]) {
    history[50]["a b"] = value;
    await expect(session.save({ history })).rejects.toThrow(`The value at history[50]["a b"]${path} cannot be saved`);
  }
  const deep = JSON.parse("[".repeat(1100) + "]".repeat(1100));
  await expect(session.save({ deep })).rejects.toThrow("nested over 1000 levels");
  await session.save({ deep: JSON.parse("[".repeat(1000) + "]".repeat(1000)) });
});

test("plain JSON stays plain, even if it looks like tags, and tagged JSON is still JSON to the server", async () => {
  const cairn = (await clientsOf(server))();
  const session = cairn.session("run");
  const plain = { when: { $cairn: "Date", $value: "1970-01-01T00:00:00.000Z" } };
  const before = await session.save({ plain, tagged: { ...plain, seen: new Set([1]), plan: undefined } });
  expect(before.parts.plain.contentType).toBe("application/json");
  expect(await textOf(cairn, before.id, "plain")).toBe(JSON.stringify(plain));
  expect((await session.load()).parts).toMatchObject({ plain, tagged: plain });

  const after = await cairn.checkpoints.fork(before.id, {
    session: "fork",
    patch: { tagged: { plan: { to: "Rome" } } },
  });
  const forked = { ...plain, seen: new Set([1]), plan: { to: "Rome" } };
  expect((await cairn.session("fork").load()).parts.tagged).toEqual(forked);
  expect(JSON.stringify(await cairn.checkpoints.diff(before.id, after.id))).toContain('"format":"json"');
});

test("numbers that were saved over HTTP keep their digits through a load and a save", async () => {
  const cairn = (await clientsOf(server))();
  const json =
    '{"id":1234567890123456789,"pi":3.14159265358979323846,"huge":1e400,"text":"a\\":12345678901234567891","n":1.5}';
  await fetch(`${server.url}/v1/checkpoints`, {
    method: "POST",
    headers: { authorization: `Bearer ${cairn.token}`, "content-type": "application/json" },
    body: `{"session":"run","metadata":${json},"vars":${json},"parts":{"state":{"json":${json}}}}`,
  });
  const session = cairn.session("run");
  const { parts, checkpoint } = await session.load();
  expect(parts.state).toMatchObject({ id: 1234567890123456789n, n: 1.5, text: 'a":12345678901234567891' });
  expect([parts.state.pi * 1, checkpoint.vars.id]).toEqual([Math.PI, new ExactNumber("1234567890123456789")]);

  const saved = await session.save(parts, { metadata: checkpoint.metadata, vars: checkpoint.vars });
  expect([await textOf(cairn, saved.id, "state"), saved.parts.state.contentType]).toEqual([json, "application/json"]);
  expect(cairn.traffic.find(({ method }) => method === "POST").body).toContain(`"metadata":${json},"vars":${json}`);
  expect(await cairn.checkpoints.list({ metadata: { id: saved.metadata.id } }).toArray()).toHaveLength(2);
});

test("metadata, vars, patches and filters refuse what plain JSON would change", async () => {
  const cairn = (await clientsOf(server))();
  for (const [call, path] of [
    [() => cairn.session("run").save({}, { metadata: { at: new Date() } }), "metadata.at"],
    [() => cairn.sessions.put("run", { vars: { list: [undefined] } }), "vars.list[0]"],
    [() => cairn.checkpoints.save({ session: "run", parts: { a: { json: new Map() } } }), "parts.a.json"],
    [() => cairn.checkpoints.fork("id", { session: "b", patch: { a: { pending: undefined } } }), "patch.a.pending"],
    [() => cairn.sessions.list({ metadata: { user: undefined } }).first(), "metadata.user"],
  ]) {
    await expect(call()).rejects.toMatchObject({ details: { path } });
  }
  expect(cairn.traffic).toEqual([]);
});

test("a save refuses parts that are not an object of values, and fields that the handle would ignore", async () => {
  const cairn = (await clientsOf(server))();
  for (const parts of [new Date(), Promise.resolve({ a: 1 }), new Map([["a", 1]])]) {
    await expect(cairn.session("run").save(parts)).rejects.toThrow("must be an object of values");
  }
  await expect(cairn.session("run").save({ a: 1 }, { session: "other" })).rejects.toThrow('no option "session"');
  expect(cairn.traffic).toEqual([]);
});

test("one long id keeps its digits behind thousands of floats", () => {
  const floats = JSON.stringify(Array.from({ length: 2000 }, (_, n) => (n + 1) / 7));
  expect(parsePartJson(`[${floats},1234567890123456789]`)).toEqual([JSON.parse(floats), 1234567890123456789n]);
});
