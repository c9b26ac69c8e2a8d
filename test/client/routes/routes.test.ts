import { build } from "esbuild";
import { Miniflare } from "miniflare";
import { expect, onTestFinished, test, vi } from "vitest";
import { useServer } from "../../harness/server.js";
import { clientsOf, messages, noise } from "../support.js";

const server = useServer();
const text = (bytes) => Buffer.from(bytes).toString();
const ids = async (list) => (await list.toArray()).map(({ id }) => id);

test("a list fetches its pages as they are read, and its filters take any text", async () => {
  const cairn = (await clientsOf(server))();
  const odd = "a&b=c, +#%é";
  const saved = [];
  for (const n of [0, 1, 2, 3, 4]) {
    saved.push((await cairn.checkpoints.save({ session: odd, tags: [odd, `${n % 2}`], metadata: { [odd]: n } })).id);
  }
  cairn.traffic.length = 0;
  const list = cairn.checkpoints.list({ session: odd, limit: 2, order: "asc" });
  expect((await list.toArray(3)).map(({ id }) => id)).toEqual(saved.slice(0, 3));
  expect(cairn.traffic).toHaveLength(2);
  expect(await ids(list)).toEqual(saved);
  expect(await ids(cairn.checkpoints.list({ tag: [odd, "1"], since: new Date(0) }))).toEqual([saved[3], saved[1]]);
  expect(await ids(cairn.checkpoints.list({ metadata: { [odd]: 2 } }))).toEqual([saved[2]]);
  expect(await ids(cairn.checkpoints.ancestors(saved[2]))).toEqual([saved[1], saved[0]]);
  expect(await ids(cairn.checkpoints.children(saved[2]))).toEqual([saved[3]]);
  expect(await ids(cairn.sessions.list({ prefix: "a&b" }))).toEqual([odd]);
});

test("a page of deltas resolves item by item, without another request", async () => {
  const cairn = (await clientsOf(server))();
  const session = cairn.session("run");
  for (const count of [5, 6, 7]) await session.save({ history: messages(count) });
  cairn.traffic.length = 0;
  const histories = [];
  let held = new Map();
  for await (const checkpoint of cairn.checkpoints.list({ session: "run", include: ["deltas"] })) {
    held = await cairn.content.resolve(checkpoint, { held });
    histories.push(JSON.parse(text(held.get("history").bytes)));
  }
  expect(histories).toEqual([messages(7), messages(6), messages(5)]);
  expect(cairn.traffic).toHaveLength(1);
});

test("the raw forms work: append, uploads, versions, keys and attachments", async () => {
  const { checkpoints, sessions, uploads, content } = (await clientsOf(server))();
  const file = { uploads: (await uploads.send(noise(10))).uploads, version: "1" };
  await checkpoints.save({ session: "run", parts: { log: { text: "a", append: true, offset: 0 }, file } });
  const parts = { log: { text: "b", append: true, offset: 1 }, file: { version: "1" } };
  const { id } = await checkpoints.save({ session: "run", key: "k", parts }, { idempotencyKey: "once" });
  expect((await checkpoints.save({ session: "run", key: "k", parts }, { idempotencyKey: "once" })).id).toBe(id);
  await sessions.attach("run", { key: "k", attachments: { "a/b": { text: "note" } } });

  expect(text(await checkpoints.readPart(id, "log"))).toBe("ab");
  expect(await checkpoints.readPart(id, "file")).toEqual(noise(10));
  expect(text(await checkpoints.readAttachment(id, "a/b"))).toBe("note");
  expect((await sessions.attachments("run", { key: "k" })).attachments["a/b"].text).toBe("note");
  const head = await sessions.latest("run", { include: ["deltas", "attachments"] });
  expect(text((await content.attachments(head)).get("a/b"))).toBe("note");
});

test("checkpoints and sessions are changed, forked and deleted, and a dry run changes nothing", async () => {
  const cairn = (await clientsOf(server))();
  const { checkpoints, sessions } = cairn;
  const session = cairn.session("run");
  const [first, second] = [await session.save({ state: { n: 1 } }), await session.save({ state: { n: 2 } })];
  expect(await sessions.preview("run", { retention: { maxCount: 1 } })).toMatchObject({ dryRun: true, checkpoints: 1 });
  expect(await sessions.put("run", { agent: "me" })).toMatchObject({ agent: "me", retention: { maxCount: null } });
  expect((await checkpoints.update(first.id, { name: "first" })).name).toBe("first");
  await checkpoints.fork(first.id, { session: "fork", patch: { state: { m: 2 } } });
  expect((await cairn.session("fork").load()).parts).toEqual({ state: { n: 1, m: 2 } });

  await expect(checkpoints.delete(second.id, { expectedHead: null })).rejects.toMatchObject({ code: "HEAD_MOVED" });
  await checkpoints.delete(second.id, { dryRun: true });
  expect(await sessions.delete("run", { dryRun: true, forks: true })).toMatchObject({ sessions: 2, checkpoints: 3 });
  expect((await checkpoints.restore(first.id, { expectedHead: second.id })).restoreCount).toBe(1);
  await checkpoints.delete(second.id);
  expect(await sessions.get("run")).toMatchObject({ head: first.id, checkpointCount: 1 });
  expect(await cairn.usage()).toMatchObject({ sessions: 2, checkpoints: 2 });
});

