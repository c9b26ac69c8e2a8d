import { everything } from "../compatibility/stored.js";
import { emptyStore, leftovers } from "../harness/leftovers.js";
import { askToMove, move, saveInPack } from "../harness/moves.js";
import { useServer } from "../harness/server.js";
import { WAYS } from "./fault-sweep.js";

const server = useServer({}, { databases: 3 });

test.for(Object.entries(WAYS))(
  "a move whose nth storage call %s loses nothing, and is ended by a repeat, a sweep or a cancellation",
  { timeout: 600_000 },
  async ([, way], { annotate }) => {
    const owner = await server.newOwner();
    await saveInPack(owner, "s", { key: "k", attachments: { k: { write: { text: "pending" } } } });
    const [objects, expected] = [await server.objects(), await everything(owner)];
    const homeOf = async () => (await server.admin.ok("GET", `/v1/admin/owners/${owner.id}`)).database;
    let acknowledged = {};
    let points = 0;
    // With the clock stopped, one request makes the whole move, however slow the machine is.
    await server.delay({ d1: 0, r2: 0 });
    for (let fired = 1; fired > 0; points += Math.sign(fired)) {
      const from = await homeOf();
      const to = (from % 3) + 1;
      await server.advance(2);
      await server.inject({ ...way, skip: points });
      const { status, text } = await askToMove(server, owner.id, to);
      fired = await server.inject();
      const where = `at call ${points}: ${text}`;
      expect([200, 503], where).toContain(status);

      await server.newIsolate();
      expect((await everything(owner)).checkpoints, where).toEqual(expected.checkpoints);
      const metadata = { point: points };
      const written = await owner.send("PUT", "/v1/sessions/s", { metadata });
      if (written.status === 200) acknowledged = metadata;
      else expect(written.body.error.details.reason, where).toBe("moving");

      if (status === 503 && points % 3 === 0) await server.sweep();
      else await move(server, owner.id, status === 503 && points % 3 === 1 ? from : to);
      expect((await owner.ok("GET", "/v1/sessions/s")).metadata, where).toEqual(acknowledged);
      expect(await server.sqlInAll("SELECT frozen FROM owners"), where).toEqual([{ frozen: null }]);
    }
    expect(points).toBeGreaterThan(30);
    await server.sweep();
    expect((await everything(owner)).checkpoints).toEqual(expected.checkpoints);
    expect(await server.objects()).toEqual(expect.arrayContaining(objects));
    await emptyStore(server);
    await server.advance(3601);
    await server.sweep();
    expect(await leftovers(server)).toEqual({});
    await annotate(`${points} fault points`);
  },
);
