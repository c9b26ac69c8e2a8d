import { base64, entry, noise, sha256 } from "../../harness/data.js";
import { expectError } from "../../harness/errors.js";
import { useServer } from "../../harness/server.js";

const server = useServer();
let owner = server.client();
beforeEach(async () => {
  owner = await server.newOwner();
});
const post = (body, headers = {}) => owner.send("POST", "/v1/checkpoints", body, headers);
const head = async (session, query = "") => (await owner.ok("GET", `/v1/sessions/${session}/latest${query}`)).id;
const text = async (checkpoint, name) => (await owner.part(checkpoint.id, name)).toString();
const append = (session, line, options = {}) => ({
  session,
  parts: { history: { text: line, append: true, ...options } },
});

function form(fields) {
  const data = new FormData();
  for (const [name, value] of fields) data.append(name, value);
  return data;
}

test("a save creates its session, and answers with all its fields", async () => {
  const volumes = [
    { name: "code", driver: "git", mountPath: "/w", snapshot: { branch: "main", commitId: "abc" }, remote: "r" },
  ];
  const fields = {
    name: "n",
    notes: "why",
    tags: ["a", "b"],
    step: 3,
    traceId: "t",
    stateVersion: 2,
    messageId: "m",
    volumes,
  };
  const more = { metadata: { a: [1, null] }, vars: { v: 1 }, pinned: false, ttlSeconds: 60 };
  const parts = {
    state: { json: { phase: "x" } },
    history: { text: "é\n" },
    blob: { base64: "AP8=", contentType: "image/png" },
  };
  const response = await post({ session: "run", ...fields, ...more, parts });

  expect(response.status).toBe(201);
  const saved = response.body;
  expect(saved).toMatchObject({
    session: "run",
    ...fields,
    ...more,
    parent: null,
    sequence: 1,
    restoreCount: 0,
    size: 18,
  });
  expect(saved.parts).toEqual({
    state: { size: 13, contentType: "application/json", sha256: sha256('{"phase":"x"}') },
    history: { size: 3, contentType: "text/plain; charset=utf-8", sha256: sha256("é\n") },
    blob: { size: 2, contentType: "image/png", sha256: sha256(Buffer.from([0, 255])) },
  });
  expect(Date.parse(saved.expiresAt) - Date.parse(saved.createdAt)).toBe(60_000);
  expect(saved.createdBy).toBe((await owner.ok("GET", "/v1/me")).token.id);
  expect(await owner.ok("GET", `/v1/checkpoints/${saved.id}`)).toEqual(saved);
  expect((await owner.ok("GET", `/v1/checkpoints/${saved.id}?include=parts`)).parts).toMatchObject(parts);
  expect(await owner.ok("GET", "/v1/sessions/run")).toMatchObject({ head: saved.id, checkpointCount: 1, size: 18 });
});

test("parts that are not named are kept, null drops one, and replace keeps none", async () => {
  await owner.save({ session: "s", parts: { a: { text: "1" }, b: { text: "2" }, empty: { text: "" } } });
  const second = await owner.save({ session: "s", parts: { b: null, c: { text: "3" } } });
  expect(Object.keys(second.parts)).toEqual(["a", "c", "empty"]);
  expect([await text(second, "a"), await text(second, "empty")]).toEqual(["1", ""]);
  expect(Object.keys((await owner.save({ session: "s", replace: true, parts: { d: { text: "4" } } })).parts)).toEqual([
    "d",
  ]);
});

test("an older parent branches, null starts a root, and moveHead: false leaves the head", async () => {
  const first = await owner.save(append("s", "a"));
  const second = await owner.save(append("s", "b"));
  const branch = await owner.save({ ...append("s", "c"), parent: first.id, moveHead: false });
  expect([branch.parent, await text(branch, "history"), await head("s")]).toEqual([first.id, "ac", second.id]);
  expect(await owner.save({ session: "s", parent: null })).toMatchObject({ parent: null, parts: {}, sequence: 4 });
});

test("a missing parent fails, and does not even create the session", async () => {
  const elsewhere = await owner.save({ session: "elsewhere" });
  for (const parent of ["nothing", elsewhere.id])
    expectError(await post({ session: "new", parent }), 404, "NOT_FOUND", parent);
  expectError(await owner.send("GET", "/v1/sessions/new"), 404, "NOT_FOUND");
});

