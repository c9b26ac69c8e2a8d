import assert from "node:assert/strict";
import type { Cairn } from "../../src/client/index.js";
import { statusOf } from "../../test/harness/operations.js";
import type { TestServer } from "../../test/harness/server.js";
import { cloneSession } from "../clones.js";
import { cronUntilDone, meteredClient, operationsOf, sum } from "../measures.js";
import { number, type Row } from "../report.js";
import { withCairn } from "../servers.js";

/** Few enough for one pack, which is what `cloneSession` copies. */
const SESSION_LENGTH = 50;
const LOST_BY_EACH = 10;
const MONTH = 31 * 86_400_000;
/** A million a day. */
const A_MINUTE = 700;
const PAGE = 10;

const step = (session: string, index: number) => ({
  session,
  tags: ["step"],
  parts: { history: { text: `step ${index}\n`, append: true } },
});

function requests(cairn: Cairn, session: string, id: string): Record<string, () => Promise<unknown>> {
  const limit = PAGE;
  return {
    save: () => cairn.checkpoints.save(step(session, 0)),
    latest: () => cairn.sessions.latest(session, { include: ["parts"] }),
    checkpoints: () => cairn.checkpoints.list({ limit }).page(),
    "a session's checkpoints": () => cairn.checkpoints.list({ session, limit }).page(),
    "tagged checkpoints": () => cairn.checkpoints.list({ tag: ["step"], limit }).page(),
    sessions: () => cairn.sessions.list({ limit }).page(),
    ancestors: () => cairn.checkpoints.ancestors(id, { limit }).page(),
    children: () => cairn.checkpoints.children(id, { limit }).page(),
  };
}

/** The cron's work when the newest `sessions` clones each lose their oldest checkpoints. */
async function expire(server: TestServer, newest: number, sessions: number) {
  const chosen = `BETWEEN ${newest - sessions + 1} AND ${newest}`;
  await server.sql(
    `UPDATE checkpoints SET born_at = born_at - ${MONTH} WHERE session ${chosen} AND sequence <= ${LOST_BY_EACH}`,
  );
  await server.sql(`UPDATE sessions SET due_at = due_at - ${MONTH} WHERE id ${chosen}`);
  return operationsOf(server, async () => {
    const expired = sum((await cronUntilDone(server)).map((report) => report.checkpointsExpired));
    assert.equal(expired, sessions * LOST_BY_EACH);
  });
}

/** Grows one owner to each size in turn, and counts the rows that requests and the cron read there. */
export async function countGrowth(server: TestServer, sizes: number[], expiring: number) {
  const { cairn } = await meteredClient(server);
  for (let index = 0; index < SESSION_LENGTH; index++) await cairn.checkpoints.save(step("model", index));
  await server.sweep();
  const model = await cairn.sessions.latest("model", { include: ["parts"] });
  const stages = [];
  let clones = 0;
  for (const size of sizes) {
    await cloneSession(server, "model", clones + 1, size / SESSION_LENGTH);
    clones = size / SESSION_LENGTH;
    assert.equal((await server.sweep()).packsMissing, 0);
    // The cron is idle only once it has finished its round of verifying.
    while ((await statusOf(server)).verification.all.progress < 1) await server.cron();
    const session = `clone-${clones}`;
    const head = await cairn.sessions.latest(session, { include: ["parts"] });
    assert.deepEqual(head.parts, model.parts, "A clone does not read as its model does");

    const rowsRead: Record<string, number> = {};
    for (const [name, request] of Object.entries(requests(cairn, session, head.id))) {
      rowsRead[name] = (await operationsOf(server, request)).rowsRead;
    }
    rowsRead["an idle cron"] = (await operationsOf(server, () => cronUntilDone(server))).rowsRead;
    const expiry = await expire(server, clones, expiring / LOST_BY_EACH);
    rowsRead[`a cron that expires ${expiring}`] = expiry.rowsRead;
    stages.push({ rowsRead });
  }
  return stages;
}

/** The cron's D1 calls to pack the logs of so many sessions that have gone idle. */
export async function countPacking(server: TestServer, sessions: number): Promise<number> {
  const { cairn } = await meteredClient(server);
  await server.sweep();
  for (let index = 0; index < sessions; index++) await cairn.checkpoints.save(step(`idle-${index}`, index));
  await server.advance(600);
  const { d1Calls, r2Puts } = await operationsOf(server, () => cronUntilDone(server));
  assert.equal(r2Puts, sessions);
  return d1Calls;
}

export const growth: Row = async function* ({ scaled }) {
  const sizes = [scaled(200), scaled(2000)].map((sessions) => Math.max(sessions, PAGE + 2) * SESSION_LENGTH);
  sizes[1] = Math.max(sizes[1], 2 * sizes[0]);
  const sessions = scaled(A_MINUTE / LOST_BY_EACH);
  const [small, large] = await withCairn((server) => countGrowth(server, sizes, sessions * LOST_BY_EACH));
  const names = Object.keys(small.rowsRead);
  yield {
    work: `Rows read at ${number(sizes[0])} → ${number(sizes[1])} checkpoints`,
    result: names.map((name) => `${name} ${number(small.rowsRead[name])} → ${number(large.rowsRead[name])}`).join("; "),
    target: "Within a tenth",
    met: names.every((name) => large.rowsRead[name] <= 1.1 * small.rowsRead[name]),
  };
};
