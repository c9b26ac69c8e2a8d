import { Cairn } from "../../../src/client/index.js";
import { rowSetsOf, tableOf } from "../../../src/worker/moves/tables.js";
import { everything } from "../../compatibility/stored.js";
import { noise } from "../../harness/data.js";
import { expectError } from "../../harness/errors.js";
import { emptyStore, leftovers } from "../../harness/leftovers.js";
import { askToMove, killMoveAt, move, PACKED, saveInPack } from "../../harness/moves.js";
import { keyEntry, statusOf, verifyAll } from "../../harness/operations.js";
import { useServer } from "../../harness/server.js";

const server = useServer({ CAIRN_ENCRYPTION_KEYS: keyEntry("a") }, { databases: 3 });
const TABLES = [...new Set(rowSetsOf(0, 0).map(tableOf))];
const trySave = (owner) => owner.send("POST", "/v1/checkpoints", { session: "later" });
const homeOf = async ({ id }) => (await server.admin.ok("GET", `/v1/admin/owners/${id}`)).database;
const movesUnderWay = async () => (await statusOf(server)).databases.flatMap(({ moves }) => moves);

afterEach(async () => {
  await server.inject();
  await server.sweep();
  await emptyStore(server);
  expect(await leftovers(server)).toEqual({});
});

/** Every row of the owners' tables in a database, with each value as SQL would write it. */
async function dump(database) {
  const tables = {};
  for (const table of TABLES) {
    const columns = await server.sqlIn(database, "SELECT name FROM pragma_table_info(?)", table);
    // A row travels as the arguments of one SQL function, of which D1 allows 32.
    expect(columns.length, table).toBeLessThanOrEqual(32);
    const values = columns.map(({ name }) => `quote("${name}")`).join(" || ',' || ");
    const rows = await server.sqlIn(database, `SELECT ${values} AS row FROM ${table} ORDER BY 1`);
    tables[table] = rows.map(({ row }) => row);
  }
  return tables;
}

test("a move takes every row exactly, touches no pack, and leaves ids, tokens, shares and keys working", async () => {
  const owner = await server.newOwner({ database: 2 });
  const odd = "quote ' \" \\ \u0000 \ud800 😀";
  await owner.ok("PUT", "/v1/sessions/s", { vars: { odd }, metadata: { odd }, labels: { user: "é 😀" } });
  const attach = { key: "k", attachments: { w: { text: "write", status: "waiting" } } };
  const keyed = () => saveInPack(owner, "s", { key: "k", notes: odd });
  const first = await keyed();
  await owner.ok("POST", "/v1/sessions/s/attachments", attach);
  const repeatable = () => owner.save({ session: "s", parts: { h: { text: "tail" } } }, { "idempotency-key": "save" });
  const second = await repeatable();
  const mint = () => owner.ok("POST", "/v1/tokens", { scopes: ["read"] }, { "idempotency-key": "mint" });
  const token = await mint();
  const share = await owner.ok("POST", "/v1/shares", { checkpoint: first.id });
  const upload = await owner.upload("uploaded");
  await owner.ok("POST", "/v1/imports?session=copy", (await owner.send("GET", "/v1/sessions/s/export")).bytes);
  const exported = await owner.ok("GET", "/v1/sessions/s/export?resumable=true");
  // These stand for an import that is under way, and for a mark that no JavaScript number could hold.
  await server.sqlIn(2, "INSERT INTO import_logs SELECT i.id, 1, 0, 0, NULL FROM imports i");
  await server.sqlIn(2, "INSERT INTO dead_revisions SELECT min(id), 640, (1 << 63) + 1 FROM logs");
  const [rows, empty, visible, objects] = [
    await dump(2),
    await dump(3),
    await everything(owner),
    await server.objects(),
  ];
  expect(TABLES.filter((table) => rows[table].length === 0)).toEqual([]);

  await server.calls();
  expect(await move(server, owner.id, 3)).toMatchObject({ owner: owner.id, database: 3, progress: 1 });
  const inBucket = (await server.calls()).filter(({ store }) => store === "r2").map(({ key }) => key.split("/")[0]);
  expect(new Set(inBucket)).toEqual(new Set(["claims", "homes"]));
  expect([await dump(3), await dump(2), await server.objects()]).toEqual([rows, empty, objects]);
  await server.sqlIn(3, "DELETE FROM dead_revisions WHERE first = 640");

  for (const database of [3, 1, 2]) {
    await move(server, owner.id, database);
    await server.newIsolate();
    expect(await everything(server.client(token.token))).toEqual(visible);
    expect((await server.client(share.secret).send("GET", "/v1/shared/parts/p")).bytes.equals(PACKED)).toBe(true);
    expect([await repeatable(), await mint()]).toEqual([second, token]);
    expect(await server.admin.list("/v1/admin/owners")).toEqual([{ ...owner.owner, database }]);
  }
  await move(server, owner.id, 1);
  expect((await owner.send("GET", `/v1/sessions/s/export?id=${exported.id}`)).bytes).toHaveLength(exported.size);
  const { id } = await owner.save({ session: "s", parts: { u: { uploads: [upload] } } });
  expect(String(await owner.part(id, "u"))).toBe("uploaded");
  expect((await verifyAll(owner, { deep: true })).problems).toEqual([]);
  await owner.ok("DELETE", `/v1/shares/${share.id}`);
  expectError(await server.client(share.secret).send("GET", "/v1/shared"), 401, "UNAUTHORIZED");
  await server.advance(400 * 86_400);
});