test("of rivals with the same expectedHead one wins, and the others are told the head", async () => {
  const first = await owner.save({ session: "s", expectedHead: null });
  const responses = await Promise.all(Array.from({ length: 6 }, () => post({ session: "s", expectedHead: first.id })));
  const [winner, ...others] = responses.sort((a, b) => a.status - b.status);
  expect(winner.status).toBe(201);
  for (const loser of others) expect(expectError(loser, 409, "HEAD_MOVED").details).toEqual({ head: winner.body.id });
  expectError(await post({ session: "s", expectedHead: null }), 409, "HEAD_MOVED");
});

describe("append", () => {
  test("with an offset, the part must be exactly that long", async () => {
    expectError(await post(append("s", "x", { offset: 1 })), 409, "OFFSET_MISMATCH");
    await owner.save(append("s", "abc", { offset: 0 }));
    for (const offset of [0, 2, 4]) {
      expect(expectError(await post(append("s", "x", { offset })), 409, "OFFSET_MISMATCH").details).toEqual({
        part: "history",
        size: 3,
      });
    }
    expect(await text(await owner.save(append("s", "d", { offset: 3 })), "history")).toBe("abcd");
  });

  test("without an offset, a history never loses its beginning silently", async () => {
    await owner.save({ ...append("expired", "a"), ttlSeconds: 5 });
    await server.advance(6);
    await owner.ok("DELETE", `/v1/checkpoints/${(await owner.save(append("deleted", "a"))).id}`);
    await owner.save({ session: "without" });
    for (const session of ["expired", "deleted", "without"])
      expectError(await post(append(session, "b")), 409, "OFFSET_MISMATCH", "history");
    expect(await text(await owner.save(append("expired", "b", { offset: 0 })), "history")).toBe("b");
  });

  test("concurrent appends to a new session all land, whole and in commit order", async () => {
    const lines = Array.from({ length: 20 }, (_, index) => entry(index, index === 7 ? 70_000 : 200));
    const saved = await Promise.all(lines.map(async (line) => ({ line, ...(await owner.save(append("s", line))) })));
    saved.sort((a, b) => a.sequence - b.sequence);
    expect(saved.map(({ parent }) => parent)).toEqual([null, ...saved.slice(0, -1).map(({ id }) => id)]);
    expect(await text(saved.at(-1), "history")).toBe(saved.map(({ line }) => line).join(""));
  });

  test("an append follows the head at commit, even if that replaced the part", async () => {
    await owner.save(append("s", "old"));
    await server.inject({ mode: "pause", name: "insert-checkpoint" });
    const slow = owner.save(append("s", "+tail"));
    await server.paused();
    await owner.save({ session: "s", parts: { history: { text: "replaced" }, extra: { text: "kept" } } });
    await server.inject();
    expect([await text(await slow, "history"), await text(await slow, "extra")]).toEqual(["replaced+tail", "kept"]);
  });
});

describe("deltas and versions", () => {
  test("a delta copies from the same part of any live checkpoint", async () => {
    const base = await owner.save({ session: "a", parts: { doc: { text: "0123456789", contentType: "text/csv" } } });
    const delta = { base: base.id, ops: [2, [5, 5], 1, [0, 2]] };
    const saved = await owner.save({
      session: "b",
      parts: { doc: { text: "abc", delta, sha256: sha256("ab56789c01") } },
    });
    expect(await text(saved, "doc")).toBe("ab56789c01");
    expect(saved.parts.doc).toEqual({ size: 10, contentType: "text/csv", sha256: sha256("ab56789c01") });

    expectError(
      await post({ session: "b", parts: { doc: { text: "", delta: { base: base.id, ops: [[5, 6]] } } } }),
      400,
      "BAD_REQUEST",
      "base of 10 bytes",
    );
    expectError(
      await post({ session: "b", parts: { doc: { text: "abc", delta: { base: base.id, ops: [2] } } } }),
      400,
      "BAD_REQUEST",
      "3 were sent",
    );
    await owner.ok("DELETE", `/v1/checkpoints/${base.id}`);
    expect(
      expectError(await post({ session: "b", parts: { doc: { text: "abc", delta } } }), 409, "BASE_GONE").details,
    ).toEqual({ parts: ["doc"] });
  });

  test("a base that is deleted and collected while the save is under way fails it cleanly", async () => {
    const base = await owner.save({ session: "a", parts: { doc: { text: "0123456789" } } });
    await owner.save({ session: "a", parts: { doc: { text: "other" } } });
    await server.inject({ mode: "pause", name: "insert-checkpoint" });
    const slow = post({ session: "b", parts: { doc: { text: "", delta: { base: base.id, ops: [[0, 5]] } } } });
    await server.paused();
    await owner.ok("DELETE", `/v1/checkpoints/${base.id}`);
    await server.sweep();
    await server.inject();
    expectError(await slow, 409, "BASE_GONE");
    expect(await server.logLines()).toContainEqual(
      expect.objectContaining({ status: 409, failedGuards: ["bases-live"] }),
    );
    expectError(await owner.send("GET", "/v1/sessions/b"), 404, "NOT_FOUND");
  });

  test("a hash that a client claims decides nothing", async () => {
    const [real, lie] = [entry(1), entry(2).slice(0, entry(1).length)];
    const first = await owner.save({ session: "s", parts: { doc: { text: real } } });
    await owner.save({
      session: "s",
      parts: { doc: { text: "", delta: { base: first.id, ops: [[0, real.length]] }, sha256: sha256(lie) } },
    });
    expect(await text(await owner.save({ session: "s", parts: { doc: { text: `${lie}more` } } }), "doc")).toBe(
      `${lie}more`,
    );
    expectError(
      await post({ session: "s", parts: { doc: { text: real, sha256: sha256(lie) } } }),
      400,
      "BAD_REQUEST",
      "SHA-256",
    );
  });

  test("a version is reused from any live checkpoint of the namespace, not from the parent", async () => {
    const old = await owner.save({ session: "s", parts: { channel: { text: "one", version: "1" } } });
    await owner.save({ session: "s", parts: { channel: { text: "two", version: "2" } } });
    const reuse = { session: "s", parts: { channel: { version: "1" } } };
    const again = await owner.save(reuse);
    expect([await text(again, "channel"), again.parts.channel.version]).toEqual(["one", "1"]);
    expectError(await post({ ...reuse, namespace: "other" }), 409, "BASE_GONE", "version");
    for (const { id } of [old, again]) await owner.ok("DELETE", `/v1/checkpoints/${id}`);
    expectError(await post(reuse), 409, "BASE_GONE");
  });
});

