import { base64, entry, noise } from "../../harness/data.js";
import { expectError } from "../../harness/errors.js";
import { flipped, namedBy, newestPack, statusOf, verifyAll } from "../../harness/operations.js";
import { useServer } from "../../harness/server.js";

const server = useServer();
const MIB = 1024 * 1024;
const blob = (seed, length = 70_000) => ({ base64: base64(noise(seed, length)) });
const removePack = async (id, part) => server.setObject(await newestPack(server, id, part), null);
const ids = (checkpoints) => checkpoints.map(({ id }) => id).sort();

test("an owner without data is sound, and needs no body", async () => {
  const report = await (await server.newOwner()).ok("POST", "/v1/verify");
  expect(report).toEqual({ deep: false, checked: { parts: 0, bytes: 0 }, problems: [], nextCursor: null });
});

test("sound data has no problems, with holes where deleted bytes were, and a shared byte is read once", async () => {
  const owner = await server.newOwner();
  const saved = [];
  for (const seed of [1, 2, 3]) {
    const parts = { state: blob(seed), history: { text: entry(seed), append: true }, empty: { text: "" } };
    saved.push(await owner.save({ session: "s", parts }));
  }
  await owner.ok("DELETE", `/v1/checkpoints/${saved[1].id}`);
  await server.sweep();
  await server.calls();
  expect(await verifyAll(owner)).toEqual({ problems: [], parts: 6, bytes: 0, pages: 1 });
  expect((await server.calls()).filter(({ op }) => op === "get")).toEqual([]);
  const bytes = 2 * 70_000 + saved[2].parts.history.size;
  expect(await verifyAll(owner, { deep: true })).toEqual({ problems: [], parts: 6, bytes, pages: 1 });
});

test("a revision that has edited the damaged bytes away is not named", async () => {
  const owner = await server.newOwner();
  const [lost, kept] = [noise(1, 70_000), noise(2, 2000)];
  const save = (...pieces) => owner.save({ session: "s", parts: { p: { base64: base64(Buffer.concat(pieces)) } } });
  const holders = [await save(lost), await save(lost, kept)];
  const parts = { p: { delta: { base: holders[1].id, ops: [[70_000, 2000]] }, text: "" } };
  const trimmed = await owner.save({ session: "s", parts });
  await removePack(holders[0].id, "p");
  expect(await namedBy(owner)).toEqual(ids(holders));
  expect((await owner.part(trimmed.id, "p")).equals(kept)).toBe(true);
});

test("attachments are named, and expired or deleted checkpoints are not", async () => {
  const owner = await server.newOwner();
  const attach = (key) => owner.ok("POST", "/v1/sessions/s/attachments", { key, attachments: { a: { text: key } } });
  for (const key of ["saved", "waiting", "expired"]) await attach(key);
  const { id } = await owner.save({ session: "s", key: "saved" });
  await owner.save({ session: "s", key: "expired", ttlSeconds: 1, parts: { p: { text: "x" } } });
  await owner.save({ session: "deleted", parts: { p: { text: "x" } } });
  await owner.ok("DELETE", "/v1/sessions/deleted");
  await server.advance(2);
  await server.sql(
    "UPDATE tails SET data = '' WHERE log IN (SELECT id FROM logs WHERE owner = ?)",
    Number.parseInt(owner.id.slice(4), 36),
  );
  const problem = { kind: "damage", session: "s", attachment: "a", message: expect.stringContaining("tail is cut") };
  expect((await verifyAll(owner)).problems).toEqual([
    { ...problem, checkpoint: id },
    { ...problem, checkpoint: null },
  ]);
});

test.for([
  ["UPDATE revisions SET recipe = 'nonsense'", "recipe is broken"],
  ["UPDATE revisions SET recipe = '[0,1]'", "recipe is broken"],
  ["UPDATE revisions SET base = 77", "recipe is broken"],
  ["UPDATE revisions SET origin = 999999", "block is missing"],
])("a broken recipe is found, with those that build on it: %s", async ([change, message]) => {
  const owner = await server.newOwner();
  const saved = [];
  for (const step of [1, 2, 3])
    saved.push(await owner.save({ session: "s", parts: { p: { text: entry(step), append: true } } }));
  await server.sql(
    `${change} WHERE (log, number) = (SELECT log, revision FROM checkpoints JOIN parts USING (session, sequence) WHERE id = ?)`,
    saved[1].id,
  );
  const { problems } = await verifyAll(owner);
  expect(problems.map((problem) => problem.checkpoint)).toEqual([saved[1].id, saved[2].id]);
  expect(problems[0].message).toContain(message);
  expectError(await owner.send("GET", `/v1/checkpoints/${saved[2].id}/parts/p`), 500, "DATA_CORRUPT");
  await owner.ok("DELETE", "/v1/sessions/s");
});