test("an owner that imported another's session while alone in its database can join that owner", async () => {
  const [source, importer] = [await server.newOwner({ database: 2 }), await server.newOwner({ database: 3 })];
  expect(await server.sqlIn(3, "SELECT id FROM owners")).toHaveLength(1);
  const original = await saveInPack(source, "s");
  const { head } = await importer.ok("POST", "/v1/imports", (await source.send("GET", "/v1/sessions/s/export")).bytes);

  expect(await move(server, importer.id, 2)).toMatchObject({ database: 2, phase: "done" });
  expect(head).not.toBe(original.id);
  expect((await importer.part(head, "p")).equals(PACKED)).toBe(true);
  expect((await source.part(original.id, "p")).equals(PACKED)).toBe(true);
});

test("a large owner goes in bounded pages, whose cost does not grow, and its neighbours stay", async () => {
  const [owner, neighbour] = [await server.newOwner({ database: 1 }), await server.newOwner({ database: 1 })];
  await neighbour.ok("POST", "/v1/tokens", { scopes: ["read"] }, { "idempotency-key": "a receipt" });
  await saveInPack(neighbour);
  const others = await everything(neighbour);
  await owner.save({ session: "long", parts: { p: { text: "p" } } });
  const number = Number.parseInt(owner.id.slice("own_".length), 36);
  const count = (to) => `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${to})`;
  // More sessions than a page looks at, of which only the last has a label; one long session; and some large rows.
  await server.sql(`${count(10_500)} INSERT INTO sessions (id, owner, position, name, created_at, active_at)
    SELECT i, ${number}, 100 + i / 2, 'many ' || i, 0, 0 FROM n`);
  await server.sql(`INSERT INTO session_labels VALUES (10500, 'user', 'last', ${number}, 0)`);
  await server.sql(`${count(9000)} INSERT INTO heads SELECT 7, 'namespace ' || i, i FROM n`);
  await server.sql(`${count(40)} INSERT INTO session_metadata SELECT i, json_quote(hex(randomblob(30000))) FROM n`);
  const counts = (database) =>
    server.sqlIn(
      database,
      `SELECT (SELECT count(*) FROM sessions WHERE id <= 10500) AS sessions, (SELECT count(*) FROM session_labels) AS labels,
        (SELECT sum(sequence) FROM heads WHERE session = 7) AS heads, (SELECT sum(length(metadata)) FROM session_metadata) AS metadata`,
    );
  const before = await counts(1);

  await server.configure({ CAIRN_SWEEP_QUERIES: 50 });
  await server.calls();
  await server.logLines();
  const steps = [];
  const { admin } = new Cairn({ url: server.url, token: server.adminToken });
  await admin.owners.move(owner.id, 2, { onProgress: (step) => steps.push(step) });
  await server.configure({ CAIRN_SWEEP_QUERIES: "" });
  expect(await counts(2)).toEqual(before);
  expect(await counts(1)).toEqual([{ sessions: 0, labels: 0, heads: null, metadata: null }]);
  expect(await everything(neighbour)).toEqual(others);
  expect(steps).toContainEqual(expect.objectContaining({ phase: "copying", database: 1 }));
  expect(steps).toContainEqual(expect.objectContaining({ phase: "clearing", database: 2 }));
  expect(Math.max(...(await server.logLines()).map(({ queries = 0 }) => queries))).toBeLessThanOrEqual(50);
  const calls = await server.calls();
  expect(Math.max(...calls.map(({ heaviest }) => heaviest?.rows ?? 0))).toBeLessThan(40_000);
  expect(Math.max(...calls.map(({ rowsWritten }) => rowsWritten))).toBeLessThan(10_000);
  await server.sqlIn(2, "DELETE FROM sessions WHERE id <= 10500");
});

