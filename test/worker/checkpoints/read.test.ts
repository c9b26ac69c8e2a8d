import { applyDelta } from "../../../src/protocol/delta.js";
import { base64, entry, noise, sha256 } from "../../harness/data.js";
import { expectError } from "../../harness/errors.js";
import { useServer } from "../../harness/server.js";

const server = useServer();
let owner = server.client();
beforeEach(async () => {
  owner = await server.newOwner();
});
const names = async (query) => (await owner.list(`/v1/checkpoints?${query}`)).map(({ name }) => name).join("");

describe("a part", () => {
  test("is served by range, across packs and tails", async () => {
    const bytes = noise(1, 600_000);
    await owner.save({ session: "s", parts: { p: { base64: base64(bytes.subarray(0, 590_000)) } } });
    const { id } = await owner.save({ session: "s", parts: { p: { base64: base64(bytes) } } });
    const get = (headers) => owner.send("GET", `/v1/checkpoints/${id}/parts/p`, undefined, headers);
    for (const [range, start, end] of [
      ["0-0", 0, 1],
      ["262000-263000", 262_000, 263_001],
      ["589990-", 589_990, 600_000],
      ["-5", 599_995, 600_000],
      ["599999-999999", 599_999, 600_000],
    ]) {
      const response = await get({ range: `bytes=${range}` });
      expect([response.status, response.headers.get("content-range")]).toEqual([
        206,
        `bytes ${start}-${end - 1}/600000`,
      ]);
      expect(sha256(response.bytes)).toBe(sha256(bytes.subarray(start, end)));
    }
    expectError(await get({ range: "bytes=600000-" }), 416, "BAD_REQUEST", "600000");
    expectError(await get({ range: "bytes=5-1" }), 400, "BAD_REQUEST", "Range");

    const etag = `"${sha256(bytes)}"`;
    expect((await get({})).headers.get("etag")).toBe(etag);
    expect((await get({ "if-none-match": `W/${etag}` })).status).toBe(304);
    expect((await get({ range: "bytes=0-0", "if-range": '"other"' })).status).toBe(200);
    expect((await owner.send("HEAD", `/v1/checkpoints/${id}/parts/p`)).headers.get("content-length")).toBe("600000");
    expectError(await owner.send("GET", `/v1/checkpoints/${id}/parts/q`), 404, "NOT_FOUND", '"q"');
  });

  test.for(["text/html", "image/svg+xml"])("of type %s is never rendered as a page", async (contentType) => {
    const { id } = await owner.save({
      session: "s",
      parts: { "a/b.html": { text: "<script>1</script>", contentType } },
    });
    const { headers } = await owner.send("GET", `/v1/checkpoints/${id}/parts/a/b.html`);
    expect(Object.fromEntries(headers)).toMatchObject({
      "content-type": "application/octet-stream",
      "content-disposition": "attachment",
      "x-content-type-options": "nosniff",
      "content-security-policy": expect.stringContaining("sandbox"),
    });
  });
});

test("latest's guards name the head, and delete nothing", async () => {
  const latest = (query) => owner.send("GET", `/v1/sessions/s/latest?${query}`);
  expect(expectError(await latest(""), 404, "NOT_FOUND").details.reason).toBe("no_session");
  await owner.ok("PUT", "/v1/sessions/s");
  expect(expectError(await latest(""), 404, "NOT_FOUND").details.reason).toBe("empty");
  const { id } = await owner.save({ session: "s", traceId: "t", stateVersion: 2 });
  await server.advance(100);
  for (const [query, code] of [
    ["traceId=u", "TRACE_MISMATCH"],
    ["stateVersion=3", "VERSION_MISMATCH"],
    ["maxAgeSeconds=99", "STALE"],
  ]) {
    expect(expectError(await latest(query), 409, code, id).details.head).toBe(id);
  }
  expect((await latest("traceId=t&stateVersion=2&maxAgeSeconds=200")).body.id).toBe(id);
});

describe("the list of checkpoints", () => {
  test("is filtered", async () => {
    await owner.ok("PUT", "/v1/sessions/one", { agent: "coder" });
    const a = await owner.save({
      session: "one",
      name: "a",
      tags: ["x", "y"],
      metadata: { model: { id: "m", n: 1 }, tools: ["ls", "cat"] },
    });
    await owner.save({ session: "two", name: "b", tags: ["x"], messageId: "msg", metadata: { name: "a", n: "1" } });
    await owner.save({ session: "one", name: "c", notes: "x", pinned: true });
    for (const [query, expected] of Object.entries({
      "": "cba",
      "order=asc": "abc",
      "limit=1": "cba",
      "limit=2&order=asc": "abc",
      "session=one&limit=1": "ca",
      "session=none": "",
      "agent=coder": "ca",
      "name=a": "a",
      "messageId=msg": "b",
      "tag=x": "ba",
      "tag=x&tag=y": "a",
      "pinned=true": "c",
      "session=one&sequence=2": "c",
      [`idPrefix=${a.id.slice(0, 8)}`]: "a",
      "metadata={}": "cba",
      'metadata={"model":{"n":1}}': "a",
      'metadata={"tools":["cat"]}': "a",
      'metadata={"n":1}': "",
      'metadata={"id":"m"}': "",
    })) {
      expect(await names(query), query).toBe(expected);
    }
  });

  test("pages stay right while checkpoints come and go", async () => {
    const saved = [];
    for (const name of "abcd") saved.push(await owner.save({ session: "s", name }));
    const { nextCursor } = await owner.ok("GET", "/v1/checkpoints?limit=2");
    await owner.ok("DELETE", `/v1/checkpoints/${saved[2].id}`);
    await owner.save({ session: "s", name: "e" });
    const rest = await owner.ok("GET", `/v1/checkpoints?limit=2&cursor=${nextCursor}`);
    expect([rest.items.map(({ name }) => name), rest.nextCursor]).toEqual([["b", "a"], null]);
    expectError(
      await owner.send("GET", `/v1/checkpoints?order=asc&cursor=${nextCursor}`),
      400,
      "BAD_REQUEST",
      "cursor",
    );
  });

  test("follows commit order, even when the clock goes back", async () => {
    await owner.save({ session: "s", name: "a" });
    await server.advance(-5);
    await owner.save({ session: "s", name: "b" });
    expect([await names(""), (await owner.ok("GET", "/v1/sessions/s/latest")).name]).toEqual(["ba", "b"]);
  });
});

