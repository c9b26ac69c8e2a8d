import { base64, noise, sha256 } from "../harness/data.js";
import { emptyStore, leftovers, storedBlocks } from "../harness/leftovers.js";
import { useServer } from "../harness/server.js";
import { WAYS } from "./fault-sweep.js";

const server = useServer();
const [secret, kept] = [noise(1, 300), noise(2, 66_000)];
const part = (...pieces) => ({ base64: base64(Buffer.concat(pieces)) });

/** Leaves work for expiry, purging, collection, scrubbing, packing and the deletion of objects. */
async function prepare(owner, session) {
  await owner.save({ session, ttlSeconds: 1, parts: { p: part(secret, kept) } });
  const survivor = await owner.save({
    session,
    parts: { p: part(kept), q: { text: "a tail" }, r: { text: "another" } },
  });
  await owner.save({ session: "doomed", parts: { p: part(secret) } });
  await owner.ok("DELETE", "/v1/sessions/doomed");
  await server.advance(2);
  return survivor;
}

test.for(Object.entries(WAYS))(
  "a sweep whose nth storage call %s loses nothing, and the next one finishes its work",
  { timeout: 300_000 },
  async ([, way], { annotate }) => {
    const owner = await server.newOwner();
    let points = 0;
    for (let fired = 1; fired > 0; points += Math.sign(fired)) {
      const { id } = await prepare(owner, `s${points}`);
      const read = async () =>
        Object.values((await owner.ok("GET", `/v1/checkpoints/${id}?include=deltas`)).parts).map((one) =>
          sha256(one.base64),
        );
      const expected = [kept, "a tail", "another"].map((bytes) => sha256(base64(bytes)));
      await server.inject({ ...way, skip: points });
      const { status } = await server.admin.send("POST", "/v1/admin/sweep");
      await server.idle();
      fired = await server.inject();
      expect([200, 503], `at call ${points}`).toContain(status);
      expect(await read(), `at call ${points}`).toEqual(expected);

      await server.advance(3601);
      await server.sweep();
      expect(await read(), `after call ${points}`).toEqual(expected);
      expect(await leftovers(server), `after call ${points}`).toEqual({
        sessions: 1,
        heads: 1,
        checkpoints: 1,
        parts: 3,
        logs: 3,
        revisions: 3,
        packs: 3,
        blocks: 3,
        objects: 3,
        ownersWithUsage: 1,
      });
      expect((await storedBlocks(server)).includes(secret.subarray(100, 132))).toBe(false);
      await owner.ok("DELETE", `/v1/sessions/s${points}`);
    }
    expect(points).toBeGreaterThan(30);
    await emptyStore(server);
    expect(await leftovers(server)).toEqual({});
    await annotate(`${points} fault points`);
  },
);