test("a session can be checked alone, also by a token limited to it, and no owner sees another's", async () => {
  const [owner, stranger] = [await server.newOwner(), await server.newOwner()];
  const source = await owner.save({ session: "source", parts: { p: blob(1) } });
  const fork = await owner.ok("POST", `/v1/checkpoints/${source.id}/fork`, { session: "fork" });
  await removePack(source.id, "p");
  const limited = server.client((await owner.ok("POST", "/v1/tokens", { scopes: ["manage"], session: "fork" })).token);
  expect(await namedBy(limited, { session: "fork" })).toEqual([fork.id]);
  expectError(await limited.send("POST", "/v1/verify", { session: "source" }), 403, "FORBIDDEN");
  expectError(await stranger.send("POST", "/v1/verify", { session: "source" }), 404, "NOT_FOUND");
  expect(await verifyAll(stranger)).toMatchObject({ problems: [], parts: 0 });
});

test("many logs are checked in pages that fit the Free plan's 50 queries", async () => {
  const owner = await server.newOwner();
  const parts = Object.fromEntries(Array.from({ length: 105 }, (_, index) => [`p${index}`, { text: "x" }]));
  await owner.save({ session: "s", parts });
  await server.configure({ CAIRN_SWEEP_QUERIES: "50" });
  await server.logLines();
  const report = await verifyAll(owner, { deep: true }).finally(() => server.configure({ CAIRN_SWEEP_QUERIES: "" }));
  expect(report).toMatchObject({ problems: [], parts: 105, bytes: 105 });
  expect(Math.max(...(await server.logLines()).map((line) => line.queries))).toBeLessThanOrEqual(50);
  await owner.ok("DELETE", "/v1/sessions/s");
});

test("more problems than a page holds are each named once", async () => {
  const owner = await server.newOwner();
  const { id } = await owner.save({ session: "s", parts: { p: blob(1) } });
  const attachments = Object.fromEntries(Array.from({ length: 1020 }, (_, index) => [`a${index}`, blob(index, 100)]));
  await owner.ok("POST", "/v1/sessions/s/attachments", { key: "k", attachments });
  const copies =
    "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1100) INSERT INTO parts SELECT session, sequence, name || i, log, revision, content_type, NULL FROM n, (SELECT p.* FROM checkpoints c JOIN parts p USING (session, sequence) WHERE c.id = ?)";
  await server.sql(copies, id);
  const prefix = `/${owner.id.slice(4)}/`;
  for (const { key } of await server.objects()) if (key.includes(prefix)) await server.setObject(key, null);
  const { problems, pages, parts } = await verifyAll(owner);
  expect(new Set(problems.map((problem) => problem.part ?? problem.attachment)).size).toBe(2121);
  expect([problems.length, parts, pages > 1]).toEqual([2121, 2121, true]);
});

test("a large part is read over several requests, and only its end is damaged", async () => {
  const owner = await server.newOwner();
  const zeros = Buffer.alloc(35 * MIB);
  const append = (part) => owner.save({ session: "s", parts: { p: { ...part, append: true } } });
  for (const _ of [1, 2]) await append({ uploads: [await owner.upload(zeros)] });
  const last = await append(blob(1));
  const key = await newestPack(server, last.id, "p");
  await server.setObject(key, flipped(await server.getObject(key)));
  const { problems, ...counts } = await verifyAll(owner, { deep: true });
  expect(problems.map((problem) => problem.checkpoint)).toEqual([last.id]);
  expect(counts).toEqual({ parts: 3, bytes: 70 * MIB + 70_000, pages: 2 });
});

test("a pack that the sweep replaces during the check is no damage", async () => {
  const owner = await server.newOwner();
  const first = await owner.save({ session: "s", parts: { p: blob(1) } });
  await owner.save({ session: "s", parts: { p: { delta: { base: first.id, ops: [[0, 30_000]] }, text: "" } } });
  await owner.ok("DELETE", `/v1/checkpoints/${first.id}`);
  const key = await newestPack(server, (await owner.ok("GET", "/v1/sessions/s/latest")).id, "p");
  await server.inject({ mode: "pause", op: "head" });
  const checking = namedBy(owner);
  await server.paused();
  await server.sweep();
  expect((await server.objects()).map((object) => object.key)).not.toContain(key);
  await server.inject();
  expect(await checking).toEqual([]);
  expect((await statusOf(server)).damage.owners).not.toContain(owner.id);
});

test("an object store that does not answer is no damage", async () => {
  const owner = await server.newOwner();
  await owner.save({ session: "s", parts: { p: blob(1) } });
  await server.inject({ store: "r2", times: 9 });
  expectError(await owner.send("POST", "/v1/verify", { deep: true }), 503, "UNAVAILABLE");
  expect((await statusOf(server)).damage.owners).not.toContain(owner.id);
});

test.for([{ cursor: "nonsense" }, { cursor: base64("1:2:3") }, { deep: "yes" }, { full: true }])(
  "%o is refused by name",
  async (body) => {
    const owner = await server.newOwner();
    expectError(await owner.send("POST", "/v1/verify", body), 400, "BAD_REQUEST", Object.keys(body)[0]);
  },
);
