import { MIB } from "../../../src/protocol/limits.js";
import { base64, entry, noise, sha256 } from "../../harness/data.js";
import { expectError } from "../../harness/errors.js";
import { useServer } from "../../harness/server.js";

const server = useServer();
const DAY = 86_400;

async function newOwner() {
  const owner = await server.newOwner();
  const tryFork = ({ id }, body, headers = {}) => owner.send("POST", `/v1/checkpoints/${id}/fork`, body, headers);
  const fork = ({ id }, body, headers = {}) => owner.ok("POST", `/v1/checkpoints/${id}/fork`, body, headers);
  const text = async ({ id }, name) => (await owner.part(id, name)).toString();
  return { ...owner, fork, tryFork, text };
}

/** The bytes of every value in every row of D1, and of every object in R2. */
async function storedBytes() {
  const tables = await server.sql("SELECT name FROM sqlite_master WHERE type = 'table' AND substr(name, 1, 1) <> '_'");
  const sums = [];
  for (const { name } of tables) {
    const columns = await server.sql("SELECT name FROM pragma_table_info(?)", name);
    const lengths = columns.map((column) => `coalesce(length(CAST("${column.name}" AS BLOB)), 0)`).join(" + ");
    sums.push(`(SELECT total(${lengths}) FROM "${name}")`);
  }
  const [{ d1 }] = await server.sql(`SELECT ${sums.join(" + ")} AS d1`);
  return { d1, r2: (await server.objects()).reduce((sum, { size }) => sum + size, 0) };
}

