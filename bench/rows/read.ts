import type { TestServer } from "../../test/harness/server.js";
import { History } from "../history.js";
import { median, meteredClient, millisecondsOf, operationsOf } from "../measures.js";
import { bytes, number, type Row, time } from "../report.js";
import { plainRequest, withBaseline, withCairn } from "../servers.js";
import { realText } from "../text.js";

const READS = 15;

/** Saves and sweeps a history, and counts a read of it. Neither the Worker nor this reader has a cache. */
export async function countRead(server: TestServer, history: History, saves: number, linesEach = 1) {
  const { cairn, options } = await meteredClient(server);
  const id = await history.saveSteps(cairn.session("read"), saves, linesEach);
  await server.sweep();
  const headers = { authorization: `Bearer ${options.token}` };
  const fetchPart = () => plainRequest(`${server.url}/v1/checkpoints/${id}/parts/history`, { headers });
  return { fetchPart, ...(await operationsOf(server, async () => history.check(await fetchPart()))) };
}

async function timeReads(fetchPart: () => Promise<Buffer>): Promise<number> {
  const times = [];
  for (let read = 0; read < READS; read++) times.push(await millisecondsOf(fetchPart));
  return median(times);
}

export const read: Row = async function* ({ scaled, times }) {
  const saves = scaled(2000);
  const history = new History(realText());
  const { r2Gets, d1Calls, cairn } = await withCairn(async (server) => {
    const counts = await countRead(server, history, saves);
    return { ...counts, cairn: times ? await timeReads(counts.fetchPart) : 0 };
  });
  yield {
    work: `A cold read after ${number(saves)} saves (${bytes(history.bytes.length)})`,
    result: `${r2Gets} R2 GETs, ${d1Calls} D1 calls`,
    target: "8 GETs",
    met: r2Gets <= 8,
  };
  if (!times) return;
  const baseline = await withBaseline(async ({ url }) => {
    await plainRequest(`${url}/read`, { method: "POST", body: history.bytes });
    history.check(await plainRequest(`${url}/read`));
    return timeReads(() => plainRequest(`${url}/read`));
  });
  yield {
    work: "Its time",
    result: `${time(cairn)}; baseline ${time(baseline)}: ${number(cairn / baseline, 1)} times`,
    target: "2.5 times",
    met: cairn <= 2.5 * baseline,
  };
};
