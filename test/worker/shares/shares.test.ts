import { NewShare, SharedCheckpoint } from "../../../src/protocol/shares.js";
import { sha256 } from "../../harness/data.js";
import { expectError } from "../../harness/errors.js";
import { useServer } from "../../harness/server.js";

const server = useServer();
const DAY = 86_400;

async function setUp() {
  const owner = await server.newOwner();
  const checkpoint = await owner.save({ session: "run", parts: { state: { text: "shown" } } });
  const share = (fields = {}, client = owner) =>
    client.ok("POST", "/v1/shares", { checkpoint: checkpoint.id, ...fields });
  const mint = async (fields = {}, client = owner) => {
    const made = await client.ok("POST", "/v1/tokens", { scopes: ["read", "manage"], ...fields });
    return { ...made, ...server.client(made.token) };
  };
  return { owner, checkpoint, share, mint };
}

const open = ({ secret }, path = "", headers = {}) =>
  server.client(secret).send("GET", `/v1/shared${path}`, undefined, headers);
const isStored = async ({ id }) => (await server.sql("SELECT 1 FROM shares WHERE id = ?", id)).length > 0;

async function expectClosed(share) {
  for (const path of ["", "/parts/state"])
    expectError(await open(share, path), 401, "UNAUTHORIZED", /^The share is unknown, expired or revoked$/);
}

test("a share gives one checkpoint, and nothing that names its session, parent, token or owner", async () => {
  const owner = await server.newOwner({ name: "private-owner" });
  await owner.ok("PUT", "/v1/sessions/private-session", { vars: { key: "private-var" }, agent: "private-agent" });
  const parent = await owner.save({ session: "private-session", parts: { old: { text: "private-part" } } });
  const checkpoint = await owner.save({
    session: "private-session",
    name: "the bug",
    step: 4,
    key: "private-key",
    traceId: "private-trace",
    metadata: { thread: "private-session" },
    parts: { old: null, state: { text: "shown", version: "private-version" } },
  });
  await owner.save({ session: "private-session", parts: { state: { text: " private-later", append: true } } });
  const share = NewShare.parse(await owner.ok("POST", "/v1/shares", { checkpoint: checkpoint.id, name: "private" }));
  expect(share.url).toBe(`${server.url}/#share=${share.secret}`);

  const response = await open(share);
  expect(response.body).toEqual(SharedCheckpoint.parse(response.body));
  expect(response.body).toMatchObject({ name: "the bug", step: 4, sharedUntil: share.expiresAt });
  expect(response.body.parts).toEqual({
    state: { size: 5, contentType: "text/plain; charset=utf-8", sha256: sha256("shown") },
  });
  for (const hidden of ["private", parent.id, checkpoint.createdBy, owner.token.split("_")[1]])
    expect(response.text + share.secret).not.toContain(hidden);
  expect((await open(share, "/parts/state")).text).toBe("shown");
  expectError(await open(share, "/parts/old"), 404, "NOT_FOUND", '"old"');
});

test("parts come by range and under any name, and are never rendered or cached", async () => {
  const { owner } = await setUp();
  const { id } = await owner.save(
    '{"session":"odd","parts":{"a/b ?#%":{"text":"<p>0123</p>","contentType":"text/html"},"__proto__":{"text":"p"}}}',
  );
  const share = await owner.ok("POST", "/v1/shares", { checkpoint: id });
  const { status, text, headers } = await open(share, `/parts/${encodeURIComponent("a/b ?#%")}`, {
    range: "bytes=3-6",
  });
  expect([status, text, headers.get("content-type")]).toEqual([206, "0123", "application/octet-stream"]);
  expect(headers.get("cache-control")).toContain("no-store");
  expect(Object.keys((await open(share)).body.parts)).toContain("__proto__");
  expect((await open(share, "/parts/__proto__")).text).toBe("p");
  expectError(await open(share, "/parts/constructor"), 404, "NOT_FOUND");
});

test("the secret is stored only as a hash, and is never logged or repeated", async () => {
  const { owner, share } = await setUp();
  const made = await share();
  await open(made, "/parts/state");
  const misused = await owner.send("DELETE", `/v1/shares/${made.secret}`);
  expectError(misused, 404, "NOT_FOUND", "shr_");
  const rows = await server.sql("SELECT * FROM shares WHERE id = ?", made.id);
  expect(rows[0].hash).toBe(sha256(made.secret));
  const seen = [rows, await server.logLines(), await owner.list("/v1/shares"), misused.text];
  expect(JSON.stringify(seen)).not.toContain(made.secret.slice(-32));
});

