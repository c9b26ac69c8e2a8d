import { expect, test } from "vitest";
import { smallFrames, writeArchive } from "../../harness/archive.js";
import { useServer } from "../../harness/server.js";
import { clientsOf, cuttingProxy, forNext, loseAnswer, messages } from "../support.js";

const server = useServer();

test("a session or a checkpoint streams from one owner to another, and only once", async () => {
  const [from, to] = [(await clientsOf(server))(), (await clientsOf(server))()];
  const session = from.session("a/run");
  const first = await session.save({ history: messages(2) });
  await session.save({ history: messages(3) });

  const archive = await new Response(await from.sessions.export("a/run")).blob();
  expect(await to.import(archive)).toMatchObject({ status: "imported", session: "a/run", checkpoints: 2 });
  expect((await to.import(archive)).status).toBe("duplicate");
  await to.import(await from.checkpoints.export(first.id), { session: "one" });
  expect((await to.session("a/run").load()).parts).toEqual({ history: messages(3) });
  expect((await to.session("one").load()).parts).toEqual({ history: messages(2) });
  await expect(from.sessions.export("missing")).rejects.toMatchObject({ code: "NOT_FOUND" });
});

test("an export that breaks goes on from the byte that it had reached, unless it may not retry", async () => {
  const connect = await clientsOf(server);
  await connect()
    .session("run")
    .save({ history: messages(10) });
  const url = await cuttingProxy(server.url, 4000, (response) => response.destroy());
  const read = async (options) =>
    new Response(await connect({ url, fetch: undefined }).sessions.export("run", options)).blob();
  await expect(read({ retries: 0 })).rejects.toMatchObject({ code: "NETWORK_ERROR" });
  const other = (await clientsOf(server))();
  await other.import(await read());
  expect((await other.session("run").load()).parts).toEqual({ history: messages(10) });
});

test("an import of several requests is seen through, even if its last answer is lost", async () => {
  const MIB = 1 << 20;
  const bytes = Array.from({ length: 66 }, (_, index) => ({ log: 0, bytes: Buffer.alloc(2 * MIB, index) }));
  const revisions = [{ records: [{ log: 0, base: null, recipe: [0, 132 * MIB], sha256: null }] }];
  const archive = writeArchive(smallFrames("large", { bytes, revisions }));
  const cairn = (await clientsOf(server))();
  const pending = [];
  const onPending = ({ status }) => {
    pending.push(status);
    forNext(1, cairn, loseAnswer);
  };
  const { head, checkpoints } = await cairn.import(archive, { onPending });
  expect([pending, checkpoints]).toEqual([["pending"], 1]);
  expect(await cairn.checkpoints.readPart(head, "state", { offset: 130 * MIB - 1, length: 2 })).toEqual(
    Uint8Array.of(64, 65),
  );
  expect(await cairn.usage()).toMatchObject({ sessions: 1, checkpoints: 1 });
});

test("an export's progress has its total, and one that ends quietly before that fails", async () => {
  const cairn = (await clientsOf(server))();
  await cairn.session("run").save({ history: messages(10) });
  const progress = [];
  const read = async () =>
    new Response(await cairn.sessions.export("run", { retries: 0, onProgress: (at) => progress.push(at) })).blob();
  const { size } = await read();
  expect(progress.at(-1)).toEqual({ bytes: size, total: size });
  cairn.wrap = async (send) => {
    const response = await send();
    return new Response((await response.blob()).slice(0, -1), response);
  };
  await expect(read()).rejects.toMatchObject({ code: "NETWORK_ERROR" });
});