test("the environment, or the token's limit, names the server, the token and the session", async () => {
  const connect = await clientsOf(server);
  const owner = connect();
  const { id, token } = await owner.tokens.create({ scopes: ["read", "write"], session: "limited" });
  await expect(owner.session().save()).rejects.toThrow("No session was named");

  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv("CAIRN_URL", `${server.url}/`);
  vi.stubEnv("CAIRN_TOKEN", `${token}\n`);
  const limited = connect({ url: undefined, token: undefined });
  expect((await limited.session().save()).session).toBe("limited");
  vi.stubEnv("CAIRN_SESSION", "named");
  expect((await owner.session().save()).session).toBe("named");

  expect(await ids(owner.tokens.list())).toContain(id);
  await owner.tokens.revoke(id);
  await expect(limited.me()).rejects.toMatchObject({ code: "UNAUTHORIZED", status: 401 });
});

test("the admin makes, changes and deletes owners, and sweeps", async () => {
  const connect = await clientsOf(server);
  const { admin } = connect({ token: server.adminToken });
  const { id } = (await admin.owners.create({ name: "team" })).owner;
  const { token } = await admin.owners.createToken(id);
  expect((await connect({ token }).me()).owner).toEqual({ id, name: "team" });
  expect((await admin.owners.preview(id, { retention: { maxAgeSeconds: 60 } })).dryRun).toBe(true);
  await admin.owners.update(id, { quota: { checkpoints: 5 } });
  expect(await admin.owners.get(id)).toMatchObject({ quota: { checkpoints: 5 }, retention: { maxAgeSeconds: null } });
  await admin.owners.delete(id);
  expect(await ids(admin.owners.list())).not.toContain(id);
  expect((await admin.sweep({ dryRun: true })).dryRun).toBe(true);
  await expect(connect({ token: "" }).health()).resolves.toBeTypeOf("object");
});

test("a save survives a fault of R2 and a lost reply of D1, as one checkpoint", async () => {
  const cairn = (await clientsOf(server))();
  const session = cairn.session("run");
  await session.save({ state: 1 });
  await server.inject(
    { store: "r2", writes: true, times: 3 },
    { store: "d1", mode: "lose", name: "insert-checkpoint" },
  );
  await session.save({ file: noise(100_000) });
  expect(cairn.traffic.map(({ status }) => status)).toContain(503);
  expect(await ids(cairn.checkpoints.list())).toHaveLength(2);
});

test("the SDK runs in a Worker that has no Node APIs", async () => {
  const { token } = await server.newOwner();
  const contents = `
    import { Cairn } from "./src/client/index.ts";
    export default {
      async fetch(request, options) {
        const session = new Cairn(options).session("run");
        await session.save({ text: "é".repeat(50), bytes: Uint8Array.of(255), blob: new Blob(["streamed"]) });
        await session.save({ text: "é".repeat(51) });
        const { text, bytes } = (await new Cairn(options).session("run").load()).parts;
        return Response.json([text.length, bytes[0], await new Response(await session.stream("blob")).text()]);
      },
    };`;
  const bundle = await build({
    stdin: { contents, resolveDir: "." },
    bundle: true,
    format: "esm",
    write: false,
    metafile: true,
  });
  const packages = Object.keys(bundle.metafile.inputs).flatMap(
    (input) => /node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(input)?.[1] ?? [],
  );
  expect([...new Set(packages)].sort()).toEqual(["@noble/hashes", "@scure/base", "lru-cache"]);
  const worker = new Miniflare({
    modules: true,
    script: bundle.outputFiles[0].text,
    compatibilityDate: "2026-01-01",
    bindings: { url: server.url, token },
    cf: false,
  });
  onTestFinished(() => worker.dispose());
  expect(await (await worker.dispatchFetch("http://localhost/")).text()).toBe('[51,255,"streamed"]');
});

test("diff names what changed between two checkpoints", async () => {
  const cairn = (await clientsOf(server))();
  const session = cairn.session("run");
  const [before, after] = [await session.save({ state: { n: 1 } }), await session.save({ state: { n: 2 } })];
  const { parts } = await cairn.checkpoints.diff(before.id, after.id, { part: ["state"] });
  expect(parts).toMatchObject([{ name: "state", changes: [{ path: ["n"], before: "1", after: "2" }] }]);
});

test("a share's secret reads its checkpoint until it is revoked", async () => {
  const connect = await clientsOf(server);
  const owner = connect();
  const checkpoint = (await owner.session("run").save({ note: "hello" })).id;
  const { id, secret } = await owner.shares.create({ checkpoint });
  const { shared } = connect({ token: secret });
  expect((await shared.get()).id).toBe(checkpoint);
  expect(Buffer.from(await shared.readPart("note", { offset: 1 })).toString()).toBe("ello");
  expect(await new Response(await shared.streamPart("note")).text()).toBe("hello");
  expect(await owner.shares.list({ checkpoint }).toArray()).toMatchObject([{ id }]);
  await owner.shares.revoke(id);
  await expect(shared.get()).rejects.toMatchObject({ code: "UNAUTHORIZED" });
});

test("verify reports on all of an owner's parts, and status on the deployment", async () => {
  const connect = await clientsOf(server);
  await connect().session("run").save({ a: 1, b: 2 });
  const reports = [];
  for await (const report of connect().verify({ deep: true })) reports.push(report);
  expect(reports.flatMap(({ problems }) => problems)).toEqual([]);
  expect(reports.reduce((parts, { checked }) => parts + checked.parts, 0)).toBe(2);
  expect((await connect({ token: server.adminToken }).admin.status()).databaseBytes).toBeGreaterThan(0);
});