describe("a fork", () => {
  test("starts a session with the source's state and fields, and records where it came from", async () => {
    const owner = await newOwner();
    await owner.ok("PUT", "/v1/sessions/run", { agent: "coder", vars: { model: "a" }, status: "failed" });
    const fields = { name: "n", step: 2, tags: ["t"], metadata: { m: 1 } };
    await owner.save({ session: "run", parts: { history: { text: entry(0) } } });
    const source = await owner.save({ session: "run", ...fields, pinned: true, parts: { state: { json: [1] } } });
    const head = await owner.save({ session: "run", parts: { state: { json: [2] } } });

    const fork = await owner.fork(source, { session: "retry", step: 3 });
    expect(fork).toMatchObject({ ...fields, step: 3, session: "retry", sequence: 1, parent: null, pinned: false });
    expect([fork.parts, fork.vars]).toEqual([source.parts, { model: "a" }]);
    expect(await owner.ok("GET", "/v1/sessions/retry")).toMatchObject({
      agent: "coder",
      status: "running",
      forkedFrom: { session: "run", checkpoint: source.id },
    });
    for (const from of ["run", source.id]) expect(await owner.list(`/v1/sessions?forkedFrom=${from}`)).toHaveLength(1);
    expect((await owner.ok("GET", "/v1/sessions/retry/latest")).id).toBe(fork.id);
    expect((await owner.ok("GET", "/v1/sessions/run/latest")).id).toBe(head.id);
  });

  test("of a 100 MB checkpoint adds under 4 KB, and reads none of it", async () => {
    const owner = await newOwner();
    const uploads = [];
    for (const mark of "ab") uploads.push(await owner.upload(Buffer.alloc(50_000_000, mark)));
    const source = await owner.save({
      session: "big",
      parts: { a: { uploads: [uploads[0]] }, b: { uploads: [uploads[1]] } },
    });
    expect(source.size).toBe(100e6);
    await server.idle();
    const [before, usage] = [await storedBytes(), await owner.ok("GET", "/v1/usage")];
    await server.calls();
    const fork = await owner.fork(source, { session: "copy" });
    await server.idle();
    const calls = await server.calls();
    const after = await storedBytes();

    expect(calls.filter(({ store }) => store === "r2")).toEqual([]);
    expect(after.r2).toBe(before.r2);
    expect(after.d1 - before.d1).toBeGreaterThan(0);
    // A row has at most five index entries, none larger than itself.
    expect(6 * (after.d1 - before.d1)).toBeLessThan(4000);
    expect(await owner.ok("GET", "/v1/usage")).toMatchObject({ storedBytes: usage.storedBytes, logicalBytes: 200e6 });
    const end = await owner.send("GET", `/v1/checkpoints/${fork.id}/parts/b`, undefined, { range: "bytes=-3" });
    expect(end.text).toBe("bbb");
  });

  test("and its source grow apart, and it outlives the source through the sweep", async () => {
    const owner = await newOwner();
    const blob = noise(1, MIB);
    const grow = (session, text) => owner.save({ session, parts: { history: { text, append: true } } });
    await owner.save({ session: "run", parts: { history: { text: entry(0) }, blob: { base64: base64(blob) } } });
    await owner.ok("POST", "/v1/sessions/run/attachments", { key: "k", attachments: { writes: { text: "pending" } } });
    const source = await owner.save({ session: "run", key: "k", parts: { history: { text: entry(1), append: true } } });
    const fork = await owner.fork(source, { session: "fork" });
    const [theirs, ours] = [await grow("run", entry(2)), await grow("fork", entry(3))];
    expect(await owner.text(theirs, "history")).toBe(entry(0) + entry(1) + entry(2));

    await owner.ok("DELETE", "/v1/sessions/run");
    expect(await server.sweep()).toMatchObject({ checkpointsPurged: 3, failures: 0 });
    expect(await owner.text(ours, "history")).toBe(entry(0) + entry(1) + entry(3));
    expect(sha256(await owner.part(fork.id, "blob"))).toBe(sha256(blob));
    expect((await owner.send("GET", `/v1/checkpoints/${fork.id}/attachments/writes`)).text).toBe("pending");
    expect((await owner.ok("GET", "/v1/sessions/fork")).forkedFrom).toEqual({ session: "run", checkpoint: source.id });

    await owner.ok("DELETE", "/v1/sessions/fork");
    await server.sweep();
    expect(await owner.ok("GET", "/v1/usage")).toMatchObject({ checkpoints: 0, logicalBytes: 0, storedBytes: 0 });
  });

  test("ages from when it was made", async () => {
    const owner = await newOwner();
    const source = await owner.save({ session: "run", ttlSeconds: 2 * DAY, parts: { s: { text: "kept" } } });
    await server.advance(DAY);
    const fork = await owner.fork(source, { session: "fork" });
    await server.advance(29.5 * DAY);
    await server.sweep();
    expectError(await owner.tryFork(source, { session: "late" }), 404, "NOT_FOUND");
    expect(await owner.text(fork, "s")).toBe("kept");
  });

  test("has attachments of its own, in the source's namespace", async () => {
    const owner = await newOwner();
    const at = { namespace: "sub", key: "k" };
    const attach = (session, attachments) =>
      owner.ok("POST", `/v1/sessions/${session}/attachments`, { ...at, attachments });
    const names = async ({ id }) =>
      Object.keys((await owner.ok("GET", `/v1/checkpoints/${id}?include=attachments`)).attachments).sort();
    const source = await owner.save({ session: "run", ...at });
    await attach("run", { both: { text: "1" } });
    const fork = await owner.fork(source, { session: "fork" });
    await attach("run", { theirs: { text: "2" } });
    await attach("fork", { ours: { text: "3" } });
    expect(fork).toMatchObject(at);
    expect([await names(source), await names(fork)]).toEqual([
      ["both", "theirs"],
      ["both", "ours"],
    ]);
    expect((await owner.ok("GET", "/v1/usage")).logicalBytes).toBe(4);
  });

  test("can replace, extend, add and drop parts", async () => {
    const owner = await newOwner();
    const source = await owner.save({
      session: "run",
      parts: { a: { text: "a" }, b: { text: "b" }, c: { text: "c" } },
    });
    const parts = { a: { text: "new" }, b: { text: "+", append: true }, c: null, d: { json: {} } };
    const { id } = await owner.fork(source, { session: "fork", parts });
    const read = async (of) => (await owner.ok("GET", `/v1/checkpoints/${of}?include=parts`)).parts;
    const forked = await read(id);
    expect(forked).toMatchObject({ a: { text: "new" }, b: { text: "b+" }, d: { json: {} } });
    expect(forked.c).toBeUndefined();
    expect(await read(source.id)).toMatchObject({ a: { text: "a" }, b: { text: "b" }, c: { text: "c" } });
  });

  test("that is refused makes no session", async () => {
    const owner = await newOwner();
    const source = await owner.save({ session: "run", parts: { s: { json: {} }, t: { text: "prose" } } });
    const refused = (body) => owner.tryFork(source, { session: "fork", ...body });
    expectError(await refused({ session: "run" }), 409, "CONFLICT", '"run"');
    expectError(await refused({ patch: { missing: {} } }), 400, "BAD_REQUEST", '"missing"');
    expectError(await refused({ patch: { t: {} } }), 400, "BAD_REQUEST", /"t" is not valid JSON/);
    expectError(await refused({ patch: { s: {} }, parts: { s: null } }), 400, "BAD_REQUEST", "both");
    expectError(await refused({ parts: { missing: { text: "x", append: true } } }), 409, "OFFSET_MISMATCH");
    expect(await owner.list("/v1/sessions")).toHaveLength(1);
  });

  test("by a limited token must lie under its limit", async () => {
    const owner = await newOwner();
    const { id } = await owner.save({ session: "run" });
    const { token } = await owner.ok("POST", "/v1/tokens", { scopes: ["read", "write"], session: "run" });
    const fork = (body) => server.client(token).send("POST", `/v1/checkpoints/${id}/fork`, body);
    expectError(await fork({ session: "free" }), 403, "FORBIDDEN");
    expect((await fork({ session: "run/sub", parentSession: "run" })).status).toBe(201);
  });

  test("is made once under one name, and once for one Idempotency-Key, whatever becomes of its source", async () => {
    const owner = await newOwner();
    const source = await owner.save({ session: "run", parts: { s: { json: { n: 1 } } } });
    const racing = await Promise.all([1, 2, 3].map(() => owner.tryFork(source, { session: "raced" })));
    expect(racing.map(({ status }) => status).sort()).toEqual([201, 409, 409]);

    const again = (n = 2) =>
      owner.tryFork(source, { session: "fork", patch: { s: { n } } }, { "idempotency-key": "k" });
    await server.inject({ mode: "lose", name: "insert-checkpoint" });
    const { id } = (await again()).body;
    expectError(await again(3), 409, "IDEMPOTENCY_MISMATCH");
    for (const change of [["PATCH", { name: "renamed" }], ["DELETE"]]) {
      await owner.ok(change[0], `/v1/checkpoints/${source.id}`, change[1]);
      const replay = await again();
      expect([replay.body.id, replay.headers.get("idempotent-replayed")], replay.text).toEqual([id, "true"]);
    }
  });

  test("whose source is deleted and swept while it is made leaves nothing", async () => {
    const owner = await newOwner();
    const source = await owner.save({ session: "run", parts: { s: { text: "x" } } });
    await server.inject({ mode: "pause", name: "insert-checkpoint" });
    const racing = owner.tryFork(source, { session: "fork" });
    await server.paused();
    await owner.ok("DELETE", "/v1/sessions/run");
    await server.sweep();
    await server.inject();
    expectError(await racing, 404, "NOT_FOUND");
    expect(await owner.list("/v1/sessions")).toEqual([]);
  });
});

