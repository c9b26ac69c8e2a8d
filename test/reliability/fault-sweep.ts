import { expect } from "vitest";
import { sha256 } from "../harness/data.js";
import { emptyStore, leftovers } from "../harness/leftovers.js";
import type { TestServer } from "../harness/server.js";

export const WAYS = {
  "fails once": { mode: "fail" },
  "fails, with all later ones": { mode: "fail", times: 1e6 },
  "takes effect, but its reply is lost": { mode: "lose" },
};

export interface Scenario {
  /** Builds the state before, for a new owner, and returns the request to disturb. It must be safe to send again. */
  prepare(owner, server: TestServer): Promise<() => Promise<{ status: number; text: string }>>;
  /** What a retry may answer, beside a 2xx, when the first try took effect. */
  retryMay?: number;
  /** True if the request makes only one storage call. */
  isOneCall?: boolean;
}

/** All that an owner can see, without the ids and times that differ from one run to the next. */
async function visible(owner) {
  const checkpoints = await owner.list("/v1/checkpoints?order=asc&include=parts,attachments");
  const contents = (parts) =>
    Object.entries(parts).map(([name, part]) => [
      name,
      part.size,
      sha256(part.base64 ?? part.text ?? JSON.stringify(part.json)),
    ]);
  const indexOf = (id) => checkpoints.findIndex((checkpoint) => checkpoint.id === id);
  return {
    checkpoints: checkpoints.map((one) => [
      one.session,
      one.sequence,
      indexOf(one.parent),
      contents(one.parts),
      contents(one.attachments),
    ]),
    sessions: (await owner.list("/v1/sessions")).map((one) => [
      one.id,
      indexOf(one.head),
      one.checkpointCount,
      one.logicalBytes,
    ]),
  };
}

/**
 * Disturbs the nth D1 or R2 call of a request, deferred work included, for n = 0, 1, 2, ... until it makes no
 * nth call. Returns the number of fault points.
 */
export async function sweepFaults(server: TestServer, { prepare, retryMay }: Scenario, way) {
  const owners = [];
  const begin = async () => {
    const owner = await server.newOwner();
    owners.push(owner);
    const request = await prepare(owner, server);
    await server.idle();
    return { owner, request };
  };
  const clean = await begin();
  const before = await visible(clean.owner);
  expect((await clean.request()).status).toBeLessThan(300);
  const after = await visible(clean.owner);

  let points = 0;
  for (; ; points++) {
    const { owner, request } = await begin();
    await server.inject({ ...way, skip: points });
    const response = await request();
    await server.idle();
    if ((await server.inject()) === 0) break;

    const where = `at call ${points}: ${response.text.slice(0, 300)}`;
    expect(response.status < 300 || response.status === 503, where).toBe(true);
    expect(response.status === 503 ? [before, after] : [after], where).toContainEqual(await visible(owner));
    const retry = await request();
    expect(retry.status < 300 || retry.status === retryMay, `${where}, then ${retry.text}`).toBe(true);
    expect(await visible(owner), where).toEqual(after);
  }

  // What the faults leaked has its time to wait, and then only what is in use may be left.
  await server.advance(86_400 + 1);
  await server.sweep();
  const packs = await server.sqlInAll(
    "SELECT key, size FROM packs p WHERE EXISTS (SELECT 1 FROM blocks WHERE pack = p.id)",
  );
  expect(new Set(await server.objects())).toEqual(new Set(packs));
  const total = (rows) => rows.reduce((sum, { size }) => sum + size, 0);
  expect(total(await server.sqlInAll("SELECT stored_bytes AS size FROM owners"))).toBe(total(packs));
  // The owners stay for now: deleting one would also take what its sessions had leaked.
  for (const owner of owners) {
    for (const { id } of await owner.list("/v1/sessions")) await owner.send("DELETE", `/v1/sessions/${id}`);
  }
  await server.sweep();
  expect(await leftovers(server)).toEqual({});
  await emptyStore(server);
  return points;
}
