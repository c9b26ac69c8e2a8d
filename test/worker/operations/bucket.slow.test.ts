import { cp, mkdtemp, rm, symlink } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { base64, noise } from "../../harness/data.js";
import { expectError } from "../../harness/errors.js";
import { statusOf } from "../../harness/operations.js";
import { TestServer } from "../../harness/server.js";

const BYTES = noise(1, 70_000);
const halt = (server) => server.runtime.miniflare.dispose();
const stateOf = async (server) => (await statusOf(server)).bucket.state;
const usage = async (server, token) => (await server.client(token).send("GET", "/v1/usage")).status;

/** A running deployment with one checkpoint in a pack, and a stopped server on a backup of its database. */
async function withBackup(settings = {}) {
  const [server, backup] = [await new TestServer(settings).start(), new TestServer(settings)];
  onTestFinished(() => Promise.all([server, backup].map((each) => each.stop().catch(() => undefined))));
  const owner = await server.newOwner();
  const { id } = await owner.save({ session: "s", parts: { p: { base64: base64(BYTES) } } });
  const token = await owner.ok("POST", "/v1/tokens", { scopes: ["read"] });
  const share = await owner.ok("POST", "/v1/shares", { checkpoint: id });
  const other = await server.newOwner();
  await server.sweep();
  backup.data = await mkdtemp(join(tmpdir(), "cairn-backup-"));
  await cp(join(server.data, "d1"), join(backup.data, "d1"), { recursive: true });
  const reads = async (at) => (await at.client(owner.token).part(id, "p")).equals(BYTES);
  return { server, backup, owner, other, token, share, reads };
}

test.for([
  { ids: "are known", settings: {}, copy: "copy", original: "held" },
  { ids: "are not known", settings: { CAIRN_DATABASE_ID: "" }, copy: "behind", original: "contested" },
])(
  "where database ids $ids, a copy on the same bucket deletes and revokes nothing of the original",
  async (expected) => {
    const { server, backup, owner, reads } = await withBackup(expected.settings);
    await server.advance(60);
    await server.cron();
    const later = await owner.save({ session: "later", parts: { p: { base64: base64(BYTES) } } });
    await halt(server);
    await symlink(join(server.data, "r2"), join(backup.data, "r2"));
    await backup.start();
    await backup.admin.ok("DELETE", `/v1/admin/owners/${owner.id}`);
    expect(await backup.sweep()).toMatchObject({ ownersRemoved: 1, objectsDeleted: 0, orphansFound: 0 });
    expect((await statusOf(backup)).bucket).toEqual({ state: expected.copy, problem: expect.stringContaining("copy") });
    if (expected.copy === "copy") expectError(await backup.admin.send("POST", "/v1/admin/claim"), 409, "CONFLICT");
    await halt(backup);

    await server.start();
    expect(await stateOf(server)).toBe(expected.original);
    expect(await server.admin.ok("POST", "/v1/admin/claim")).toEqual({ state: "held", problem: null });
    expect([await reads(server), (await owner.part(later.id, "p")).equals(BYTES)]).toEqual([true, true]);
  },
);

test.for(["rewound in place", "restored elsewhere with its bucket"])(
  "a database that is %s reads, keeps its revocations, and deletes garbage again",
  async (how) => {
    const { server, backup, owner, other, token, share, reads } = await withBackup();
    await server.advance(60);
    await server.cron();
    await owner.ok("DELETE", `/v1/tokens/${token.id}`);
    await owner.ok("DELETE", `/v1/shares/${share.id}`);
    await server.admin.ok("DELETE", `/v1/admin/owners/${other.id}`);
    await owner.save({ session: "lost", parts: { p: { base64: base64(BYTES) } } });
    await halt(server);

    const restored = how === "rewound in place" ? server : backup;
    if (restored === server) {
      await rm(join(server.data, "d1"), { recursive: true });
      await cp(join(backup.data, "d1"), join(server.data, "d1"), { recursive: true });
      await server.start();
      expect(await stateOf(server)).toBe("rewound");
      await server.cron();
      expect(await stateOf(server)).toBe("contested");
      await server.advance(3601);
    } else {
      await cp(join(server.data, "r2"), join(backup.data, "r2"), { recursive: true });
      await backup.start();
      await backup.configure({ CAIRN_DATABASE_ID: "another", CAIRN_RESTORING: "1" });
      expect([await stateOf(backup), await usage(backup, token.token)]).toEqual(["copy", 503]);
      await backup.admin.ok("POST", "/v1/admin/claim", { force: true });
      await backup.configure({ CAIRN_RESTORING: "" });
    }
    expect([await usage(restored, token.token), await usage(restored, other.token)]).toEqual([401, 401]);
    expectError(await restored.client(share.secret).send("GET", "/v1/shared"), 401, "UNAUTHORIZED");
    expect(await restored.sweep()).toMatchObject({ failures: 0, objectsDeleted: 1 });
    expect([await stateOf(restored), await reads(restored)]).toEqual(["held", true]);
  },
);
