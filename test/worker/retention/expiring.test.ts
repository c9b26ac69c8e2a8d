import { expectError } from "../../harness/errors.js";
import { useServer } from "../../harness/server.js";

const server = useServer();
const DAY = 86_400;

async function allOf(owner, path) {
  const items = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await owner.ok("GET", `${path}${cursor && `&cursor=${cursor}`}`);
    items.push(...page.items);
    cursor = page.nextCursor;
  }
  return items;
}

test("exactly the checkpoints that the sweep then removes for maxCount say that they go within a minute", async () => {
  const owner = await server.newOwner();
  const saved = [];
  for (let n = 0; n < 8; n++)
    saved.push(await owner.save({ session: "s", pinned: n === 1, namespace: n === 2 ? "other" : "" }));
  await owner.ok("DELETE", `/v1/checkpoints/${saved[6].id}`);
  await owner.ok("PUT", "/v1/sessions/s", { retention: { maxCount: 3 } });
  const before = await allOf(owner, "/v1/checkpoints?session=s&order=asc");
  const soon = (await server.advance(0)) + 60_000;
  const staying = before.filter(({ expiresAt }) => expiresAt === null || Date.parse(expiresAt) > soon);
  expect(staying.map(({ sequence }) => sequence)).toEqual([2, 3, 5, 6, 8]);
  expect((await owner.ok("GET", "/v1/usage")).expiringSoon).toMatchObject([
    { checkpoint: saved[0].id, cause: "maxCount" },
  ]);
  await server.sweep();
  expect(await allOf(owner, "/v1/checkpoints?session=s&order=asc")).toEqual(staying);

  const unpin = await owner.send("PATCH", `/v1/checkpoints/${saved[1].id}`, { pinned: false });
  expectError(unpin, 409, "PINNED");
  expect((await owner.ok("GET", `/v1/checkpoints/${saved[1].id}`)).pinned).toBe(true);
  expect((await allOf(owner, "/v1/checkpoints?session=s&head=true")).map(({ sequence }) => sequence)).toEqual([8, 3]);
});

test("the list of what expires soon gives each session once, with its first live checkpoint and the cause", async () => {
  const owner = await server.newOwner();
  await owner.save({ session: "ttl", ttlSeconds: 1 });
  const ttl = await owner.save({ session: "ttl", ttlSeconds: DAY });
  await owner.save({ session: "gone", ttlSeconds: 1 });
  const pinned = await owner.save({ session: "pinned", pinned: true });
  const window = await owner.save({ session: "window" });
  await owner.save({ session: "window" });
  await server.advance(2);
  await server.admin.ok("PATCH", `/v1/admin/owners/${owner.id}`, {
    retention: { maxAgeSeconds: 2 * DAY, ceilingSeconds: 3 * DAY },
  });
  const listed = await allOf(owner, "/v1/usage/expiring?limit=1");
  expect(listed.map(({ checkpoint, cause }) => [checkpoint, cause])).toEqual([
    [ttl.id, "ttl"],
    [window.id, "window"],
    [pinned.id, "ceiling"],
  ]);
  expectError(await owner.send("GET", "/v1/usage/expiring?cursor=abc"), 400, "BAD_REQUEST");
});

test("a share ends with its checkpoint, and at its own time once that is pinned", async () => {
  const owner = await server.newOwner();
  const { id, expiresAt } = await owner.save({ session: "s", ttlSeconds: DAY });
  const share = await owner.ok("POST", "/v1/shares", { checkpoint: id });
  expect(share.expiresAt).toBe(expiresAt);
  expect((await server.client(share.secret).ok("GET", "/v1/shared")).sharedUntil).toBe(expiresAt);
  await owner.ok("PATCH", `/v1/checkpoints/${id}`, { pinned: true });
  const [listed] = (await owner.ok("GET", "/v1/shares")).items;
  expect(Date.parse(listed.expiresAt) - Date.parse(listed.createdAt)).toBe(7 * DAY * 1000);
});
