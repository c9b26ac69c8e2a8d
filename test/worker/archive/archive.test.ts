import { Cairn } from "../../../src/client/index.js";
import { checkpointRecord, contentOf, readArchive, smallFrames, writeArchive } from "../../harness/archive.js";
import { base64, entry, noise, prose, seeded, sha256 } from "../../harness/data.js";
import { expectError } from "../../harness/errors.js";
import { emptyStore, leftovers, storedBlocks } from "../../harness/leftovers.js";
import { useServer } from "../../harness/server.js";
import { expectNothingVisible, exported, importing, seed, snapshot } from "./helpers.js";

const server = useServer();
const second = useServer({ CAIRN_ENCRYPTION_KEYS: `k1:${base64(noise("key", 32))}` });
const DAY = 86_400;

test("500 checkpoints move to a second server, and each is identical there, id included", async () => {
  const [from, to] = [await server.newOwner(), await second.newOwner()];
  const random = seeded(1);
  const ids = [];
  const window = [];
  for (let step = 0; step < 500; step++) {
    window.push(prose(step, 200));
    const parent = step % 50 === 49 ? ids[Math.floor(random() * step)] : undefined;
    const parts = {
      history: { text: entry(step, 40), append: true },
      state: { json: { step, window: window.slice(-8) } },
    };
    ids.push((await from.save({ session: "run", step, parent, parts })).id);
  }
  await server.idle();
  await server.logLines();
  const archive = await exported(from, "run");
  expect((await server.logLines()).at(-1).queries).toBeLessThan(20);

  const { status, body } = await importing(to, archive);
  expect(status).toBe(201);
  const size = archive.length;
  expect(body).toEqual({
    status: "imported",
    session: "run",
    head: ids[499],
    sessions: 1,
    checkpoints: 500,
    bytesRead: size,
    bytesTotal: size,
  });
  const read = async (client) =>
    (await client.list("/v1/checkpoints?session=run&include=parts&limit=100")).map(({ expiresAt, ...rest }) => rest);
  const [original, copy] = [await read(from), await read(to)];
  expect(copy.filter(({ parts }) => parts.history.text && parts.state.json)).toHaveLength(500);
  expect(copy).toEqual(original);
  const { logicalBytes } = await from.ok("GET", "/v1/usage");
  expect(await to.ok("GET", "/v1/usage")).toMatchObject({ sessions: 1, checkpoints: 500, logicalBytes });
  expect(size).toBeLessThan(logicalBytes / 20);

  // Under another name the ids are taken, so it gets new ones.
  expect((await importing(to, archive, "?session=again")).body.head).not.toBe(ids[499]);
  await emptyStore(second);
  expect(await leftovers(second)).toEqual({});
}, 300_000);

test("every field, namespace, head, attachment and sub-session arrives, and the copy goes on as the original would", async () => {
  const [from, to] = [await server.newOwner(), await server.newOwner()];
  const session = "rün/1 %";
  const path = `/v1/sessions/${encodeURIComponent(session)}`;
  const odd = "nul \0, half \ud83d, 'quotes' \"\\";
  await from.ok("PUT", path, {
    agent: odd,
    vars: { a: 1 },
    metadata: { odd },
    retention: { maxAgeSeconds: 9000, maxCount: 50 },
  });
  const first = await from.save({
    ...{
      session,
      name: odd,
      notes: odd,
      tags: ["a", odd],
      step: -3,
      traceId: "t",
      stateVersion: 1.5,
      messageId: "m",
      key: "k1",
    },
    ...{ pinned: true, volumes: [{ name: "v", driver: "git", mountPath: "/w", snapshot: { commitId: "c" } }] },
    parts: JSON.parse('{"__proto__": {"text": "a", "version": "v1"}, "empty": {"text": "", "contentType": "a/b"}}'),
  });
  const deep = `${"[".repeat(126)}${"]".repeat(126)}`;
  const digits = `{"n":12345678901234567890123,"f":1.0,"deep":${deep}}`;
  const gone = await from.save({ session, vars: {}, parts: { history: { text: "one\n" } } });
  await from.save(`{"session":${JSON.stringify(session)},"ttlSeconds":500,"metadata":${digits},"vars":${digits}}`);
  await from.ok("PUT", path, { vars: { b: 2 }, status: "failed" });
  await from.save({ session, namespace: "sub:1", key: "k1", parts: { history: { text: "inner" } } });
  await from.ok("POST", "/api/webhooks/agent/checkpoints", {
    ...{ runId: session, sessionId: "s", sessionHistory: "h" },
    volumeSnapshots: [{ name: "", driver: "", mountPath: "" }],
  });
  await from.ok("DELETE", `/v1/checkpoints/${gone.id}`);
  await from.ok("POST", `/v1/checkpoints/${first.id}/restore`);
  for (const address of [{ key: "k1" }, { key: "k1", namespace: "sub:1" }, { key: "early" }])
    await from.ok("POST", `${path}/attachments`, {
      ...address,
      attachments: { a: { json: address }, b: { text: "" } },
    });
  await from.ok("PUT", "/v1/sessions/leaf");
  await from.ok("POST", `/v1/checkpoints/${first.id}/fork`, { session: "helper", parentSession: session });
  await from.ok("PUT", "/v1/sessions/leaf", { parentSession: "helper" });
  await from.save({ session: "outsider" });

  expect((await importing(to, await exported(from, session))).body).toMatchObject({ sessions: 3, checkpoints: 5 });
  for (const name of [session, "helper", "leaf"]) expect(await snapshot(to, name)).toEqual(await snapshot(from, name));
  expect((await to.list("/v1/sessions")).map((s) => [s.id, s.parentSession])).toEqual([
    ["leaf", "helper"],
    ["helper", session],
    [session, null],
  ]);
  expect((await to.send("GET", "/v1/checkpoints")).text).toContain(`"metadata":${digits},"vars":${digits}`);
  expect((await to.ok("GET", `${path}/latest?namespace=sub:1`)).sequence).toBe(4);
  expect(await to.ok("GET", `${path}/attachments?key=early`)).toEqual(
    await from.ok("GET", `${path}/attachments?key=early`),
  );
  // Another owner exists, so whether an id is free must not show.
  expect((await to.list("/v1/checkpoints")).map(({ id }) => id)).not.toContain(first.id);

  const parts = JSON.parse('{"__proto__": {"version": "v1"}, "empty": {"text": "more", "append": true}}');
  const next = await to.save({ session, parts });
  expect(next).toMatchObject({ sequence: 6, vars: { b: 2 }, size: 5 });
  expect((await to.ok("GET", `/v1/checkpoints/${next.parent}`)).sequence).toBe(1);
});

