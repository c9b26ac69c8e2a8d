import { Readable } from "node:stream";
import { ChunkDelta } from "../../../src/client/content/chunk-delta.js";
import { Lookahead } from "../../../src/protocol/chunks.js";
import { deltaSize } from "../../../src/protocol/delta.js";
import { LIMITS } from "../../../src/protocol/limits.js";
import { noise } from "../../harness/data.js";
import { useServer } from "../../harness/server.js";
import { clientsOf, hashOf } from "../support.js";

const server = useServer();

const FILE = Buffer.concat([noise(1, 600_000), Buffer.alloc(300_000), noise(2, 600_000)]);
const EDITED = Buffer.concat([FILE.subarray(0, 300_000), Buffer.from("inserted"), FILE.subarray(300_000)]);
const sentBy = (client) => client.traffic.reduce((sum, { sent }) => sum + sent, 0);

async function withFileSaved(file = FILE) {
  const newClient = await clientsOf(server);
  const { id } = await newClient()
    .session("run")
    .save({ file: new Blob([file]) });
  const savedHash = async ({ id }) => hashOf(await newClient().checkpoints.readPart(id, "file"));
  return { newClient, id, savedHash };
}

test.for([
  ["an insertion", EDITED, 140_000],
  ["halves that changed places", Buffer.concat([FILE.subarray(1_000_000), FILE.subarray(0, 1_000_000)]), 200_000],
  ["growth", Buffer.concat([FILE, Buffer.from("more")]), 1000],
  ["no change", FILE, 1000],
  ["other bytes", noise(3, 1_100_000), 1_101_000],
])("after %s, a new client sends only the chunks that the server lacks", async ([, file, most]) => {
  const { newClient, savedHash } = await withFileSaved();
  const client = newClient();
  const progress = [];
  const saved = await client
    .session("run")
    .save({ file: Readable.from([file]) }, { onProgress: ({ bytes }) => progress.push(bytes) });
  expect(sentBy(client)).toBeLessThan(most);
  expect([await savedHash(saved), saved.parts.file.sha256]).toEqual([hashOf(file), hashOf(file)]);
  expect(progress.at(-1)).toBe(file.length);
});

test("so it does for a large value whose last version it has not loaded", async () => {
  const file = noise(4, 4_300_000);
  const { newClient, savedHash } = await withFileSaved(file);
  const client = newClient();
  const saved = await client.session("run").save({ file: file.subarray(10) });
  expect(sentBy(client)).toBeLessThan(140_000);
  expect(await savedHash(saved)).toBe(hashOf(file.subarray(10)));
});

test("if the base goes during the save, a Blob is sent whole, and a stream fails by name and can be saved again", async () => {
  for (const isBlob of [true, false]) {
    const { newClient, id, savedHash } = await withFileSaved();
    const client = newClient();
    client.wrap = async (send, { url }) => {
      if (!url.endsWith("/v1/uploads")) return send();
      client.wrap = undefined;
      await newClient().checkpoints.delete(id);
      return send();
    };
    const save = () => client.session("run").save({ file: isBlob ? new Blob([EDITED]) : Readable.from([EDITED]) });
    if (!isBlob) await expect(save()).rejects.toMatchObject({ code: "BASE_GONE", details: { parts: ["file"] } });
    expect(await savedHash(await save())).toBe(hashOf(EDITED));
  }
});

test("a stream is sent whole if its token may not read, or if its base is damaged", async () => {
  const { newClient, savedHash } = await withFileSaved();
  const { token } = await newClient().tokens.create({ name: "writer", scopes: ["write"] });
  const save = async (client) => {
    expect(await savedHash(await client.session("run").save({ file: Readable.from([EDITED]) }))).toBe(hashOf(EDITED));
    expect(sentBy(client)).toBeGreaterThan(EDITED.length);
  };
  await save(newClient({ token }));
  await server.sql("UPDATE logs SET damaged = 1");
  await save(newClient());
});

test("a delta stays within the limit of ops, however many places changed", async () => {
  const chunk = Buffer.alloc(65_536);
  const delta = new ChunkDelta([{ size: chunk.length, sha256: hashOf(chunk) }]);
  delta.ops.push(...Array(LIMITS.deltaOps - 5).fill(0));
  const count = 15;
  // Zeros are cut at the largest size, and each chunk of them copies the base anew.
  const ahead = new Lookahead(Readable.from(Array(count).fill(chunk))[Symbol.asyncIterator]());
  let sent = 0;
  for await (const bytes of delta.newBytes(ahead, () => {})) sent += bytes.length;
  expect([delta.ops.length, deltaSize(delta.ops), sent]).toEqual([LIMITS.deltaOps, count * 65_536, 11 * 65_536]);
});