test("a page looks at 1,000 rows and no more, and its cursor goes on from the last of them", async () => {
  await owner.ok("PUT", "/v1/sessions/scanned", {});
  await server.sql(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2499)
    INSERT INTO sessions (id, owner, position, name, status, created_at, active_at)
    SELECT i, owner, position + i, 'n' || i, iif(i IN (999, 1000, 1001), 'completed', 'running'), created_at, active_at
    FROM n, sessions WHERE name = 'scanned'`);
  const pages = async (query) => {
    const found = [];
    for (let cursor = ""; cursor !== null; ) {
      const page = await owner.ok("GET", `/v1/sessions?status=completed&${query}${cursor && `&cursor=${cursor}`}`);
      found.push(page.items.map(({ id }) => id).join());
      cursor = page.nextCursor;
    }
    return found;
  };
  expect(await pages("order=asc")).toEqual(["n999", "n1000,n1001", ""]);
  expect(await pages("order=desc")).toEqual(["", "n1001,n1000,n999", ""]);
  expect(await pages("limit=2")).toEqual(["", "n1001,n1000", "n999", ""]);
  expect(await pages("limit=3")).toEqual(["", "n1001,n1000,n999", ""]);
});

describe("include", () => {
  test("stops at its budget: a list ends its page early, and a part that is too large has no content", async () => {
    for (const seed of [1, 2, 3])
      await owner.save({ session: "s", parts: { p: { base64: base64(noise(seed, 1_500_000)) } } });
    const page = await owner.ok("GET", "/v1/checkpoints?include=parts");
    expect(page.items.map(({ parts }) => sha256(Buffer.from(parts.p.base64, "base64")))).toEqual(
      [3, 2].map((seed) => sha256(noise(seed, 1_500_000))),
    );
    expect((await owner.ok("GET", `/v1/checkpoints?include=parts&cursor=${page.nextCursor}`)).items).toMatchObject([
      { sequence: 1 },
    ]);

    await owner.save({
      session: "s",
      replace: true,
      parts: { big: { text: "x".repeat(5 << 20) }, small: { text: "s" } },
    });
    const { parts } = await owner.ok("GET", "/v1/sessions/s/latest?include=parts");
    expect([parts.big.text, parts.small.text]).toEqual([undefined, "s"]);
  });

  test("deltas gives only what the caller lacks, without reading the rest", async () => {
    const start = Array.from({ length: 200 }, (_, index) => entry(index)).join("");
    const versions = [start, start + entry(500), entry(501) + start.slice(5000) + entry(500)];
    const saved = [];
    for (const text of versions) saved.push(await owner.save({ session: "s", parts: { h: { text } } }));
    const resolve = (base, { delta, base64: bytes }) =>
      Buffer.from(applyDelta(Buffer.from(base), { ops: delta.ops, bytes: Buffer.from(bytes, "base64") })).toString();

    await server.calls();
    const { h } = (await owner.ok("GET", `/v1/sessions/s/latest?include=deltas&have=${saved[0].id}`)).parts;
    expect((await server.calls()).filter((call) => call.store === "r2")).toEqual([]);
    expect([resolve(start, h) === versions[2], h.base64.length < 3000]).toEqual([true, true]);

    const [newest, middle, oldest] = await owner.list("/v1/checkpoints?include=deltas");
    expect([newest.parts.h.delta, middle.parts.h.delta.base]).toEqual([undefined, newest.id]);
    expect([
      resolve(versions[2], middle.parts.h) === versions[1],
      resolve(versions[1], oldest.parts.h) === start,
    ]).toEqual([true, true]);
  });
});

test("a metadata filter that would compare without end is refused by its limit", async () => {
  const metadata = { a: [...Array(30_000).fill(0), 1] };
  await owner.save({ session: "s", metadata });
  await owner.ok("PUT", "/v1/sessions/s", { metadata });
  for (const list of ["checkpoints", "sessions"]) {
    const path = (items) => `/v1/${list}?metadata=${JSON.stringify({ a: Array(items).fill(1) })}`;
    expect(await owner.list(path(10))).toHaveLength(1);
    expectError(await owner.send("GET", path(500)), 400, "BAD_REQUEST", /"metadata".*limit of 5000000 comparisons/);
  }
});

test("downloads that fill the memory budget do not stop a large save", async () => {
  const { id } = await owner.save({
    session: "s",
    parts: { big: { uploads: [await owner.upload(Buffer.alloc(7_000_000))] } },
  });
  await server.inject({ mode: "pause", store: "r2", op: "get", times: 6 });
  const downloads = Array.from({ length: 6 }, () => owner.send("GET", `/v1/checkpoints/${id}/parts/big`));
  expectError(await Promise.race(downloads), 503, "UNAVAILABLE", "memory");
  const other = await server.newOwner();
  expect((await other.save({ session: "s", parts: { h: { text: "x".repeat(3_000_000) } } })).size).toBe(3_000_000);
  await server.inject();
  expect((await Promise.all(downloads)).map(({ status }) => status).sort()).toEqual([200, 200, 200, 200, 200, 503]);
});