test("nothing is shared until asked, and revoking closes one share only", async () => {
  const { owner, checkpoint, share } = await setUp();
  expect(await owner.list("/v1/shares")).toEqual([]);
  await expectClosed({ secret: checkpoint.id });
  await expectClosed({ secret: `cairn_share_${"a".repeat(32)}` });
  const [one, other] = [await share(), await share()];
  expect(await owner.ok("DELETE", `/v1/shares/${one.id}?dryRun=true`)).toEqual({ id: one.id, dryRun: true });
  expect((await open(one)).status).toBe(200);
  await owner.ok("DELETE", `/v1/shares/${one.id}`);
  await expectClosed(one);
  expect((await open(other)).status).toBe(200);
  expectError(await owner.send("DELETE", `/v1/shares/${one.id}`), 404, "NOT_FOUND", one.id);
});

test("a share expires without the sweep, after a week by default, and the sweep removes it", async () => {
  const { owner, share } = await setUp();
  const [short, usual] = [await share({ ttlSeconds: 60 }), await share()];
  expect(Date.parse(usual.expiresAt) - Date.parse(usual.createdAt)).toBe(7 * DAY * 1000);
  await server.advance(61);
  await expectClosed(short);
  expect(await owner.list("/v1/shares")).toMatchObject([{ id: usual.id }]);
  await server.sweep();
  expect([await isStored(short), await isStored(usual)]).toEqual([false, true]);
});

test("a share never outlives the token that made it, or that token's maker", async () => {
  const { owner, share, mint } = await setUp();
  const maker = await mint({ ttlSeconds: 100 });
  const made = await share({ ttlSeconds: DAY }, await mint({}, maker));
  expect(made.expiresAt).toBe(maker.expiresAt);
  await owner.ok("DELETE", `/v1/tokens/${maker.id}`);
  await expectClosed(made);
  expect(await isStored(made)).toBe(false);
});

test.for([
  ["checkpoint is deleted", ({ owner, checkpoint }) => owner.ok("DELETE", `/v1/checkpoints/${checkpoint.id}`)],
  ["checkpoint expires", () => server.advance(31 * DAY)],
  ["session is deleted", ({ owner }) => owner.ok("DELETE", "/v1/sessions/run")],
  ["owner is deleted", ({ owner }) => server.admin.ok("DELETE", `/v1/admin/owners/${owner.id}`)],
])("a share closes at once when its %s, and the sweep leaves nothing of it", async ([, end]) => {
  const made = await setUp();
  const share = await made.share({ ttlSeconds: 90 * DAY });
  expect((await open(share)).status).toBe(200);
  await end(made);
  await expectClosed(share);
  expect((await server.sweep()).failures).toBe(0);
  expect(await isStored(share)).toBe(false);
});

test("shares are listed in pages and by checkpoint, and a limited token manages only its own", async () => {
  const { owner, checkpoint, share, mint } = await setUp();
  const limited = await mint({ session: "run" });
  const elsewhere = await owner.save({ session: "other" });
  const made = [
    await share({ name: "\u0000\ud83d" }),
    await share({ checkpoint: elsewhere.id }),
    await share({}, limited),
  ];
  const [first, second, third] = made.map(({ secret, url, ...listed }) => listed);
  expect(await owner.list("/v1/shares?limit=1")).toEqual([third, second, first]);
  expect(await owner.list(`/v1/shares?checkpoint=${checkpoint.id}&order=asc`)).toEqual([first, third]);
  expect(await limited.list("/v1/shares")).toEqual([third]);
  expectError(await limited.send("DELETE", `/v1/shares/${first.id}`), 404, "NOT_FOUND");
});

test("a lost reply makes one share, and a checkpoint deleted meanwhile none", async () => {
  const { owner, checkpoint, share } = await setUp();
  await server.inject({ mode: "lose", name: "insert-share" });
  expect((await open(await share())).status).toBe(200);
  expect(await owner.list("/v1/shares")).toHaveLength(1);

  await server.inject({ mode: "pause", name: "insert-share" });
  const racing = owner.send("POST", "/v1/shares", { checkpoint: checkpoint.id });
  await server.paused();
  await owner.ok("DELETE", `/v1/checkpoints/${checkpoint.id}`);
  await server.inject();
  expectError(await racing, 404, "NOT_FOUND", checkpoint.id);
});

test("a share stops working if its session leaves the limit of the token that made it", async () => {
  const { owner, share, mint } = await setUp();
  await owner.ok("PUT", "/v1/sessions/top");
  await owner.ok("PUT", "/v1/sessions/run", { parentSession: "top" });
  const [limited, unlimited] = [await share({}, await mint({ session: "top" })), await share()];
  expect((await open(limited)).status).toBe(200);
  await owner.ok("PUT", "/v1/sessions/run", { parentSession: null });
  await expectClosed(limited);
  expect((await open(unlimited)).status).toBe(200);
});