test.for([
  ["arriving", 1],
  ["clearing", 1],
  ["here", 2],
])("killed before %s, the owner reads, its writes wait, and the cron ends the move", async ([state, home]) => {
  const owner = await server.newOwner({ database: 1, quota: { bytes: 1e9 } });
  const { id } = await saveInPack(owner);
  const { secret } = await owner.ok("POST", "/v1/shares", { checkpoint: id });
  await killMoveAt(server, owner.id, 2, state);
  const refused = await trySave(owner);
  expectError(refused, 503, "UNAVAILABLE", "being moved");
  expect(refused.headers.get("retry-after")).toBe("5");
  expect((await owner.part(id, "p")).equals(PACKED)).toBe(true);
  for (const path of ["/v1/usage", "/v1/checkpoints", "/v1/sessions/packed/export"])
    expect((await owner.send("GET", path)).status, path).toBe(200);
  await server.client(secret).ok("GET", "/v1/shared");
  expect(await server.admin.list("/v1/admin/owners")).toMatchObject([{ id: owner.id, database: home }]);
  expect(await movesUnderWay()).toContainEqual(expect.objectContaining({ owner: owner.id, other: 2 }));

  for (const _ of ["a minute", "the next"]) await server.cron();
  expect([await movesUnderWay(), await homeOf(owner), (await trySave(owner)).status]).toEqual([[], 2, 201]);
  await server.advance(400 * 86_400);
});

test("a save that is under way follows its owner, and one that is remembered needs no more calls than before", async () => {
  const owner = await server.newOwner({ database: 1 });
  const append = (text) => owner.save({ session: "s", parts: { h: { text, append: true } } });
  await append("one");
  await server.inject({ mode: "pause", name: "insert-checkpoint" });
  const saving = append(" two");
  await server.paused();
  await move(server, owner.id, 2);
  await server.inject();
  expect(String(await owner.part((await saving).id, "h"))).toBe("one two");
  await server.calls();
  await append(" three");
  expect((await server.calls()).map(({ database }) => database)).toEqual([2]);
});

test("an owner is moved out of a full database, and saves again", async () => {
  const owner = await server.newOwner({ database: 1 });
  await server.sql("UPDATE store SET reconcile_after = hex(zeroblob(500000))");
  onTestFinished(() => server.configure({ CAIRN_DATABASE_BYTES: "" }));
  await trySave(owner);
  await server.configure({ CAIRN_DATABASE_BYTES: (await statusOf(server)).databaseBytes });
  expectError(await trySave(owner), 507, "STORAGE_FULL");
  await move(server, owner.id, 2);
  await owner.upload("uploaded");
  expect((await trySave(owner)).status).toBe(201);
  await expect(move(server, owner.id, 1)).rejects.toThrow("STORAGE_FULL");
  await server.sql("UPDATE store SET reconcile_after = NULL");
});

test("a moved owner works while the database that its token names is down", async () => {
  const owner = await server.newOwner({ database: 1 });
  await move(server, owner.id, 2);
  await server.newIsolate();
  await server.inject({ database: 1, times: 1e6 });
  expect((await trySave(owner)).status).toBe(201);
});

test("no sweep takes the other's packs, and what the owner deletes or leaked still leaves the bucket", async () => {
  const owners = [];
  for (let count = 0; count < 6; count++) owners.push(await server.newOwner({ database: 1 }));
  for (const owner of owners) owner.saved = await saveInPack(owner);
  const packs = await server.objects();
  for (const [index, { id }] of owners.entries()) await move(server, id, 2 + (index % 2));
  await move(server, owners[0].id, 3);
  for (const { key } of packs) await server.setObject(`${key}-leaked`, noise(1, 10));

  await server.inject({ database: 3, times: 1e6 });
  expect(await server.admin.ok("POST", "/v1/admin/sweep?database=1")).toMatchObject({ orphansFound: 2 });
  await server.inject();
  expect(await server.sweep()).toMatchObject({ orphansFound: 4, packsMissing: 0, failures: 0 });
  expect(await server.objects()).toEqual(packs);
  for (const owner of owners) expect((await owner.part(owner.saved.id, "p")).equals(PACKED)).toBe(true);
  expect((await statusOf(server)).damage.logs).toBe(0);
});

test("a sweep that has read before a move writes nothing after it, even if the owner has come back", async () => {
  const owner = await server.newOwner({ database: 1 });
  await owner.save({ session: "s", ttlSeconds: 1 });
  await server.advance(2);
  await server.inject({ mode: "pause", name: "delete-checkpoints" });
  const sweeping = server.admin.ok("POST", "/v1/admin/sweep?database=1");
  await server.paused();
  for (const database of [2, 1]) await move(server, owner.id, database);
  await server.inject();
  expect(await sweeping).toMatchObject({ checkpointsExpired: 0, failures: 0, more: true });
});

