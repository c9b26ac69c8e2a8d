import { Cairn } from "../../../src/client/index.js";
import { readSettings } from "../../../src/worker/platform/settings.js";
import { noise } from "../../harness/data.js";
import { expectError } from "../../harness/errors.js";
import { statusOf } from "../../harness/operations.js";
import { useServer } from "../../harness/server.js";

const server = useServer({ CAIRN_RETENTION_DAYS: "7" });

test("a new database takes a shorter window from its Worker", async () => {
  const { createdAt, expiresAt } = await (await server.newOwner()).save({ session: "s" });
  expect(Date.parse(expiresAt) - Date.parse(createdAt)).toBe(7 * 86_400_000);
});

test.for([
  ["Too many API requests by single worker invocation.", 500, "INTERNAL_SERVER_ERROR"],
  ["Too many subrequests.", 500, "INTERNAL_SERVER_ERROR"],
  ["D1_ERROR: Query result exceeded its limit of 50 MB", 500, "INTERNAL_SERVER_ERROR"],
  ["D1_ERROR: Exceeded maximum DB size", 507, "STORAGE_FULL"],
  ["D1_ERROR: Your account has exceeded D1's maximum account storage limit", 507, "STORAGE_FULL"],
  ["D1_ERROR: database or disk is full: SQLITE_FULL", 507, "STORAGE_FULL"],
])("D1's error %j is not retried", async ([message, status, code]) => {
  const owner = await server.newOwner();
  await server.inject({ name: "insert-checkpoint", message, times: 9 });
  expectError(await owner.send("POST", "/v1/checkpoints", { session: "s" }), status, code);
  expect(await server.inject()).toBe(1);
});

test("a sweep is never allowed more queries than D1 allows", () => {
  expect(readSettings({ CAIRN_SWEEP_QUERIES: "5000" }).sweepQueries).toBe(1000);
});

test("a full database refuses new data by name, still reads, deletes and sweeps, and then takes saves again", async () => {
  const owner = await server.newOwner();
  const text = noise(1, 30_000).toString("base64");
  const kept = await owner.save({ session: "kept", key: "k", parts: { state: { text } } });
  for (let count = 0; count < 8; count++) await owner.save({ session: "large", metadata: { text } });
  await server.configure({ CAIRN_DATABASE_BYTES: String((await statusOf(server)).databaseBytes) });
  onTestFinished(() => server.configure({ CAIRN_DATABASE_BYTES: "" }));

  for (const [method, path, body] of [
    ["POST", "/v1/checkpoints", { session: "kept" }],
    ["POST", `/v1/checkpoints/${kept.id}/fork`, { session: "fork" }],
    ["POST", "/v1/uploads", Buffer.from("bytes")],
    ["PUT", "/v1/sessions/new", {}],
    ["POST", "/v1/sessions/kept/attachments", { key: "k", attachments: { a: { text: "a" } } }],
  ])
    expectError(await owner.send(method, path, body), 507, "STORAGE_FULL");
  await server.logLines();
  const session = new Cairn({ url: server.url, token: owner.token }).session("sdk");
  await expect(session.save({ step: 1 })).rejects.toMatchObject({ code: "STORAGE_FULL" });
  expect((await server.logLines()).filter(({ status }) => status === 507)).toHaveLength(1);
  expect((await statusOf(server)).databaseFull).toBe(true);

  expect((await owner.part(kept.id, "state")).toString()).toBe(text);
  await owner.ok("DELETE", "/v1/sessions/large");
  expect(await server.sweep()).toMatchObject({ failures: 0, checkpointsPurged: 8 });
  await owner.save({ session: "kept" });
});

test("a listing of the bucket goes on past empty and short pages", async () => {
  const [{ id }] = await server.sql("SELECT id FROM store");
  for (const name of "abcde") await server.setObject(`${id}/orphan/${name}`, Buffer.from(name));
  await server.configure({ TEST_SHORT_PAGES: "1" });
  expect(await server.sweep()).toMatchObject({ orphansFound: 5, packsMissing: 0 });
});
