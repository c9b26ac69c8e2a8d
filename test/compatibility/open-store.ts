import { createReadStream, readFileSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { unpackTar } from "modern-tar/fs";
import { TestServer } from "../harness/server.js";
import { FIXTURE_KEYS, FIXTURES } from "./stored.js";

/** A server on a copy of a version's store, which its start has migrated. */
export async function openStore(version: string, options = {}) {
  const server = new TestServer({ CAIRN_ENCRYPTION_KEYS: FIXTURE_KEYS }, options);
  server.data = await mkdtemp(join(tmpdir(), "cairn-upgrade-"));
  onTestFinished(() => server.stop());
  await pipeline(createReadStream(join(FIXTURES, version, "store.tar.gz")), createGunzip(), unpackTar(server.data));
  const { token, ...expected } = JSON.parse(readFileSync(join(FIXTURES, version, "expected.json"), "utf8"));
  return { server: await server.start(), owner: server.client(token), expected };
}
