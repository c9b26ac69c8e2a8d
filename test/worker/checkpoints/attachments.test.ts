import { base64, noise } from "../../harness/data.js";
import { expectError } from "../../harness/errors.js";
import { emptyStore, leftovers, storedBlocks } from "../../harness/leftovers.js";
import { useServer } from "../../harness/server.js";

const server = useServer();
let owner = server.client();
beforeEach(async () => {
  await emptyStore(server);
  owner = await server.newOwner();
});
const attach = (attachments, address = {}) =>
  owner.ok("POST", "/v1/sessions/s/attachments", { key: "k", ...address, attachments });
const texts = async (query = "key=k") => {
  const { attachments } = await owner.ok("GET", `/v1/sessions/s/attachments?${query}`);
  return Object.fromEntries(Object.entries(attachments).map(([name, { text }]) => [name, text]));
};

test("attachments may come before or after their checkpoint, and are read with it", async () => {
  await attach({ early: { text: "1" } });
  expect(await owner.list("/v1/checkpoints")).toEqual([]);
  const { id } = await owner.save({ session: "s", key: "k" });
  await attach({ late: { json: { n: 2 } } });
  await attach({ elsewhere: { text: "3" } }, { namespace: "sub" });
  await server.advance(2 * 86_400);
  await server.sweep();

  const { attachments } = await owner.ok("GET", `/v1/checkpoints/${id}?include=attachments`);
  expect(attachments).toEqual({
    early: { size: 1, contentType: "text/plain; charset=utf-8", text: "1" },
    late: { size: 7, contentType: "application/json", json: { n: 2 } },
  });
  expect((await owner.send("GET", `/v1/checkpoints/${id}/attachments/late`)).text).toBe('{"n":2}');
  expect(await texts("key=k&namespace=sub")).toEqual({});
  expect((await owner.ok("GET", "/v1/usage")).logicalBytes).toBe(8);
});

test("each write decides whether the first or the last value stays, also among rivals", async () => {
  await attach({ a: { text: "first" }, b: { text: "first" } });
  await attach({ a: { text: "second", keep: "first" }, b: { text: "second", keep: "last" } });
  expect(await texts()).toEqual({ a: "first", b: "second" });

  const sizes = await Promise.all(
    [1, 2, 3, 4, 5].map(
      async (size) => (await attach({ c: { text: "x".repeat(size), keep: "first" } })).attachments.c.size,
    ),
  );
  expect(new Set(sizes)).toEqual(new Set([(await texts()).c.length]));
});

test("a replaced value leaves both stores, and the rest go with their checkpoint", async () => {
  const secret = noise(1, 500);
  await attach({ a: { base64: base64(secret) }, b: { text: "stays" } });
  const { id } = await owner.save({ session: "s", key: "k" });
  await attach({ a: { text: "new" } });
  expect((await storedBlocks(server)).includes(secret.subarray(100, 132))).toBe(true);
  await server.sweep();
  expect((await storedBlocks(server)).includes(secret.subarray(100, 132))).toBe(false);
  expect(await texts()).toEqual({ a: "new", b: "stays" });

  await owner.ok("DELETE", `/v1/checkpoints/${id}`);
  expect(await texts()).toEqual({});
  await server.sweep();
  expect(await leftovers(server)).toEqual({ sessions: 1, ownersWithUsage: 1 });
  expect(await owner.ok("GET", "/v1/usage")).toMatchObject({ logicalBytes: 0, storedBytes: 0 });
});

test("an expired checkpoint takes its attachments with it at once, and frees its key", async () => {
  await owner.save({ session: "s", key: "k", ttlSeconds: 5 });
  await attach({ old: { text: "old" } });
  await server.advance(6);
  expect(await texts()).toEqual({});
  await attach({ fresh: { text: "fresh" } });
  await owner.save({ session: "s", key: "k" });
  await server.sweep();
  expect(await texts()).toEqual({ fresh: "fresh" });
});

test("a request has at most 1,024 attachments", async () => {
  const many = (count) =>
    Object.fromEntries(Array.from({ length: count }, (_, index) => [`w${index}`, { text: String(index) }]));
  expectError(
    await owner.send("POST", "/v1/sessions/s/attachments", { key: "k", attachments: many(1025) }),
    400,
    "BAD_REQUEST",
    "1024",
  );
  const long = Object.fromEntries(Object.keys(many(1000)).map((name) => [name + "😀".repeat(500), { text: "" }]));
  expectError(
    await owner.send("POST", "/v1/sessions/s/attachments", { key: "k", attachments: long }),
    400,
    "BAD_REQUEST",
    "1 MiB",
  );
  await attach(many(1024));
  expect(await texts()).toEqual(Object.fromEntries(Object.entries(many(1024)).map(([name, { text }]) => [name, text])));
});