describe("a merge patch", () => {
  test.for([
    [
      "sets, removes and nests",
      '{"a":1,"b":{"c":2,"d":3}}',
      '{"a":null,"b":{"c":[null]},"e":{"f":null}}',
      '{"b":{"c":[null],"d":3},"e":{}}',
    ],
    ["replaces what is not an object", '{"a":[1],"b":"s"}', '{"a":{"x":1},"b":{}}', '{"a":{"x":1},"b":{}}'],
    ["replaces the whole, if it is not an object", '{"a":1}', "[1.50]", "[1.50]"],
    [
      "takes odd keys as ordinary ones",
      String.raw`{"__proto__":{"a":1},"constructor":1,"a.b":1,"a\"b":1}`,
      String.raw`{"__proto__":{"b":2},"constructor":null,"toString":3,"a\"b":2,"a":{"b":4}}`,
      String.raw`{"__proto__":{"a":1,"b":2},"a.b":1,"a\"b":2,"toString":3,"a":{"b":4}}`,
    ],
    [
      "keeps digits and escapes on both sides",
      String.raw`{"old":18446744073709551615,"f":1.0,"s":"\ud83d\u0000"}`,
      String.raw`{"new":18446744073709551614,"deep":{"e":[1e400,-0]},"t":"\ud83d"}`,
      String.raw`{"old":18446744073709551615,"f":1.0,"s":"\ud83d\u0000","new":18446744073709551614,"deep":{"e":[1e400,-0]},"t":"\ud83d"}`,
    ],
    ["applies to a file with a byte-order mark", '\ufeff{\r\n "a": 1,\r\n "b": 2\r\n}\r\n', '{"a":3}', '{"a":3,"b":2}'],
  ])("%s", async ([, target, patch, result]) => {
    const owner = await newOwner();
    const source = await owner.save(`{"session":"run","parts":{"__proto__":{"base64":"${base64(target)}"}}}`);
    const fork = await owner.fork(source, `{"session":"fork","patch":{"__proto__":${patch}}}`);
    expect([await owner.text(fork, "__proto__"), await owner.text(source, "__proto__")]).toEqual([result, target]);
  });

  test("stores only what it changes", async () => {
    const owner = await newOwner();
    const source = await owner.save({ session: "run", parts: { s: { json: { n: 1, big: base64(noise(2, MIB)) } } } });
    const stored = async () => (await owner.ok("GET", "/v1/usage")).storedBytes;
    const before = await stored();
    const fork = await owner.fork(source, { session: "fork", patch: { s: { n: 2 } } });
    expect((await stored()) - before).toBeLessThan(1000);
    expect(fork.parts.s.contentType).toBe("application/json");
    expect((await owner.text(fork, "s")).slice(0, 7)).toBe('{"n":2,');
  });
});

