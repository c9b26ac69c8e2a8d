import { useServer } from "../../harness/server.js";
import { exported, importing } from "../archive/helpers.js";

// An import keeps the archive's ids only on a server with one owner, so this test has a server of its own.
const server = useServer();

test("a base whose id comes back by an import while the save is under way is looked up anew", async () => {
  const owner = await server.newOwner();
  const base = await owner.save({ session: "a", parts: { doc: { text: "0123456789" } } });
  const archive = await exported(owner, "a");
  await owner.save({ session: "a", parts: { doc: { text: "other" } } });
  await server.inject({ mode: "pause", name: "insert-checkpoint" });
  const slow = owner.save({ session: "b", parts: { doc: { text: "", delta: { base: base.id, ops: [[0, 5]] } } } });
  await server.paused();
  await owner.ok("DELETE", `/v1/checkpoints/${base.id}`);
  await server.sweep();
  await importing(owner, archive, "?session=imported");
  expect((await owner.ok("GET", `/v1/checkpoints/${base.id}`)).session).toBe("imported");
  await server.inject();
  expect((await owner.send("GET", `/v1/checkpoints/${(await slow).id}/parts/doc`)).text).toBe("01234");
});
