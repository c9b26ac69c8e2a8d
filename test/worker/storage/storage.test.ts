import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import { base64, entry, noise, sha256 } from "../../harness/data.js";
import { expectError } from "../../harness/errors.js";
import { emptyStore, leftovers } from "../../harness/leftovers.js";
import { useServer } from "../../harness/server.js";

const MIB = 1 << 20;
const server = useServer();
let owner = server.client();
beforeEach(async () => {
  await emptyStore(server);
  owner = await server.newOwner();
});
const saveText = (text, options = {}) => owner.save({ session: "s", parts: { h: { text, ...options } } });
const storedBytes = async () => (await owner.ok("GET", "/v1/usage")).storedBytes;
const bytesInR2 = async () => (await server.objects()).reduce((sum, { size }) => sum + size, 0);
const lines = (from, to) => Array.from({ length: to - from }, (_, index) => entry(from + index)).join("");

test("a history that is sent whole each time is stored once, in R2, and outlives a restart and its ancestors", async () => {
  const versions = [300, 330, 400, 700, 1000, 1060, 1100, 1300, 1500].map((count) => lines(0, count));
  const saved = [];
  for (const text of versions) saved.push(await saveText(text));
  await server.restart();
  for (const [index, { id }] of saved.entries())
    expect(sha256(await owner.part(id, "h"))).toBe(sha256(versions[index]));
  for (const { id } of saved.slice(0, -1)) await owner.ok("DELETE", `/v1/checkpoints/${id}`);
  await server.sweep();

  expect(sha256(await owner.part(saved[8].id, "h"))).toBe(sha256(versions[8]));
  expect(await bytesInR2()).toBeLessThan(1.2 * gzipSync(versions[8]).length);
  expect(await storedBytes()).toBe(await bytesInR2());
  expect(await server.sql("SELECT base, recipe FROM revisions")).toEqual([
    { base: null, recipe: `[0,${versions[8].length}]` },
  ]);
});

test("exactly the revisions that died are collected, at either end of a row of marks", async () => {
  const parts = (from, to) =>
    Object.fromEntries(
      Array.from({ length: to - from }, (_, index) => [`p${from + index}`, { text: "x", pieces: [1] }]),
    );
  const saved = [];
  for (const [from, to] of [
    [1, 62],
    [62, 63],
    [63, 65],
    [65, 66],
  ])
    saved.push(await owner.save({ session: "s", replace: true, parts: parts(from, to) }));
  for (const index of [0, 2]) await owner.ok("DELETE", `/v1/checkpoints/${saved[index].id}`);
  expect(await server.sweep()).toMatchObject({ revisionsCollected: 63 });
  expect(await server.sql("SELECT number FROM revisions")).toEqual([{ number: 62 }, { number: 65 }]);
  expect(await server.sql("SELECT * FROM dead_revisions")).toEqual([]);
});

test("a changed header and a sliding window cost what is new, also through an upload", async () => {
  const version = (step) => `{"step":${step},"messages":[${lines(step, step + 100)}]}`;
  await saveText(version(0));
  const before = await storedBytes();
  for (const step of [1, 2]) await saveText(version(step));
  const { id } = await owner.save({ session: "s", parts: { h: { uploads: [await owner.upload(version(3))] } } });
  await server.sweep();
  expect((await storedBytes()) - before).toBeLessThan(3 * 800);
  expect((await owner.part(id, "h")).toString()).toBe(version(3));
});

test("small saves make one D1 call and no R2 call, and are packed and flattened behind the response", async () => {
  await saveText(entry(0));
  await server.calls();
  await saveText(entry(1), { append: true });
  expect((await server.calls()).map((call) => call.store)).toEqual(["d1"]);

  for (let index = 2; index < 70; index++) await saveText(entry(index), { append: true });
  await server.idle();
  const { tails, objects } = await leftovers(server);
  expect([tails <= 6, objects]).toEqual([true, 1]);
  expect(await server.sql("SELECT number FROM revisions WHERE base IS NULL")).toEqual([{ number: 1 }, { number: 65 }]);

  await server.cron();
  expect((await leftovers(server)).tails).toBe(tails);
  await server.advance(301);
  await server.cron();
  expect((await leftovers(server)).tails).toBeUndefined();
  expect((await owner.ok("GET", "/v1/sessions/s/latest?include=parts")).parts.h.text).toBe(lines(0, 70));
});