describe("ancestors and children", () => {
  /** 1 - 2 - 3 - 5 - 6, with 4 and 7 as further children of 2, and 8 a new root. */
  async function tree() {
    const owner = await newOwner();
    const saved = [{ id: null }];
    for (const parent of [0, 1, 2, 2, 3, 5, 2, 0]) {
      const parts = { at: { json: saved.length } };
      saved.push(await owner.save({ session: "run", parent: saved[parent].id, parts }));
    }
    const path = (of, rest) => `/v1/checkpoints/${saved[of].id}${rest}`;
    const list = async (of, rest) => (await owner.list(path(of, rest))).map(({ sequence }) => sequence);
    return { owner, saved, path, list };
  }

  test("follow the tree, in pages and with content", async () => {
    const { owner, saved, path, list } = await tree();
    await owner.fork(saved[2], { session: "fork" });
    for (const limit of [1, 2, 4, 50]) {
      expect(await list(6, `/ancestors?limit=${limit}`)).toEqual([5, 3, 2, 1]);
      expect(await list(2, `/children?limit=${limit}`)).toEqual([7, 4, 3]);
    }
    expect(await list(2, "/children?order=asc&limit=2")).toEqual([3, 4, 7]);
    expect([await list(8, "/ancestors"), await list(7, "/children"), await list(3, "/children")]).toEqual([
      [],
      [],
      [5],
    ]);
    expect((await owner.list(path(7, "/ancestors?include=parts"))).map(({ parts }) => parts.at.json)).toEqual([2, 1]);
    expectError(await owner.send("GET", path(6, "/ancestors?order=asc")), 400, "BAD_REQUEST", "order");
  });

  test("leave out what is deleted or expired, and the line ends there", async () => {
    const { owner, saved, path, list } = await tree();
    await owner.ok("DELETE", path(3, ""));
    expect([await list(6, "/ancestors"), await list(2, "/children")]).toEqual([[5], [7, 4]]);
    const brief = await owner.save({ session: "run", parent: saved[4].id, ttlSeconds: 60 });
    saved[10] = await owner.save({ session: "run", parent: brief.id });
    expect(await list(10, "/ancestors")).toEqual([9, 4, 2, 1]);
    await server.advance(61);
    expect([await list(10, "/ancestors"), await list(4, "/children")]).toEqual([[], []]);
  });
});
