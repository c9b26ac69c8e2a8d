import { cp, mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expectError } from "../../harness/errors.js";
import { move, PACKED, saveInPack } from "../../harness/moves.js";
import { TestServer } from "../../harness/server.js";

/** A deployment of two databases with an owner in the first, and a way to rewind that one to this moment. */
async function withRewind() {
  const server = await new TestServer().start();
  onTestFinished(() => server.stop());
  const owner = await server.newOwner();
  const { id } = await saveInPack(owner);
  const token = await owner.ok("POST", "/v1/tokens", { scopes: ["read"] });
  await server.sweep();
  await server.runtime.miniflare.dispose();

  const backup = await mkdtemp(join(tmpdir(), "cairn-backup-"));
  onTestFinished(() => rm(backup, { recursive: true }));
  const folder = join(server.data, "d1", "miniflare-D1DatabaseObject");
  await cp(folder, backup, { recursive: true });
  const files = await readdir(backup);
  // Miniflare names a database's file by a hash. The first one's has the owner.
  const first = await fileWith(backup, files, token.id);
  server.databases = 2;
  await server.start();
  const rewind = async () => {
    await server.runtime.miniflare.dispose();
    for (const name of (await readdir(folder)).filter((file) => file.startsWith(first))) await rm(join(folder, name));
    for (const name of files.filter((file) => file.startsWith(first))) await cp(join(backup, name), join(folder, name));
    await server.start();
  };
  return { server, owner, token, rewind, reads: async () => (await owner.part(id, "p")).equals(PACKED), id };
}

async function fileWith(folder, files, text) {
  for (const name of files) if ((await readFile(join(folder, name))).includes(text)) return name.split(".")[0];
  throw new Error(`No file has ${text}`);
}

test("a database that is rewound to before an owner left gives it up again, and takes none of its packs", async () => {
  const { server, owner, rewind, reads, id } = await withRewind();
  await move(server, owner.id, 2);
  await owner.ok("PATCH", `/v1/checkpoints/${id}`, { pinned: true });
  const later = await owner.save({ session: "later", pinned: true });
  await server.advance(60);
  await server.cron();
  await rewind();

  // While the other database is down, this one cannot learn of the move, and expires what it takes for its own.
  await server.advance(40 * 86_400);
  await server.inject({ database: 2, times: 1e6 });
  const blind = await server.admin.ok("POST", "/v1/admin/sweep?database=1");
  expect(blind).toMatchObject({ checkpointsExpired: 1, logsScrubbed: 1, objectsDeleted: 0 });
  await server.inject();
  expectError(await server.admin.send("POST", "/v1/admin/claim"), 400, "BAD_REQUEST", "database");
  for (const database of [2, 1]) await server.admin.ok("POST", "/v1/admin/claim", { database });
  expect(await server.sweep()).toMatchObject({ failures: 0, objectsDeleted: 0 });
  expect(await server.sql("SELECT id FROM owners UNION ALL SELECT id FROM packs")).toEqual([]);
  expect([await reads(), (await owner.ok("GET", `/v1/checkpoints/${later.id}`)).id]).toEqual([true, later.id]);
});

test("rewound to before an owner left and came back, it keeps the revocations and the packs of the time between", async () => {
  const { server, owner, token, rewind, reads } = await withRewind();
  await server.configure({ CAIRN_GC_GRACE_SECONDS: "600" });
  await move(server, owner.id, 2);
  await owner.ok("DELETE", `/v1/tokens/${token.id}`);
  await owner.ok("DELETE", "/v1/sessions/packed");
  await server.advance(60);
  await server.sweep();
  await move(server, owner.id, 1);
  await rewind();

  await server.advance(86_400);
  await server.admin.ok("POST", "/v1/admin/claim", { database: 1 });
  expect(await server.sweep()).toMatchObject({ failures: 0, objectsDeleted: 0 });
  expectError(await server.client(token.token).send("GET", "/v1/me"), 401, "UNAUTHORIZED");
  expect(await reads()).toBe(true);
});