test("each namespace has its own head, and a key is unique within one", async () => {
  const main = await owner.save({ session: "s", key: "k" });
  const sub = await owner.save({ session: "s", namespace: "sub", key: "k" });
  expect([sub.parent, await head("s"), await head("s", "?namespace=sub")]).toEqual([null, main.id, sub.id]);
  expect(expectError(await post({ session: "s", key: "k" }), 409, "CONFLICT").details).toEqual({ id: main.id });
  expect((await owner.save({ session: "s", namespace: "sub", parentKey: "k" })).parent).toBe(sub.id);
  expect(await owner.list("/v1/checkpoints?session=s&namespace=&key=k")).toEqual([main]);
  expectError(await post({ session: "s", parent: sub.id }), 400, "BAD_REQUEST", "namespace");
});

test("a checkpoint has the vars that its session had when it was saved, unless it gives its own", async () => {
  const saved = [await owner.save({ session: "s" })];
  for (const vars of [{ v: 1 }, { v: 2 }]) {
    await owner.ok("PUT", "/v1/sessions/s", { vars });
    saved.push(await owner.save({ session: "s" }));
  }
  await owner.save({ session: "s", vars: {} });
  expect((await owner.list("/v1/checkpoints?order=asc")).map(({ vars }) => vars)).toEqual([{}, { v: 1 }, { v: 2 }, {}]);
  await owner.ok("DELETE", `/v1/checkpoints/${saved[1].id}`);
  expect(await server.sql(`SELECT 1 FROM session_vars WHERE vars = '{"v":1}'`)).toEqual([]);
});

describe("multipart", () => {
  test("files are parts, text fields are simple fields, and checkpoint is the JSON form", async () => {
    const bytes = noise(1, 5000);
    await owner.save({ session: "s", parts: { history: { text: "start " } } });
    const saved = await owner.save(
      form([
        ["session", "s"],
        ["step", "7"],
        ["pinned", "true"],
        ["tags", "a"],
        ["tags", "b"],
        ["metadata", '{"k":1}'],
        ["checkpoint", JSON.stringify({ name: "n", parts: { state: { json: [1] }, history: { append: true } } })],
        ["history", new File(["end"], "h.jsonl")],
        ['a"b 新', new File([bytes], "x.bin", { type: "image/png" })],
      ]),
    );
    expect(saved).toMatchObject({ step: 7, pinned: true, tags: ["a", "b"], metadata: { k: 1 }, name: "n" });
    expect([await text(saved, "history"), await text(saved, "state")]).toEqual(["start end", "[1]"]);
    expect([await owner.part(saved.id, 'a"b 新'), saved.parts['a"b 新'].contentType]).toEqual([bytes, "image/png"]);
  });

  test("what would lose content is refused", async () => {
    const file = new File(["x"], "x");
    expectError(
      await post(
        form([
          ["session", "s"],
          ["history", "not a file"],
        ]),
      ),
      400,
      "BAD_REQUEST",
      "history",
    );
    expectError(
      await post(
        form([
          ["session", "s"],
          ["a", file],
          ["a", file],
        ]),
      ),
      400,
      "BAD_REQUEST",
      "twice",
    );
    const cut =
      '--b\r\nContent-Disposition: form-data; name="session"\r\n\r\ns\r\n--b\r\nContent-Disposition: form-data; name="h"; filename="h"\r\n\r\nhalf';
    expectError(
      await post(cut, { "content-type": "multipart/form-data; boundary=b" }),
      400,
      "BAD_REQUEST",
      "closing boundary",
    );
    expect(await owner.list("/v1/sessions")).toEqual([]);
  });
});