test.for(["arriving", "copied", "clearing", "here", "gone"])(
  "a worker that wakes up with the step to %s of a move that has long ended changes nothing",
  async (state) => {
    const owner = await server.newOwner({ database: 1 });
    await saveInPack(owner);
    await server.inject({ mode: "pause", name: `move-${state}` });
    const late = move(server, owner.id, 2);
    await server.paused();
    for (const database of [2, 1, 2]) await move(server, owner.id, database);
    await trySave(owner);
    const before = await everything(owner);
    await server.inject();
    await late;
    expect([await everything(owner), await movesUnderWay(), await homeOf(owner)]).toEqual([before, [], 2]);
  },
);

describe("a move is cancelled, and the owner goes on where it was,", () => {
  let owner: Awaited<ReturnType<typeof server.newOwner>>;
  beforeEach(async () => {
    owner = await server.newOwner({ database: 1 });
    owner.saved = await saveInPack(owner);
  });
  afterEach(async () => {
    expect([await homeOf(owner), (await trySave(owner)).status]).toEqual([1, 201]);
    await server.inject();
    await server.sweep();
    expect((await owner.part(owner.saved.id, "p")).equals(PACKED)).toBe(true);
    expect(await server.sqlIn(2, "SELECT id FROM owners")).toEqual([]);
  });

  test("if the admin names that database, even while the other is down", async () => {
    await killMoveAt(server, owner.id, 2, "clearing");
    expectError(await askToMove(server, owner.id, 3), 409, "CONFLICT", "to database 2");
    await server.inject({ database: 2, times: 1e6 });
    await move(server, owner.id, 1);
  });

  test("if the other database stays down", async () => {
    await killMoveAt(server, owner.id, 2, "copied");
    await server.inject({ database: 2, times: 1e6 });
    await server.cron();
    expect((await trySave(owner)).status).toBe(503);
    await server.advance(301);
    await server.cron();
  });

  test("if the other database fills up", async () => {
    await server.inject({ name: "move-copied", message: "D1_ERROR: Exceeded maximum DB size" });
    await expect(move(server, owner.id, 2)).rejects.toThrow("STORAGE_FULL");
  });

  test("if an id is taken there", async () => {
    const [{ id }] = await server.sql("SELECT id FROM packs");
    await server.sqlIn(2, "INSERT INTO packs VALUES (?, 'another', 'garbage', 0, NULL, 0, 0, '')", id);
    await expect(move(server, owner.id, 2)).rejects.toThrow("UNIQUE constraint failed: packs.id");
  });

  test("if another window is in force there", async () => {
    const setWindow = (days) =>
      server.sqlIn(1, "UPDATE store SET retention_seconds = ?1, retention_twin = ?1", days * 86_400);
    await setWindow(90);
    await expect(move(server, owner.id, 2)).rejects.toThrow("another window");
    await setWindow(30);
  });

  test("or never starts, from a copy of a database or past a table that the Worker does not know", async () => {
    await server.sweep();
    await server.configure({ CAIRN_DATABASE_ID: "a copy" });
    expectError(await askToMove(server, owner.id, 2), 409, "CONFLICT", "does not hold the bucket");
    await server.configure({ CAIRN_DATABASE_ID: "" });
    await server.sql("CREATE TABLE newer (owner INTEGER)");
    expectError(await askToMove(server, owner.id, 2), 409, "CONFLICT", "newer");
    await server.sql("DROP TABLE newer");
  });
});

test("a key is retirable only once the rows that a move brought have been rewritten, and every database says so", async () => {
  const owner = await server.newOwner({ database: 1 });
  const { id } = await owner.save({ session: "s", notes: "under the old key" });
  await server.configure({ CAIRN_ENCRYPTION_KEYS: `${keyEntry("b")},${keyEntry("a")}` });
  const oldKey = async () => (await statusOf(server)).keys.find((key) => key.id === "a");
  await server.admin.ok("POST", "/v1/admin/sweep?database=2");
  await move(server, owner.id, 2);
  for (const database of [1, 3]) await server.admin.ok("POST", `/v1/admin/sweep?database=${database}`);
  expect(await oldKey()).toMatchObject({ retirable: false });
  await server.sweep();
  expect(await oldKey()).toMatchObject({ retirable: true });
  await server.inject({ database: 3, times: 1e6 });
  expect(await oldKey()).toMatchObject({ retirable: false });
  await server.configure({ CAIRN_ENCRYPTION_KEYS: keyEntry("b") });
  expect((await owner.ok("GET", `/v1/checkpoints/${id}`)).notes).toBe("under the old key");
});