test("an archive holds each live byte once, and none that is dead or only a fork's source holds", async () => {
  const owner = await server.newOwner();
  const [shared, secret, later] = [noise(1, 100_000), noise(2, 5000), noise(3, 5000)];
  const save = (session, bytes, fields = {}) =>
    owner.save({ session, ...fields, parts: { blob: { base64: base64(bytes), ...fields.part } }, part: undefined });
  const first = await save("source", Buffer.concat([shared, secret]));
  const cut = (bytes) =>
    save("source", bytes, { parent: first.id, part: { delta: { base: first.id, ops: [[0, 100_000], bytes.length] } } });
  const left = await cut(Buffer.from("left"));
  await cut(Buffer.from("right"));
  await owner.ok("POST", `/v1/checkpoints/${left.id}/fork`, { session: "fork" });
  await save("source", later, { part: { append: true } });

  const content = async (session) => sha256(contentOf(await exported(owner, session)));
  const joined = (...pieces) => sha256(Buffer.concat(pieces.map((piece) => Buffer.from(piece))));
  expect(await content("source")).toBe(joined(shared, secret, "left", "right", later));
  expect(await content("fork")).toBe(joined(shared, "left"));
  await owner.ok("DELETE", `/v1/checkpoints/${first.id}`);
  expect(await content("source")).toBe(joined(shared, "left", "right", later));

  const to = await second.newOwner();
  await importing(to, await exported(owner, "fork"));
  expect(await snapshot(to, "fork")).toEqual(await snapshot(owner, "fork"));
  expect((await storedBlocks(second)).includes(shared.subarray(500, 532))).toBe(false);
  expect(sha256(contentOf(await exported(to, "fork")))).toBe(joined(shared, "left"));
});

test("scattered edits survive the move, and the deletion of their bases afterwards", async () => {
  const [from, to] = [await server.newOwner(), await server.newOwner()];
  const random = seeded(2);
  const below = (limit) => Math.floor(random() * limit);
  const saved = [await from.save({ session: "edits", parts: { blob: { base64: base64(noise(0, 3000)) } } })];
  for (let step = 1; step < 40; step++) {
    const base = saved[Math.max(0, step - 1 - below(3))];
    const ops = Array.from({ length: 15 }, () => [[below(base.size - 200), 200], 4]).flat();
    saved.push(
      await from.save({
        session: "edits",
        parts: { blob: { base64: base64(noise(step, 60)), delta: { base: base.id, ops } } },
      }),
    );
  }
  const thin = async (client, every) => {
    for (const { id, sequence } of await client.list("/v1/checkpoints"))
      if (sequence % every === 1) await client.ok("DELETE", `/v1/checkpoints/${id}`);
  };
  await thin(from, 5);
  await importing(to, await exported(from, "edits"));
  for (const client of [from, to]) await thin(client, 3);
  await server.sweep();
  const parts = async (client) => (await snapshot(client, "edits")).checkpoints.map((checkpoint) => checkpoint.parts);
  expect(await parts(to)).toEqual(await parts(from));
});

