import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { base64, noise } from "../../harness/data.js";
import { expectError } from "../../harness/errors.js";
import { emptyStore } from "../../harness/leftovers.js";
import { flipped, keyEntry, newestPack, statusOf, verifyAll } from "../../harness/operations.js";
import { useServer } from "../../harness/server.js";

const server = useServer();
const GRACE = 1000;
const useKeys = (...entries) => server.configure({ CAIRN_ENCRYPTION_KEYS: entries.join(",") });
const keyOf = async (id) => (await statusOf(server)).keys.find((key) => key.id === id);
afterEach(async () => {
  await server.configure({ CAIRN_GC_GRACE_SECONDS: "0" });
  await emptyStore(server);
});

/** Noise does not compress, so in clear text it lies in the store as it is. It goes in by every way that there is. */
async function fill(seed) {
  const owner = await server.newOwner();
  const [tail, packed, uploaded, attached] = [900, 70_000, 3000, 900].map((size, n) => noise(`${seed}.${n}`, size));
  const parts = {
    tail: { base64: base64(tail) },
    packed: { base64: base64(packed) },
    uploaded: { uploads: [await owner.upload(uploaded)] },
  };
  const { id } = await owner.save({ session: "s", key: "k", parts });
  await owner.ok("POST", "/v1/sessions/s/attachments", { key: "k", attachments: { a: { base64: base64(attached) } } });
  const paths = ["parts/tail", "parts/packed", "parts/uploaded", "attachments/a"];
  const read = () => Promise.all(paths.map((path) => owner.send("GET", `/v1/checkpoints/${id}/${path}`)));
  const contents = [tail, packed, uploaded, attached];
  const expectReadable = async () =>
    expect((await read()).map(({ bytes }, index) => bytes.equals(contents[index]))).toEqual([true, true, true, true]);
  return { owner, id, contents, read, expectReadable };
}

/** For each content, whether any file of the data folder has a piece of it, raw or in base64 at any alignment. */
async function foundOnDisk(contents) {
  const entries = await readdir(server.data, { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile()).map((entry) => readFile(join(entry.parentPath, entry.name)));
  const disk = Buffer.concat(await Promise.all(files));
  const pieces = (content) => [100, 101, 102, 700, 701, 702].map((at) => content.subarray(at, at + 24));
  return contents.map((content) => pieces(content).some((raw) => disk.includes(raw) || disk.includes(base64(raw))));
}

test("the data folder shows every content without a key, and none with one", async () => {
  await useKeys();
  expect(await foundOnDisk((await fill("clear")).contents)).toEqual([true, true, true, true]);
  await useKeys(keyEntry("a"));
  const { contents, expectReadable } = await fill("secret");
  expect(await foundOnDisk(contents)).toEqual([false, false, false, false]);
  await server.sweep();
  expect(await foundOnDisk(contents)).toEqual([false, false, false, false]);
  await expectReadable();
});

test("data from before encryption stays readable, and the sweep encrypts it", async () => {
  await useKeys();
  const { contents, expectReadable } = await fill("earlier");
  await useKeys(keyEntry("a"));
  await expectReadable();
  expect(await keyOf(null)).toMatchObject({ state: "reading", packs: 2, tails: 2 });
  expect((await server.sweep()).packsReencrypted).toBe(2);
  expect(await keyOf(null)).toBeUndefined();
  const packs = Buffer.concat(await Promise.all((await server.objects()).map(({ key }) => server.getObject(key))));
  expect(contents.filter((content) => packs.includes(content.subarray(100, 124)))).toEqual([]);
  await expectReadable();
});

test("the cron moves data to a new key, and status says when the old one can go", async () => {
  await server.configure({ CAIRN_GC_GRACE_SECONDS: String(GRACE) });
  await useKeys(keyEntry("old"));
  const { expectReadable } = await fill("rotated");
  await useKeys(keyEntry("new"), keyEntry("old"));
  expect(await keyOf("new")).toMatchObject({ state: "writing", retirable: false });
  await server.cron();
  const waiting = { state: "reading", packs: 0, waitingPacks: 2, retirable: false };
  expect(await keyOf("old")).toMatchObject({ ...waiting, tails: 2, retirableAt: null });

  // The tails go later than the packs, and a database rewound to before that would need the key for them.
  const packedAt = await server.advance(600);
  await server.cron();
  const { retirableAt, ...rest } = await keyOf("old");
  expect(rest).toMatchObject({ ...waiting, tails: 0 });
  expect(Date.parse(retirableAt)).toBeGreaterThanOrEqual(packedAt + GRACE * 1000);
  await server.advance(600);
  await server.cron();
  expect(await keyOf("old")).toMatchObject({ waitingPacks: 0, retirable: false, retirableAt });
  await server.advance(401);
  expect(await keyOf("old")).toMatchObject({ retirable: true, retirableAt: null });
  await useKeys(keyEntry("new"));
  await expectReadable();
});

test.for([
  { what: "missing", keys: [keyEntry("b")], message: '"a" is needed', state: "missing", shallow: 4 },
  { what: "unset", keys: [], message: '"a" is needed', state: "missing", shallow: 4 },
  { what: "wrong", keys: [keyEntry("b"), keyEntry("a", "x")], message: "is not the key", state: "reading", shallow: 0 },
])("a key that is $what is a clear error, is no damage, and loses nothing", async (fault) => {
  await useKeys(keyEntry("a"));
  const { owner, read, expectReadable } = await fill(fault.what);
  await useKeys(...fault.keys);
  for (const answer of await read())
    expect(expectError(answer, 503, "UNAVAILABLE", fault.message).details).toEqual({ reason: "key", keyId: "a" });
  expect((await verifyAll(owner)).problems).toHaveLength(fault.shallow);
  expect((await verifyAll(owner, { deep: true })).problems.map(({ kind }) => kind)).toEqual(Array(4).fill("key"));
  await server.sweep();
  const { damage, keys } = await statusOf(server);
  expect(damage.logs).toBe(0);
  expect(keys).toContainEqual(expect.objectContaining({ id: "a", state: fault.state, packs: 2, tails: 2 }));
  await useKeys(keyEntry("a"));
  await expectReadable();
});

test("damage is told from a missing key, even without the key", async () => {
  await useKeys(keyEntry("a"));
  const { owner, id } = await fill("damaged");
  const key = await newestPack(server, id, "packed");
  await server.setObject(key, flipped(await server.getObject(key)));
  await useKeys();
  const { problems } = await verifyAll(owner, { deep: true });
  expect(problems.filter(({ kind }) => kind === "damage").map(({ part }) => part)).toEqual(["packed"]);
});

test.for(["short:AAAA", base64(noise(1, 32)), `${keyEntry("a")},${keyEntry("a")}`])(
  "the setting %s stops the service without showing a key",
  async (setting) => {
    await useKeys();
    const owner = await server.newOwner();
    await useKeys(setting);
    const answer = await owner.send("POST", "/v1/checkpoints", { session: "s", parts: { p: { text: "x" } } });
    await useKeys();
    expectError(answer, 503, "UNAVAILABLE", "CAIRN_ENCRYPTION_KEYS");
    expect(answer.text).not.toContain(setting.slice(-20, -1));
  },
);
