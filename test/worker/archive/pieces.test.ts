import { noise, sha256 } from "../../harness/data.js";
import { expectError } from "../../harness/errors.js";
import { useServer } from "../../harness/server.js";
import { importing, seed, snapshot } from "./helpers.js";

const server = useServer();
const route = "/v1/sessions/run/export";
const start = (owner) => owner.ok("GET", `${route}?resumable=true`);
const piece = (owner, { id }, index, offset = 0) =>
  owner.send("GET", `${route}?id=${id}&piece=${index}&offset=${offset}`);

test("pieces join into the archive of their start, from any offset, while the session goes on", async () => {
  const [owner, other] = [await server.newOwner(), await server.newOwner()];
  await seed(owner);
  // Every slice counts as work, so a small part in many slices fills a piece.
  const blob = noise(1, 10_000);
  const base = await owner.save({
    session: "run/cut",
    parentSession: "run",
    parts: { p: { base64: blob.toString("base64") } },
  });
  const ops = Array.from({ length: 5000 }, (_, index) => [2 * index, 1]);
  const cut = await owner.save({ session: "run/cut", parts: { p: { text: "", delta: { base: base.id, ops } } } });
  await owner.ok("DELETE", `/v1/checkpoints/${base.id}`);
  const before = await snapshot(owner, "run");
  const bytes = await owner.part(cut.id, "p");
  const started = await start(owner);
  expect(started.pieces).toHaveLength(2);
  expectError(await piece(owner, started, 1), 400, "BAD_REQUEST", "piece 0");
  const first = (await piece(owner, started, 0)).bytes;

  await owner.save({ session: "run", parts: { history: { text: "more", append: true } } });
  await owner.ok("PUT", "/v1/sessions/run", { retention: { maxCount: 1 } });
  await server.sweep();
  expect(sha256((await piece(owner, started, 0, 777)).bytes)).toBe(sha256(first.subarray(777)));
  const archive = Buffer.concat([first, (await piece(owner, started, 1)).bytes]);
  expect(archive.length).toBe(started.size);
  expect((await importing(other, archive)).status).toBe(201);
  expect(await snapshot(other, "run")).toEqual(before);
  expect(await other.part((await other.ok("GET", "/v1/sessions/run%2Fcut")).head, "p")).toEqual(bytes);
  expectError(await piece(other, started, 0), 404, "NOT_FOUND");

  await server.advance(180);
  await server.sweep();
  expectError(await piece(owner, started, 1), 404, "NOT_FOUND", "expired");
  expect(await owner.list("/v1/checkpoints?session=run")).toHaveLength(1);
  expect(await server.sql("SELECT id FROM exports UNION SELECT id FROM uploads")).toEqual([]);
});

test("a piece gives nothing of a checkpoint that has been deleted", async () => {
  const owner = await server.newOwner();
  const { id } = await owner.save({ session: "run", notes: "secret" });
  const started = await start(owner);
  await owner.ok("DELETE", `/v1/checkpoints/${id}`);
  expectError(await piece(owner, started, 0), 404, "NOT_FOUND", "deleted");
});

test("the sweep leaves a session with maxCount alone during a plain export, and no longer", async () => {
  const [owner, other] = [await server.newOwner(), await server.newOwner()];
  await owner.ok("PUT", "/v1/sessions/run", { retention: { maxCount: 1 } });
  const save = (text) => owner.save({ session: "run", parts: { p: { text } } });
  await save("old");
  await server.inject({ mode: "pause", name: "export-sessions" });
  const answer = owner.send("GET", route);
  await server.paused();
  await save("new");
  await server.sweep();
  await server.inject();
  const { head } = (await importing(other, (await answer).bytes)).body;
  expect(String(await other.part(head, "p"))).toBe("old");
  await server.sweep();
  expect(await owner.list("/v1/checkpoints")).toHaveLength(1);
});