test("a sweep after each save leaves few packs, of well-joined blocks", async () => {
  for (let index = 0; index < 20; index++) {
    await saveText(entry(index), { append: true });
    await server.sweep();
  }
  expect((await server.objects()).length).toBeLessThanOrEqual(7);
  expect((await server.sql("SELECT 1 FROM blocks")).length).toBeLessThanOrEqual(10);
  expect((await owner.ok("GET", "/v1/sessions/s/latest?include=parts")).parts.h.text).toBe(lines(0, 20));
});

test("a large part goes through uploads, is read by range from one pack, and grows at the cost of its growth", async () => {
  const piece = (seed) => Buffer.concat([noise(seed, 5 * MIB), Buffer.alloc(5 * MIB, seed)]);
  const upload = (seeds) => Promise.all(seeds.map((seed) => owner.upload(piece(seed))));
  const hashOf = (seeds) => seeds.reduce((hash, seed) => hash.update(piece(seed)), createHash("sha256")).digest("hex");
  const [a, b] = await upload([1, 2]);
  const first = await owner.save({ session: "s", parts: { h: { uploads: [a, b, a] } } });
  expect(first.parts.h).toMatchObject({ size: 30 * MIB, sha256: hashOf([1, 2, 1]) });

  const second = await owner.save({ session: "s", parts: { h: { uploads: await upload([1, 2, 1, 3]) } } });
  await server.sweep();
  expect(await bytesInR2()).toBeLessThan(15.1 * MIB);
  expect(await storedBytes()).toBe(await bytesInR2());
  expect(sha256(await owner.part(second.id, "h"))).toBe(hashOf([1, 2, 1, 3]));

  await server.calls();
  const { bytes } = await owner.send("GET", `/v1/checkpoints/${second.id}/parts/h`, undefined, {
    range: `bytes=${31 * MIB}-${31 * MIB + 9}`,
  });
  expect(bytes).toEqual(piece(3).subarray(MIB, MIB + 10));
  expect((await server.calls()).filter((call) => call.store === "r2")).toHaveLength(1);
});

test("an unused upload expires after a day", async () => {
  const id = await owner.upload("abc");
  await server.advance(86_400);
  expectError(
    await owner.send("POST", "/v1/checkpoints", { session: "s", parts: { h: { uploads: [id] } } }),
    404,
    "NOT_FOUND",
    id,
  );
  await server.cron();
  expect(await leftovers(server)).toEqual({});
});

test("a read under way survives its pack being rewritten and deleted", async () => {
  const bytes = noise(1, 200_000);
  const first = await owner.save({ session: "s", parts: { h: { base64: base64(bytes) } } });
  const second = await owner.save({ session: "s", parts: { h: { base64: base64(bytes.subarray(50_000)) } } });
  const [old] = await server.objects();
  await server.inject({ mode: "pause", op: "get" });
  const reading = owner.part(second.id, "h");
  await server.paused();
  await owner.ok("DELETE", `/v1/checkpoints/${first.id}`);
  await server.sweep();
  expect(await server.objects()).not.toContainEqual(old);
  await server.inject();
  expect((await reading).equals(bytes.subarray(50_000))).toBe(true);
});

test("a read whose checkpoint is deleted and scrubbed under it fails, rather than give zeros", async () => {
  const bytes = noise(1, 200_000);
  const first = await owner.save({ session: "s", parts: { h: { base64: base64(bytes) } } });
  await owner.save({ session: "s", parts: { h: { base64: base64(bytes.subarray(50_000)) } } });
  await server.inject({ mode: "pause", name: "find-blocks" });
  const reading = owner.send("GET", `/v1/checkpoints/${first.id}/parts/h`);
  await server.paused();
  await owner.ok("DELETE", `/v1/checkpoints/${first.id}`);
  await server.sweep();
  await server.inject();
  expectError(await reading, 404, "NOT_FOUND");
});

