import { Cairn } from "../../../src/client/index.js";
import { expectError } from "../../harness/errors.js";
import { useServer } from "../../harness/server.js";

const server = useServer();
let owner = server.client();
beforeEach(async () => {
  owner = await server.newOwner();
});

const having = (labels) => `/v1/sessions?labels=${encodeURIComponent(JSON.stringify(labels))}`;
const listed = async (path, client = owner) => (await client.list(path)).map(({ id }) => id);

test("a save adds the labels that a session lacks, and a PUT replaces them", async () => {
  const odd = JSON.parse('{"__proto__":"x\' OR 1 --","名":"{\\"a\\":1}"}');
  await owner.save({ session: "s", labels: { user: 42 } });
  await owner.save({ session: "s", labels: { user: "approver", ...odd } });
  await owner.save({ session: "t", labels: { user: "42" } });
  expect((await owner.ok("GET", "/v1/sessions/s")).labels).toEqual({ user: "42", ...odd });
  expect(await listed(`${having({ user: 42 })}&limit=1`)).toEqual(["t", "s"]);
  expect(await listed(having({ user: "42", ...odd }))).toEqual(["s"]);
  expect((await owner.ok("PUT", "/v1/sessions/s", { labels: { user: "bo" } })).labels).toEqual({ user: "bo" });
  expect((await owner.ok("PUT", "/v1/sessions/t", { labels: null })).labels).toEqual({});
  expect(await listed(having({ user: 42 }))).toEqual([]);

  const sixteen = Object.fromEntries(Array.from({ length: 16 }, (_, index) => [`n${index}`, "v"]));
  for (const labels of [sixteen, { user: null }, { user: "" }, { user: 1.5 }])
    expectError(await owner.send("POST", "/v1/checkpoints", { session: "s", labels }), 400, "BAD_REQUEST");
  for (const path of [having({}), having([]), having({ user: null }), "/v1/sessions", "/v1/sessions/"])
    expect((await owner.send("DELETE", path)).status, path).toBeOneOf([400, 404]);
  expect(await listed("/v1/sessions")).toEqual(["t", "s"]);
});

test("erasing takes sub-sessions and forks, even of a deleted fork, and nothing in a dry run or past a pin", async () => {
  const fork = ({ id }, session) => owner.ok("POST", `/v1/checkpoints/${id}/fork`, { session });
  const first = await owner.save({ session: "ann-1", labels: { user: "ann" } });
  await fork(await owner.save({ session: "helper", parentSession: "ann-1" }), "helper-fork");
  await fork(await fork(first, "between"), "far-fork");
  await owner.ok("DELETE", "/v1/sessions/between");
  await owner.save({ session: "ann-2", labels: { user: "ann" }, pinned: true });
  await owner.save({ session: "bo-1", labels: { user: "bo" } });

  const ann = having({ user: "ann" });
  expectError(await owner.send("DELETE", ann), 409, "PINNED");
  const ids = ["ann-1", "helper", "helper-fork", "far-fork", "ann-2"];
  const counts = { sessions: 5, checkpoints: 5, ids, more: false };
  expect(await owner.ok("DELETE", `${ann}&force=true&dryRun`)).toEqual({ dryRun: true, ...counts });
  await server.inject({ mode: "lose", name: "hide-sessions" });
  expect(await owner.ok("DELETE", `${ann}&force=true`)).toEqual({ dryRun: false, ...counts });
  expect(await listed("/v1/sessions")).toEqual(["bo-1"]);
  expect(await owner.ok("GET", "/v1/usage")).toMatchObject({ sessions: 1, checkpoints: 1 });
  await server.sweep();
  expect(await server.sql("SELECT * FROM session_labels WHERE value = 'ann'")).toEqual([]);
});

test("a limited token lists and erases only within its limit", async () => {
  const labels = { user: "cy" };
  await owner.save({ session: "outside", labels });
  await owner.ok("PUT", "/v1/sessions/app");
  const { id } = await owner.save({ session: "app/1", parentSession: "app", labels });
  const { token } = await owner.ok("POST", "/v1/tokens", { scopes: ["read", "delete"], session: "app" });
  const limited = server.client(token);
  expect(await listed(having(labels), limited)).toEqual(["app/1"]);
  expect(await listed(`${having(labels)}&parentSession=app`)).toEqual(["app/1"]);
  await owner.ok("POST", `/v1/checkpoints/${id}/fork`, { session: "escaped" });
  expectError(await limited.send("DELETE", having(labels)), 403, "FORBIDDEN");
  await owner.ok("DELETE", "/v1/sessions/escaped");
  expect(await limited.ok("DELETE", having(labels))).toMatchObject({ ids: ["app/1"] });
  expect(await listed(having(labels))).toEqual(["outside"]);
});

/** Adds sessions `bulk-1` and so on straight to D1, each with this label. */
async function addInBulk(count, user) {
  await owner.ok("PUT", "/v1/sessions/seed", { labels: { seed: owner.id } });
  const ofSeed = "(SELECT owner FROM session_labels WHERE value = ?1)";
  await server.sql(
    `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?2)
    INSERT INTO sessions (owner, position, name, created_at, active_at) SELECT ${ofSeed}, 1000 + i, 'bulk-' || i, 0, 0 FROM n`,
    owner.id,
    count,
  );
  await server.sql(
    `INSERT INTO session_labels SELECT id, 'user', ?2, owner, position FROM sessions WHERE owner = ${ofSeed} AND position > 1000`,
    owner.id,
    user,
  );
}

test("the inbox, a user's sessions and a dry run read as many rows among 2,500 other sessions as alone", async () => {
  for (const status of ["waiting", "failed"]) await owner.save({ session: status, status, labels: { user: "dee" } });
  const requests = [
    ["GET", "/v1/sessions?status=waiting"],
    ["GET", "/v1/sessions?status=waiting,failed"],
    ["GET", having({ user: "dee" })],
    ["DELETE", `${having({ user: "dee" })}&dryRun`],
  ];
  async function rowsRead() {
    const counts = [];
    for (const request of requests) {
      await server.calls();
      expect((await owner.ok(...request)).nextCursor ?? null).toBeNull();
      counts.push((await server.calls()).reduce((sum, call) => sum + call.rowsRead, 0));
    }
    return counts;
  }
  await server.idle();
  const alone = await rowsRead();
  await addInBulk(2500, "crowd");
  for (const [index, rows] of (await rowsRead()).entries()) expect(rows).toBeLessThan(alone[index] + 10);

  const { sessions } = new Cairn({ url: server.url, token: owner.token });
  const crowd = { labels: { user: "crowd" } };
  expect(await sessions.erase(crowd, { dryRun: true })).toMatchObject({ sessions: 1000, more: true });
  expect(await sessions.erase(crowd)).toMatchObject({ sessions: 2500, more: false });
  expect(await listed("/v1/sessions")).toEqual(["seed", "failed", "waiting"]);
});
