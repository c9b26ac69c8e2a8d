import { createHash } from "node:crypto";
import { base64, noise } from "../../harness/data.js";
import { expectError } from "../../harness/errors.js";
import { emptyStore } from "../../harness/leftovers.js";
import { keyEntry, namedBy, statusOf, verifyAll } from "../../harness/operations.js";
import { useServer } from "../../harness/server.js";

const server = useServer();
const encrypt = (...ids) => server.configure({ CAIRN_ENCRYPTION_KEYS: ids.map((id) => keyEntry(id)).join() });
let owner = server.client();
beforeEach(async () => {
  await emptyStore(server);
  await encrypt("a");
  owner = await server.newOwner();
});

const save = (session, part) => owner.save({ session, parts: { p: part } });
const read = ({ id }) => owner.send("GET", `/v1/checkpoints/${id}/parts/p`);
const ids = (...saved) => saved.map(({ id }) => id).sort();

/** The row of the table `blocks` or `tails` that has the last address in the log of a checkpoint's part. */
async function rowOf(table, { id }, nthLast = 0) {
  const log = "SELECT log FROM parts JOIN checkpoints c USING (session, sequence) WHERE c.id = ?";
  return (await server.sql(`SELECT * FROM ${table} WHERE log = (${log}) ORDER BY start DESC`, id))[nthLast];
}

/** Gives a row all but the place of another. */
async function overwrite(table, place, { log, start, ...content }) {
  const columns = Object.keys(content).map((column) => `${column} = ?`);
  const values = [...Object.values(content), place.log, place.start];
  await server.sql(`UPDATE ${table} SET ${columns.join()} WHERE log = ? AND start = ?`, ...values);
}

async function swap(table, a, b) {
  await overwrite(table, a, b);
  await overwrite(table, b, a);
}

const inline = (size) => async (seed) => ({ base64: base64(noise(seed, size)) });
const uploaded = async (seed) => ({ uploads: [await owner.upload(noise(seed, 500))] });

test.for([
  ["tails", "tails", inline(500)],
  ["blocks of large saves", "blocks", inline(70_000)],
  ["blocks of uploads", "blocks", uploaded],
])("two %s that change places between sessions are damage, and verify names both", async ([, table, part]) => {
  const saved = [await save("a", await part(1)), await save("b", await part(2))];
  expect(await namedBy(owner, { deep: true })).toEqual([]);
  await swap(table, await rowOf(table, saved[0]), await rowOf(table, saved[1]));
  expect(await namedBy(owner, { deep: true })).toEqual(ids(...saved));
  for (const checkpoint of saved) expectError(await read(checkpoint), 500, "DATA_CORRUPT");
});

test("two tails that change places within a log are damage, and packing does not make them valid", async () => {
  const saved = [await save("s", { text: "one" }), await save("s", { text: "two", append: true })];
  await swap("tails", await rowOf("tails", saved[0]), await rowOf("tails", saved[0], 1));
  await server.admin.ok("POST", "/v1/admin/sweep");
  for (const checkpoint of saved) expectError(await read(checkpoint), 500, "DATA_CORRUPT");
});

test.for(["tails", "blocks"])(
  "a clear block in the place of an encrypted one among the %s is damage",
  async (table) => {
    await encrypt();
    const size = table === "tails" ? 500 : 70_000;
    const [clear, older] = [await save("clear", await inline(size)(1)), await save("s", { text: "from before" })];
    await encrypt("a");
    const secret = await save("s", { ...(await inline(size)(2)), append: true });
    await overwrite(table, await rowOf(table, secret), await rowOf(table, clear));
    expectError(await read(secret), 500, "DATA_CORRUPT");
    expect((await read(older)).text).toBe("from before");
  },
);

test("a block that the sweep has encrypted cannot be replaced by a clear one either, and the sweep finds that", async () => {
  await encrypt();
  const earlier = await save("s", { text: "one" });
  await encrypt("a");
  await server.sweep();
  await encrypt();
  const clear = await save("clear", { uploads: [await owner.upload(Buffer.from("two"))] });
  await overwrite("blocks", await rowOf("blocks", earlier), await rowOf("blocks", clear));
  await server.sweep();
  expect((await statusOf(server)).damage.logs).toBe(1);
  expectError(await read(earlier), 500, "DATA_CORRUPT");
});

test("concurrent appends, uploads under any key or none, and a time without keys all read back", async () => {
  await encrypt();
  const clearUpload = await owner.upload(Buffer.from("<clear>"));
  await encrypt("a");
  const oldUpload = await owner.upload(Buffer.from("<old>"));
  await save("s", { text: "." });
  await Promise.all(Array.from({ length: 6 }, () => save("s", { text: "+", append: true })));
  await encrypt();
  await save("s", { text: "<no key>", append: true });
  await encrypt("b", "a");
  await save("s", { uploads: [oldUpload, await owner.upload(Buffer.from("<new>"))], append: true });
  await save("s", { uploads: [clearUpload], append: true });
  const last = await save("s", { text: ".", append: true });
  for (const _ of ["as saved", "packed"]) {
    expect((await read(last)).text).toBe(".++++++<no key><old><new><clear>.");
    expect(await namedBy(owner, { deep: true })).toEqual([]);
    expect(await server.sweep()).toMatchObject({ failures: 0 });
  }
  expect(await server.sql("SELECT sealed_from, sealed_to = length AS whole FROM logs")).toEqual([
    { sealed_from: 0, whole: 1 },
  ]);
});

test("deep verify names the parts that differ from their SHA-256, and clears the mark once they are mended", async () => {
  await encrypt();
  const sha256 = (text) => createHash("sha256").update(text).digest("hex");
  const first = await save("a", { text: "one" });
  const grown = await save("a", { text: "two", append: true, sha256: sha256("onetwo") });
  const other = await save("b", { text: "six" });
  await save("c", { text: "" });
  expect(await namedBy(owner, { deep: true })).toEqual([]);
  const rows = [await rowOf("tails", grown), await rowOf("tails", other)];
  await swap("tails", ...rows);
  const { problems } = await verifyAll(owner, { deep: true });
  expect(problems.map(({ checkpoint }) => checkpoint).sort()).toEqual(ids(grown, other));
  expect(problems[0]).toMatchObject({ kind: "damage", message: expect.stringContaining("SHA-256") });
  expect(await namedBy(owner), "a marked log is checked in depth").toEqual(ids(grown, other));
  expect((await read(first)).text).toBe("one");

  for (const row of rows) await overwrite("tails", row, row);
  expect(await namedBy(owner)).toEqual([]);
  expect((await statusOf(server)).damage.logs).toBe(0);
});