test("a part that the archive's order would cut into too many pieces is copied whole, and later parts still read", async () => {
  const [from, to] = [await server.newOwner(), await server.newOwner()];
  const bytes = noise(4, 60_000);
  const evens = Array.from({ length: 30_000 }, (_, index) => [2 * index, 1]).flat();
  const revision = (base, recipe) => ({ records: [{ log: 0, base, recipe, sha256: null }] });
  const records = [2, 1, 3].map((revision, index) =>
    checkpointRecord({
      id: `c${index}`,
      sequence: index + 1,
      parts: { state: { log: 0, revision, contentType: "a/b" } },
    }),
  );
  const frames = smallFrames("run", {
    manifest: [{ records: [{ session: "run", sessions: 1, checkpoints: 3 }] }],
    bytes: [{ log: 0, bytes }],
    revisions: [revision(null, [0, 60_000]), revision(null, evens), revision(2, [-1, 100, 1, 1])],
    checkpoints: [{ records }],
  });
  await importing(from, writeArchive(frames));
  await server.calls();
  const archive = await exported(from, "run");
  // The 30,000 slices name three revisions, and each is loaded once.
  const loads = (await server.calls()).filter(({ names }) => names?.includes("load-recipes"));
  expect(loads).not.toEqual([]);
  expect(loads.filter(({ rowsRead }) => rowsRead > 100)).toEqual([]);
  await importing(to, archive);
  const even = bytes.filter((_, index) => index % 2 === 0);
  const expected = [even, bytes, Buffer.concat([even.subarray(0, 100), bytes.subarray(1, 2)])];
  expect((await snapshot(to, "run")).checkpoints.map(({ parts }) => parts.state.base64)).toEqual(expected.map(base64));
});

test("a checkpoint's archive has that checkpoint alone, with its attachments", async () => {
  const [from, to] = [await server.newOwner(), await server.newOwner()];
  await seed(from);
  const middle = await from.save({ session: "run", key: "m", parts: { blob: null } });
  await from.ok("POST", "/v1/sessions/run/attachments", { key: "m", attachments: { mine: { text: "mine" } } });
  await from.save({ session: "run", parts: { history: { text: "later", append: true } } });
  const { bytes, headers } = await from.send("GET", `/v1/checkpoints/${middle.id}/export`);
  expect(headers.get("content-disposition")).toBe(`attachment; filename="${middle.id}.cairn"`);
  expect(contentOf(bytes).toString()).toBe(`mine${entry(0)}${entry(1)}`);

  expect((await importing(to, bytes)).body).toMatchObject({ sessions: 1, checkpoints: 1 });
  const copy = await snapshot(to, "run");
  expect(copy.checkpoints).toEqual([{ ...(await snapshot(from, "run")).checkpoints[2], parent: null }]);
  expect(copy.head).toBe(3);
});

test("importing twice makes no duplicates, and never adds to a session or replaces it", async () => {
  const [from, to, other] = [await server.newOwner(), await server.newOwner(), await server.newOwner()];
  await seed(from);
  const archive = await exported(from, "run");
  const answers = await Promise.all([1, 2, 3].map(() => importing(to, archive)));
  expect(answers.map(({ status }) => status).sort()).toEqual([200, 200, 201]);
  await to.save({ session: "run" });
  expect((await importing(to, archive)).body.status).toBe("duplicate");
  expect((await importing(from, archive)).body.status).toBe("duplicate");
  expect(await to.ok("GET", "/v1/usage")).toMatchObject({ sessions: 2, checkpoints: 4 });

  await from.save({ session: "run" });
  expectError(await importing(to, await exported(from, "run")), 409, "CONFLICT", "lacks the archive's checkpoint");
  await other.save({ session: "run/sub" });
  expectError(await importing(other, archive), 409, "CONFLICT", '"run/sub"');
  await other.save({ session: "run" });
  expectError(await importing(other, archive), 409, "CONFLICT", "unrelated");

  await to.ok("DELETE", "/v1/sessions/run");
  expect((await importing(to, archive)).status).toBe(201);
});

test("a new name is passed on to sub-sessions", async () => {
  const owner = await server.newOwner();
  await seed(owner);
  await owner.save({ session: "runner", parentSession: "run" });
  const archive = await exported(owner, "run");
  expect((await importing(owner, archive, "?session=copy")).body.session).toBe("copy");
  expect((await owner.list("/v1/sessions?parentSession=copy")).map(({ id }) => id)).toEqual([
    "copy/runner",
    "copy/sub",
  ]);
  expect(await snapshot(owner, "copy")).toEqual(await snapshot(owner, "run"));
  expectError(await importing(owner, archive, `?session=${"x".repeat(510)}`), 400, "BAD_REQUEST", "512 characters");
});

