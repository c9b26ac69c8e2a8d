import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Command } from "@langchain/langgraph";
import { SHAPES } from "../../bench/shapes.js";
import { CairnSaver } from "../../src/adapters/langgraph/index.js";
import { useServer } from "../harness/server.js";
import { withOldWorker } from "./old-worker.js";
import { FIXTURES } from "./stored.js";

const server = useServer();
const thread = (thread_id) => ({ configurable: { thread_id } });

test("the moments of threads that the first release wrote, pinned and restored are worked out", async () => {
  const owner = await server.newOwner();
  // The benchmark's graph `interrupt` after a turn and a half: its subgraph has drafted a message, and waits.
  const archive = readFileSync(join(FIXTURES, "waiting-thread-0.1.0.cairn"));
  const beforeSubgraph = async (session) =>
    (await owner.list(`/v1/checkpoints?session=${session}&namespace=&order=asc`)).find(({ step }) => step === 0);
  await withOldWorker(server, async () => {
    for (const session of ["forked", "pinned", "restored", "untouched"])
      await owner.ok("POST", `/v1/imports?session=${session}`, archive);
    await owner.ok("PATCH", `/v1/checkpoints/${(await owner.ok("GET", "/v1/sessions/pinned/latest")).id}`, {
      pinned: true,
    });
    await owner.ok("POST", `/v1/checkpoints/${(await beforeSubgraph("restored")).id}/restore`, {});
  });
  // This store was migrated before those threads came, so the migration's last statement is run again.
  await server.sql(readFileSync("migrations/0013_moments.sql", "utf8").trim().split("\n").at(-1));

  const saver = new CairnSaver({ url: server.url, token: owner.token });
  let drafts = 0;
  const graph = SHAPES.interrupt.compile({ checkpointer: saver, say: () => `draft ${++drafts}`, delta: false });
  const answer = async (config) => (await graph.invoke(new Command({ resume: "yes" }), config)).messages.length;

  expect(await answer(await saver.fork(thread("forked"), { threadId: "fork" }))).toBe(6);
  expect(drafts).toBe(0);

  const { key } = await beforeSubgraph("forked");
  const replay = await saver.fork(
    { configurable: { thread_id: "forked", checkpoint_id: key } },
    { threadId: "replay" },
  );
  for (const config of [replay, thread("restored")])
    expect((await graph.invoke(null, config)).__interrupt__).toHaveLength(1);
  expect(drafts).toBe(2);

  const finishedCall = (await owner.list("/v1/checkpoints?session=forked&order=asc")).find(
    ({ role }) => role === "call",
  );
  await expect(saver.cairn.checkpoints.fork(finishedCall.id, { session: "call" })).rejects.toThrow("were not recorded");

  // Only its pin may keep this one.
  await owner.ok("PUT", "/v1/sessions/pinned", { status: "completed" });
  await server.sweep();
  expect(await owner.ok("GET", "/v1/sessions/untouched")).toMatchObject({ status: "waiting" });
  await server.advance(31 * 86_400);
  await server.sweep();
  expect(await answer(thread("pinned"))).toBe(6);
  expect(await answer(thread("untouched"))).toBe(6);
  expect(drafts).toBe(2);
});
