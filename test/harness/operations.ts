import { base64, noise } from "./data.js";
import type { TestServer } from "./server.js";

/** Every page of a check, joined. */
export async function verifyAll(client, request = {}) {
  const all = { problems: [], parts: 0, bytes: 0, pages: 0 };
  let cursor = null;
  do {
    const { problems, checked, nextCursor } = await client.ok("POST", "/v1/verify", { ...request, cursor });
    all.problems.push(...problems);
    all.parts += checked.parts;
    all.bytes += checked.bytes;
    if (++all.pages > 200) throw new Error("The check does not end");
    cursor = nextCursor;
  } while (cursor);
  return all;
}

/** The checkpoints that a check names, sorted. */
export const namedBy = async (client, request = {}) =>
  (await verifyAll(client, request)).problems.map((problem) => problem.checkpoint).sort();

export const statusOf = (server: TestServer) => server.admin.ok("GET", "/v1/admin/status");

/** An entry of CAIRN_ENCRYPTION_KEYS. */
export const keyEntry = (id: string, seed = id) => `${id}:${base64(noise(`key ${seed}`, 32))}`;

export function flipped(bytes: Buffer, at = bytes.length >> 1) {
  const copy = Buffer.from(bytes);
  copy[at] ^= 4;
  return copy;
}

/** The object that holds the last address of a checkpoint's part's log, as the log is now. */
export async function newestPack(server: TestServer, checkpoint: string, part: string) {
  const [{ key }] = await server.sql(
    `SELECT k.key FROM checkpoints c JOIN parts p USING (session, sequence) JOIN blocks b ON b.log = p.log
      JOIN packs k ON k.id = b.pack WHERE c.id = ? AND p.name = ? ORDER BY b.start DESC LIMIT 1`,
    checkpoint,
    part,
  );
  return key;
}
