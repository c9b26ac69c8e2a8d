// npm run record: adds what the user docs newly show to the recorded surface.
// npm run record -- NAME: also writes a store and an export of this version to fixtures/NAME.
import { createWriteStream } from "node:fs";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { packTar } from "modern-tar/fs";
import { startRuntime } from "../../src/cli/server/runtime.js";
import setUpHarness from "../harness/build.js";
import { httpClient } from "../harness/client.js";
import { base64, entry, noise } from "../harness/data.js";
import { everything, FIXTURE_KEYS, FIXTURES } from "./stored.js";
import { recordSurface } from "./surface.js";

const append = (session, index, fields = {}) => ({
  session,
  ...fields,
  parts: { history: { text: entry(index, 300), append: true } },
});

/** In clear text: packs, a scrubbed block, a branch, attachments and a sub-session. */
async function fillFirst(owner, admin) {
  await owner.ok("PUT", "/v1/sessions/run", { agent: "fixture", vars: { user: "é" }, metadata: { team: 7 } });
  const parts = {
    blob: { base64: base64(noise(1, 900)) },
    state: { json: { step: 0 }, version: "1" },
    history: { text: entry(0, 300) },
  };
  const doomed = await owner.save({ session: "run", parts });
  const root = await owner.save({
    session: "run",
    key: "k",
    name: "named",
    tags: ["t"],
    pinned: true,
    parts: { blob: { base64: base64(noise(1, 900).subarray(300)) } },
  });
  for (const index of [1, 2]) await owner.save(append("run", index, { step: index, metadata: { index } }));
  await owner.save(append("run", 3, { parent: root.id, moveHead: false }));
  await owner.save({
    session: "run",
    namespace: "sub",
    parts: { uploaded: { uploads: [await owner.upload(entry(4, 300))] } },
  });
  await owner.save(append("run/helper", 5, { parentSession: "run" }));
  await owner.ok("POST", "/v1/sessions/run/attachments", { key: "k", attachments: { write: { json: [1] } } });
  await owner.ok("DELETE", `/v1/checkpoints/${doomed.id}`);
  await admin.ok("POST", "/v1/admin/sweep");
}

/** A shared log: a part and an attachment that are made of pieces, in a session with labels that waits. */
async function fillShared(owner) {
  const [question, answer] = [entry(8, 400), entry(9, 400)];
  const first = await owner.save({
    session: "run/thread",
    parentSession: "run",
    labels: { user: "ann" },
    key: "a",
    role: "main",
    parts: { messages: { text: question, pieces: [Buffer.byteLength(question)] } },
  });
  const [asked, answered] = [question, answer].map((text) => Buffer.byteLength(text));
  await owner.save({
    session: "run/thread",
    key: "b",
    role: "main",
    sources: [
      { checkpoint: first.id, part: "messages" },
      { key: "b", attachment: "write" },
    ],
    attachments: { b: { write: { text: answer, pieces: [answered], status: "waiting" } } },
    parts: {
      messages: {
        text: "",
        pieces: [
          [0, 0, asked],
          [1, 0, answered],
        ],
      },
    },
  });
}

/** Encrypted: tails, a fork and a pack. */
async function fillSecond(owner) {
  const { id } = await owner.save(append("run", 6));
  await owner.ok("POST", `/v1/checkpoints/${id}/fork`, { session: "fork", patch: { state: { step: 9 } } });
  await owner.save({ session: "fork", parts: { uploaded: { uploads: [await owner.upload(entry(7, 300))] } } });
}

async function recordStore(folder: string) {
  const data = await mkdtemp(join(tmpdir(), "cairn-fixture-"));
  async function serving(keys, work) {
    const settings = { CAIRN_ADMIN_TOKEN: "admin", CAIRN_GC_GRACE_SECONDS: "0", CAIRN_ENCRYPTION_KEYS: keys };
    const { url, miniflare } = await startRuntime({
      root: ".",
      script: "dist/worker.js",
      host: "127.0.0.1",
      port: 0,
      data,
      settings,
      log() {},
    });
    return work((token) => httpClient(() => url, token)).finally(() => miniflare.dispose());
  }
  const token = await serving("", async (as) => {
    const made = await as("admin").ok("POST", "/v1/admin/owners", {
      name: "fixture",
      retention: { maxAgeSeconds: 100 * 365 * 86_400 },
    });
    await fillFirst(as(made.token), as("admin"));
    await fillShared(as(made.token));
    return made.token;
  });
  await mkdir(folder, { recursive: true });
  await serving(FIXTURE_KEYS, async (as) => {
    await fillSecond(as(token));
    await writeFile(join(folder, "expected.json"), JSON.stringify({ token, ...(await everything(as(token))) }));
    await writeFile(join(folder, "run.cairn"), (await as(token).send("GET", "/v1/sessions/run/export")).bytes);
  });
  await pipeline(packTar(data), createGzip({ level: 9 }), createWriteStream(join(folder, "store.tar.gz")));
  await rm(data, { recursive: true });
}

await setUpHarness();
await recordSurface();
if (process.argv[2]) await recordStore(join(FIXTURES, process.argv[2]));