describe("fragments", () => {
  /** Every other byte of the first `2 * count`, and then the rest. */
  const comb = (count, size, from = 0) => [
    ...(from ? [[0, from]] : []),
    ...Array.from({ length: count }, (_, index) => [from + 2 * index, 1]),
    [from + 2 * count, size - from - 2 * count],
  ];
  const saveDelta = (base, ops) =>
    owner.send("POST", "/v1/checkpoints", { session: "s", parts: { h: { text: "", delta: { base: base.id, ops } } } });

  test("a small delta that describes a huge or endlessly fragmented part is refused", async () => {
    const base = await saveText("x".repeat(MIB));
    expectError(await saveDelta(base, Array(2049).fill([0, MIB])), 413, "TOO_LARGE", "2 GiB");
    const combed = (await saveDelta(base, comb(8000, MIB))).body;
    expectError(await saveDelta(combed, Array(8000).fill([0, 8000])), 409, "BASE_GONE", "50000");
    expectError(await saveDelta(base, Array(8193).fill([0, 1])), 400, "BAD_REQUEST", "8192");
  });

  test("the sweep gathers a part that editing has scattered", async () => {
    const base = await owner.save({ session: "s", parts: { h: { base64: base64(noise(1, 100_000)) } } });
    const once = (await saveDelta(base, comb(5000, base.size))).body;
    const twice = (await saveDelta(once, comb(5000, once.size, 5000))).body;
    const { id } = await saveText("end", { append: true });
    const before = await Promise.all([base.id, twice.id, id].map((one) => owner.part(one, "h")));
    await server.sweep();
    expect(await server.sql("SELECT ranges FROM revisions ORDER BY number DESC LIMIT 1")).toEqual([{ ranges: 1 }]);
    expect((await Promise.all([base.id, twice.id, id].map((one) => owner.part(one, "h")))).map(sha256)).toEqual(
      before.map(sha256),
    );
    expect(await storedBytes()).toBe(await bytesInR2());
  });
});

describe("idle logs that are packed together", () => {
  const sessions = ["a", "b", "c"];
  const append = (session, text) => owner.save({ session, parts: { h: { text, append: true } } });
  const read = async (session) => (await owner.ok("GET", `/v1/sessions/${session}/latest?include=parts`)).parts.h.text;
  beforeEach(async () => {
    for (const step of [1, 2]) for (const session of sessions) await append(session, `${session}${step} `);
  });

  test("keep what a save adds meanwhile, and it is packed later", async () => {
    await server.inject({ mode: "pause", op: "put" });
    const sweeping = server.admin.ok("POST", "/v1/admin/sweep");
    await server.paused();
    await append("b", "b3");
    await server.inject();
    expect(await sweeping).toMatchObject({ logsPacked: 3, failures: 0 });
    expect(await server.sweep()).toMatchObject({ logsPacked: 1 });
    expect(await Promise.all(sessions.map(read))).toEqual(["a1 a2 ", "b1 b2 b3", "c1 c2 "]);
    expect(await storedBytes()).toBe(await bytesInR2());
  });

  test("are not held up by one that is damaged", async () => {
    await server.sql(`UPDATE tails SET data = 'AAAA' WHERE start = 0
      AND log = (SELECT log FROM parts WHERE session = (SELECT id FROM sessions WHERE name = 'b'))`);
    expect(await server.admin.ok("POST", "/v1/admin/sweep")).toMatchObject({ logsPacked: 2, failures: 1 });
    expect(await server.sql("SELECT damaged FROM logs ORDER BY 1")).toEqual([0, 0, 1].map((damaged) => ({ damaged })));
    expect([await read("a"), await read("c")]).toEqual(["a1 a2 ", "c1 c2 "]);
  });
});