describe("Idempotency-Key", () => {
  const key = { "idempotency-key": "k" };

  test("the same content gives the same checkpoint, before expectedHead is looked at, for 24 hours", async () => {
    const first = await post({ ...append("s", "a"), expectedHead: null }, key);
    await server.advance(86_399);
    await server.sweep();
    const again = await post(
      ' { "expectedHead": null, "parts": {"history": {"append": true, "text": "\\u0061"}}, "session": "s" }',
      key,
    );
    expect([again.status, again.body, again.headers.get("idempotent-replayed")]).toEqual([201, first.body, "true"]);
    expect(first.headers.get("idempotent-replayed")).toBeNull();
    expectError(await post({ ...append("s", "b"), expectedHead: null }, key), 409, "IDEMPOTENCY_MISMATCH");
    expect((await post(append("another", "b"), key)).status).toBe(201);
    await owner.ok("DELETE", `/v1/checkpoints/${first.body.id}`);
    expectError(await post({ ...append("s", "a"), expectedHead: null }, key), 404, "NOT_FOUND");
  });

  test("concurrent copies make one checkpoint, whatever their multipart boundaries", async () => {
    const copies = Array.from({ length: 5 }, () =>
      owner.save(
        form([
          ["session", "s"],
          ["h", new File(["x"], "h")],
        ]),
        key,
      ),
    );
    expect(new Set((await Promise.all(copies)).map(({ id }) => id)).size).toBe(1);
    expect(await owner.list("/v1/checkpoints")).toHaveLength(1);
  });

  test("a retry is answered although its uploads have been used up", async () => {
    const body = { session: "s", parts: { big: { uploads: [await owner.upload("abc")] } } };
    expect(await owner.save(body, key)).toEqual(await owner.save(body, key));
    expectError(await post(body), 404, "NOT_FOUND", "upload");
  });

  test.for(["hashing", "comparing"])(
    "a save that its retry overtakes while it is %s its uploads gives the same checkpoint",
    async (step) => {
      if (step === "comparing") await owner.save({ session: "s", parts: { big: { text: "before" } } });
      const body = {
        session: "s",
        parts: { big: { uploads: [await owner.upload("abc"), await owner.upload("def")] } },
      };
      await server.inject({ mode: "pause", name: "load-recipes" });
      const slow = post(body, key);
      await server.paused();
      const saved = await owner.save(body, key);
      await server.sweep();
      await server.inject();
      expect((await slow).body).toEqual(saved);
    },
  );
});

test.for([
  ["a 503 from R2", { store: "r2", op: "put" }],
  ["R2's reply being lost", { store: "r2", op: "put", mode: "lose" }],
  ["D1's reply being lost after the commit", { name: "insert-checkpoint", mode: "lose" }],
])("a save rides out %s, and makes exactly one checkpoint", async ([, fault]) => {
  const bytes = noise(2, 100_000);
  await server.inject(fault);
  const saved = await owner.save({ session: "s", parts: { h: { base64: base64(bytes), append: true } } });
  await server.sweep();
  expect(await owner.list("/v1/checkpoints")).toEqual([saved]);
  expect((await owner.part(saved.id, "h")).equals(bytes)).toBe(true);
});

test("while R2 is down a large save is 503 with Retry-After, and a small one still works", async () => {
  await server.inject({ store: "r2", times: 100 });
  const response = await post({ session: "s", parts: { h: { base64: base64(noise(3, 100_000)) } } });
  expectError(response, 503, "UNAVAILABLE");
  expect(response.headers.get("retry-after")).toBe("1");
  expect((await owner.save(append("s", "small"))).sequence).toBe(1);
});
