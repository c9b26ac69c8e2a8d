import type { TestServer } from "./server.js";

/** Tables that hold something even when no owner has any data. */
const STANDING = ["store", "owners", "tokens", "receipts", "moves", "d1_migrations"];

/** What the databases and R2 still hold of anyone's data, by table. Empty if there is nothing. */
export async function leftovers(server: Pick<TestServer, "sqlInAll" | "objects">) {
  const tables = await server.sqlInAll(
    "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_cf*' AND name NOT GLOB 'sqlite*'",
  );
  const counts = [...new Set(tables.map(({ name }) => name))]
    .filter((name) => !STANDING.includes(name))
    .map((name) => `(SELECT count(*) FROM ${name}) AS ${name}`);
  const rows = {};
  for (const ofDatabase of await server.sqlInAll(`SELECT ${counts.join(", ")},
    (SELECT count(*) FROM owners WHERE sessions OR checkpoints OR logical_bytes OR stored_bytes) AS ownersWithUsage`))
    for (const [name, count] of Object.entries(ofDatabase)) rows[name] = (rows[name] ?? 0) + count;
  return Object.fromEntries(
    Object.entries({ ...rows, objects: (await server.objects()).length }).filter(([, count]) => count > 0),
  );
}

/** Every stored block's bytes, as they lie in packs and tails. Noise is stored raw, and so can be searched for. */
export async function storedBlocks(server: TestServer) {
  const packs = await Promise.all((await server.objects()).map(({ key }) => server.getObject(key)));
  const tails = (await server.sqlInAll("SELECT data FROM tails")).map(({ data }) => Buffer.from(data, "base64"));
  return Buffer.concat([...packs, ...tails]);
}

/** Deletes every owner and sweeps, so that a test of the whole store starts from an empty one. */
export async function emptyStore(server: TestServer) {
  for (const { id } of await server.admin.list("/v1/admin/owners"))
    await server.admin.ok("DELETE", `/v1/admin/owners/${id}?force=true`);
  await server.sweep();
}
