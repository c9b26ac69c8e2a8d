import { HumanMessage } from "@langchain/core/messages";
import type { TestServer } from "../../test/harness/server.js";
import { operationsOf } from "../measures.js";
import { number, type Row } from "../report.js";
import { cairnStore } from "../savers.js";
import { withCairn } from "../servers.js";
import { QUESTION, SHAPES } from "../shapes.js";
import { realText } from "../text.js";
import { lifeOf } from "./cost.js";

const CHECKPOINTS_PER_TURN = 3;
const PAUSE_SECONDS = 600;

/** A thread of the plain graph. `turn` runs its next turn. */
async function plainThread(server: TestServer) {
  const store = await cairnStore(server);
  const say = realText();
  const graph = SHAPES.plain.compile({ checkpointer: store.open(), say, delta: false });
  const config = { configurable: { thread_id: "turn" } };
  return { sent: store.sent, turn: () => graph.invoke({ messages: [new HumanMessage(say(QUESTION))] }, config) };
}

/**
 * The requests and the D1 calls of a thread's third turn, which all come one after another. And the D1 calls of a turn
 * after a pause, in which the Worker has forgotten the thread.
 */
export async function countTurn(server: TestServer) {
  const { sent, turn } = await plainThread(server);
  await turn();
  await turn();
  const before = sent.requests;
  const { d1Calls } = await operationsOf(server, turn);
  const requests = sent.requests - before;
  await server.advance(PAUSE_SECONDS);
  return { requests, d1Calls, d1CallsAfterPause: (await operationsOf(server, turn)).d1Calls };
}

/** What a thread of so many turns costs, from its first save to the deletion of its last object. */
export async function lifeOfThread(server: TestServer, turns: number) {
  const thread = await plainThread(server);
  return lifeOf(server, CHECKPOINTS_PER_TURN * turns, async () => {
    for (let done = 0; done < turns; done++) await thread.turn();
  });
}

export const turn: Row = async function* ({ scaled }) {
  const { requests, d1Calls, d1CallsAfterPause } = await withCairn(countTurn);
  yield { work: "A turn of the plain graph: requests", result: `${requests}`, target: "4", met: requests <= 4 };
  yield {
    work: "Its D1 calls, in sequence",
    result: `${d1Calls}; ${d1CallsAfterPause} after a pause of ${PAUSE_SECONDS / 60} minutes`,
    target: "5",
    met: Math.max(d1Calls, d1CallsAfterPause) <= 5,
  };

  const turns = scaled(50);
  const { operations, stored } = await withCairn((server) => lifeOfThread(server, turns));
  const [rows, d1] = [operations.rowsWritten / turns, stored.d1 / turns];
  yield {
    work: `Its rows written over its life, the mean of ${turns}`,
    result: `${number(rows)}, and ${number(operations.rowsRead / turns)} read`,
    target: "70",
    met: rows <= 70,
  };
  yield { work: "What it leaves in D1", result: `${number(d1)} B`, target: "2,000 B", met: d1 <= 2000 };
};
