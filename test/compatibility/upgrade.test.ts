import { createReadStream, readdirSync, readFileSync } from "node:fs";
import { cp, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { unpackTar } from "modern-tar/fs";
import { migrate } from "../../src/cli/server/migrate.js";
import { emptyStore, leftovers } from "../harness/leftovers.js";
import { TestServer } from "../harness/server.js";
import { everything, FIXTURE_KEYS, FIXTURES } from "./stored.js";

const versions = readdirSync(FIXTURES, { withFileTypes: true })
  .filter((item) => item.isDirectory())
  .map(({ name }) => name);

/** A server on a copy of a version's store, which its start has migrated. */
async function open(version: string) {
  const server = new TestServer({ CAIRN_ENCRYPTION_KEYS: FIXTURE_KEYS });
  server.data = await mkdtemp(join(tmpdir(), "cairn-upgrade-"));
  onTestFinished(() => server.stop());
  await pipeline(createReadStream(join(FIXTURES, version, "store.tar.gz")), createGunzip(), unpackTar(server.data));
  const { token, ...expected } = JSON.parse(readFileSync(join(FIXTURES, version, "expected.json"), "utf8"));
  return { server: await server.start(), owner: server.client(token), expected };
}

describe.for(versions)("what version %s wrote", (version) => {
  test("opens whole, can be built on and swept, and can be deleted without a trace", async () => {
    const { server, owner, expected } = await open(version);
    expect(await everything(owner)).toMatchObject(expected);
    await server.sweep();
    expect(await everything(owner)).toMatchObject(expected);

    const before = await owner.ok("GET", "/v1/sessions/run/latest?include=parts");
    const { id } = await owner.save({ session: "run", parts: { history: { text: "more", append: true } } });
    expect((await owner.part(id, "history")).toString()).toBe(`${before.parts.history.text}more`);
    await emptyStore(server);
    expect(await leftovers(server)).toEqual({});
  });

  test("as an export, imports and can be built on", async () => {
    const { server, expected } = await open(version);
    const owner = await server.newOwner();
    await owner.ok("POST", "/v1/imports", readFileSync(join(FIXTURES, version, "run.cairn")));
    const portable = ({ checkpoints }) =>
      Object.fromEntries(
        checkpoints
          .filter(({ session }) => session !== "fork")
          .map(({ id, parent, expiresAt, ...rest }) => [`${rest.session} ${rest.sequence}`, rest]),
      );
    expect(portable(await everything(owner))).toMatchObject(portable(expected));

    const before = await owner.ok("GET", "/v1/sessions/run/latest?include=parts");
    const { id } = await owner.save({ session: "run", parts: { history: { text: "more", append: true } } });
    expect((await owner.part(id, "history")).toString()).toBe(`${before.parts.history.text}more`);
  });
});

test("a later migration is applied whole or not at all, and an older Cairn then refuses the data", async () => {
  const { server, owner, expected } = await open(versions[0]);
  const db = await server.runtime.miniflare.getD1Database("DB");
  const folder = await mkdtemp(join(tmpdir(), "cairn-migrations-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  await cp("migrations", folder, { recursive: true });
  const later = "ALTER TABLE owners ADD COLUMN later TEXT;\n";

  await writeFile(join(folder, "9999_later.sql"), `${later}DELETE FROM nothing;\n`);
  await expect(migrate(db, folder)).rejects.toThrow("nothing");
  await writeFile(join(folder, "9999_later.sql"), later);
  for (const _ of ["once", "again"]) await migrate(db, folder);
  expect(await server.sql("SELECT later FROM owners")).toEqual([{ later: null }]);
  expect(await everything(owner)).toMatchObject(expected);
  await expect(migrate(db, "migrations")).rejects.toThrow("newer version");
});
