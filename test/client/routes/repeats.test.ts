import { Cairn } from "../../../src/client/index.js";
import { useServer } from "../../harness/server.js";
import { clientsOf, forNext, loseAnswer } from "../support.js";

const server = useServer();

async function cloudflareError(send) {
  await (await send()).arrayBuffer();
  return new Response("error code: 1102", { status: 503 });
}

test("a write whose answer is lost is done once, and its retry gets the first answer", async () => {
  const cairn = (await clientsOf(server))();
  const lost = (call, wrap = loseAnswer) => {
    forNext(1, cairn, wrap);
    return call();
  };
  const first = await cairn.checkpoints.save({ session: "s" });
  const second = await cairn.checkpoints.save({ session: "s" });
  const restored = await lost(() => cairn.checkpoints.restore(first.id, { expectedHead: second.id }), cloudflareError);
  expect(restored.restoreCount).toBe(1);

  const share = await lost(() => cairn.shares.create({ checkpoint: first.id }), cloudflareError);
  const token = await lost(() => cairn.tokens.create({ scopes: ["read"] }));
  expect((await cairn.shares.list().toArray()).map(({ id }) => id)).toEqual([share.id]);
  expect(await cairn.tokens.list().toArray()).toHaveLength(2);
  await server.client(share.secret).ok("GET", "/v1/shared");
  await server.client(token.token).ok("GET", "/v1/me");
  const stored = (await server.sql("SELECT sealed FROM receipts")).map(({ sealed }) => sealed + atob(sealed));
  expect(stored.join()).not.toContain("cairn_");

  await lost(() => cairn.uploads.create(Uint8Array.of(1)));
  expect(await server.sql("SELECT id FROM uploads")).toHaveLength(1);
  expect(await lost(() => cairn.shares.revoke(share.id))).toEqual({ id: share.id, dryRun: false });
  expect((await lost(() => cairn.tokens.revoke(token.id))).tokens).toBe(1);
  expect((await lost(() => cairn.checkpoints.delete(second.id))).head).toBe(first.id);
  expect((await lost(() => cairn.sessions.delete("s"))).checkpoints).toBe(1);
});

test("a late repeat undoes nothing that came after it, and a key serves one request", async () => {
  const cairn = (await clientsOf(server))();
  const { id } = await cairn.checkpoints.save({ session: "s", key: "k" });
  const writes = [
    (text, options) => cairn.checkpoints.update(id, { notes: text }, options).then(({ notes }) => notes),
    (text, options) => cairn.sessions.put("s", { agent: text }, options).then(({ agent }) => agent),
    (text, options) =>
      cairn.sessions
        .attach("s", { key: "k", attachments: { a: { text } } }, options)
        .then(({ attachments }) => "later".slice(0, attachments.a.size)),
  ];
  for (const [index, write] of writes.entries()) {
    const options = { idempotencyKey: `key ${index}` };
    await write("old", options);
    await write("later");
    expect(await write("old", options)).toBe("later");
    await expect(write("other", options)).rejects.toMatchObject({ code: "IDEMPOTENCY_MISMATCH" });
  }
  await cairn.sessions.delete("s", { idempotencyKey: "delete" });
  await cairn.checkpoints.save({ session: "s" });
  await cairn.sessions.delete("s", { idempotencyKey: "delete" });
  expect((await cairn.sessions.latest("s")).sequence).toBe(1);
});

test("requests with one key make one owner, at once or after D1 lost its reply, until the sweep forgets the key", async () => {
  const { owners } = new Cairn({ url: server.url, token: server.adminToken }).admin;
  const create = () => owners.create({ name: "once" }, { idempotencyKey: "owner", retries: 0 });
  await server.inject({ mode: "lose", name: "insert-owner" });
  const [first, ...others] = await Promise.all([create(), create(), create()]);
  expect(others).toEqual([first, first]);
  await server.advance(2 * 86_400);
  await server.sweep();
  expect(await server.sql("SELECT id FROM receipts")).toEqual([]);
});

test("a handle goes on saving after its restore was sent twice", async () => {
  const cairn = (await clientsOf(server))();
  const session = cairn.session("s");
  const { id } = await session.save({ n: 1 });
  await session.save({ n: 2 });
  let restores = 0;
  cairn.wrap = (send, { url }) => (url.endsWith("/restore") && restores++ === 0 ? cloudflareError(send) : send());
  expect((await session.restore(id)).checkpoint.restoreCount).toBe(1);
  expect([restores, (await session.save({ n: 3 })).parent]).toEqual([2, id]);
});
