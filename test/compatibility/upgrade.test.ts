import { readdirSync, readFileSync } from "node:fs";
import { cp, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { migrate } from "../../src/cli/server/migrate.js";
import { emptyStore, leftovers } from "../harness/leftovers.js";
import { openStore } from "./open-store.js";
import { everything, FIXTURES } from "./stored.js";

const versions = readdirSync(FIXTURES, { withFileTypes: true })
  .filter((item) => item.isDirectory())
  .map(({ name }) => name);

describe.for(versions)("what version %s wrote", (version) => {
  test("opens whole, can be built on and swept, and can be deleted without a trace", async () => {
    const { server, owner, expected } = await openStore(version);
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
    const { server, expected } = await openStore(version);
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
  const { server, owner, expected } = await openStore(versions[0]);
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