test("a limited token imports only inside its limit", async () => {
  const owner = await server.newOwner();
  await seed(owner);
  const archive = await exported(owner, "run");
  const limited = server.client(
    (await owner.ok("POST", "/v1/tokens", { scopes: ["read", "write"], session: "box" })).token,
  );
  for (const query of ["", "?session=free", "?session=free&parentSession=run"])
    expectError(await importing(limited, archive, query), 403, "FORBIDDEN");
  expectError(await importing(limited, { uploads: [await owner.upload(archive)] }, "?session=box"), 404, "NOT_FOUND");
  expect((await importing(limited, archive, "?session=box")).status).toBe(201);
  expect((await importing(limited, archive, "?session=box/inner&parentSession=box")).status).toBe(201);
  expect((await limited.ok("GET", "/v1/sessions/box%2Finner")).parentSession).toBe("box");
  await owner.save({ session: "box/next/sub" });
  expectError(await importing(limited, archive, "?session=box/next&parentSession=box"), 403, "FORBIDDEN");
});

test("imports start ageing when they arrive, and an expired head stays expired", async () => {
  const [from, to] = [await server.newOwner(), await server.newOwner()];
  await from.save({ session: "old", parts: { state: { text: "kept" } } });
  await from.save({ session: "old", ttlSeconds: 10, key: "k", parts: { state: { text: "expired" } } });
  await from.ok("POST", "/v1/sessions/old/attachments", { key: "k", attachments: { note: { text: "expired" } } });
  await from.ok("PUT", "/v1/sessions/empty", { parentSession: "old" });
  await server.advance(20);
  const archive = await exported(from, "old");
  expect(contentOf(archive).toString()).toBe("kept");
  await server.advance(40 * DAY);
  await importing(to, archive);
  await server.advance(29 * DAY);
  await server.sweep();
  expect(await to.ok("GET", "/v1/usage")).toMatchObject({ sessions: 2, checkpoints: 1 });
  expect((await to.send("GET", "/v1/sessions/old/latest")).body.error.details).toEqual({ reason: "expired" });
  await server.advance(2 * DAY);
  await server.sweep();
  expect(await to.ok("GET", "/v1/usage")).toMatchObject({ checkpoints: 0, storedBytes: 0 });
});

test("quotas hold, and uploads outlast a refusal", async () => {
  const [from, to] = [await server.newOwner(), await server.newOwner()];
  await seed(from);
  const uploads = [await to.upload(await exported(from, "run"))];
  for (const quota of [
    { checkpoints: 2, bytes: null },
    { checkpoints: null, bytes: 100_000 },
  ]) {
    await server.admin.ok("PATCH", `/v1/admin/owners/${to.id}`, { quota });
    expectError(await importing(to, { uploads }), 403, "QUOTA_EXCEEDED");
    await expectNothingVisible(to);
  }
  await server.admin.ok("PATCH", `/v1/admin/owners/${to.id}`, { quota: { checkpoints: 3, bytes: 200_000 } });
  expect((await importing(to, JSON.stringify({ uploads }))).status).toBe(201);
  expect((await importing(to, { uploads })).status).toBe(200);
});

test("an archive's hash is kept as a claim, and drives no decision", async () => {
  const owner = await server.newOwner();
  const revisions = [{ records: [{ log: 0, base: null, recipe: [0, 5], sha256: sha256("other") }] }];
  const { head } = (await importing(owner, writeArchive(smallFrames("claim", { revisions })))).body;
  expect((await owner.send("GET", `/v1/checkpoints/${head}/parts/state`)).headers.get("etag")).not.toContain(
    sha256("other"),
  );
  const saved = await owner.save({ session: "claim", parts: { state: { text: "other, grown" } } });
  expect((await owner.part(saved.id, "state")).toString()).toBe("other, grown");
  expect(readArchive(await exported(owner, "claim")).find(({ kind }) => kind === "revisions").records[0].sha256).toBe(
    sha256("other"),
  );
});

test("the SDK pipes an export from one server into an import on another", async () => {
  const source = new Cairn({ url: server.url, token: (await server.newOwner()).token });
  const target = new Cairn({ url: second.url, token: (await second.newOwner()).token });
  const parts = { state: { phase: "done" }, history: entry(0) };
  await source.session("run").save(parts);
  expect((await target.import(await source.sessions.export("run"), { session: "moved" })).status).toBe("imported");
  expect((await target.session("moved").load()).parts).toEqual(parts);
});
