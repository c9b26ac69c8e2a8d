import type { TestServer } from "../../test/harness/server.js";
import { History } from "../history.js";
import { cronUntilDone, median, meteredClient, millisecondsOf, operationsOf, sum } from "../measures.js";
import { bytes, number, type Row, time } from "../report.js";
import { plainRequest, withBaseline, withCairn } from "../servers.js";
import { realText, type Text } from "../text.js";

const WARM_UP = 30;

async function savesLogged(server: TestServer) {
  return (await server.logLines()).filter(({ method, route }) => method === "POST" && route === "/v1/checkpoints");
}

/**
 * The mean counts of a save, with all packing. Each must be answered while its third D1 call, and any R2 call, is held
 * back: one that needed more would time out.
 */
export async function countSaves(server: TestServer, text: Text, saves: number) {
  const { cairn, sent } = await meteredClient(server);
  const session = cairn.session("save");
  const history = new History(text);
  const hold = { mode: "pause", times: Number.MAX_SAFE_INTEGER } as const;
  let id = "";
  const { rowsWritten } = await operationsOf(server, async () => {
    for (let step = 0; step < saves; step++) {
      await server.inject({ ...hold, store: "d1", skip: 2 }, { ...hold, store: "r2" });
      ({ id } = await session.save({ history: history.grow() }, { retries: 0 }));
      if ((await server.inject()) > 0) await server.idle();
    }
    await server.advance(600);
    await cronUntilDone(server);
  });
  const counts = { requests: sent.requests / saves, sentBytes: sent.bytes / saves, rowsWritten: rowsWritten / saves };
  history.check(await cairn.checkpoints.readPart(id, "history"));
  return counts;
}

export const save: Row = async function* ({ scaled }) {
  const saves = scaled(256);
  const { requests, sentBytes, rowsWritten } = await withCairn((server) => countSaves(server, realText(), saves));
  yield {
    work: `A 4 KB save, the mean of ${saves}`,
    result: `${requests} request of ${number(sentBytes)} B, answered after 2 D1 calls and no R2 call; ${number(rowsWritten, 1)} rows written`,
    target: "1 request, 2 D1 calls, no R2 call, 16 rows",
    met: requests === 1 && rowsWritten <= 16,
  };
};

/** The sizes take turns, so that a drift in the machine's speed falls on both. */
async function timeCairn(server: TestServer, sizes: number[], saves: number) {
  const { cairn } = await meteredClient(server);
  await new History(realText()).saveSteps(cairn.session("warm-up"), WARM_UP);
  const runs = sizes.map((size, index) => ({
    history: new History(realText(), size),
    session: cairn.session(`size-${index}`),
    id: "",
    whole: [],
    worker: [],
  }));
  for (let step = 0; step <= saves; step++) {
    for (const run of runs) {
      const history = run.history.grow();
      const whole = await millisecondsOf(async () => {
        run.id = (await run.session.save({ history })).id;
      });
      await server.idle();
      const { ms } = (await savesLogged(server)).at(-1);
      // The first save brings the history that the others add to.
      if (step === 0) continue;
      run.whole.push(whole);
      run.worker.push(ms);
    }
  }
  for (const { history, id } of runs) history.check(await cairn.checkpoints.readPart(id, "history"));
  // The Worker's clock counts whole milliseconds, too coarse for a median.
  return runs.map(({ whole, worker }) => ({ whole: median(whole), worker: sum(worker) / saves }));
}

async function timeBaseline({ url }: TestServer, size: number, saves: number): Promise<number> {
  for (let step = 0; step < WARM_UP; step++) await plainRequest(`${url}/warm-up`, { method: "POST", body: "x" });
  const history = new History(realText(), size);
  const times = [];
  for (let step = 0; step < saves; step++) {
    const body = history.grow();
    times.push(await millisecondsOf(() => plainRequest(`${url}/large`, { method: "POST", body })));
  }
  history.check(await plainRequest(`${url}/large`));
  return median(times);
}

export const largeSave: Row = async function* ({ scaled, times }) {
  if (!times) return;
  const size = scaled(10e6);
  const saves = Math.max(5, scaled(40));
  const [small, large] = await withCairn((server) => timeCairn(server, [100e3, size], saves));
  const baseline = await withBaseline((server) => timeBaseline(server, size, saves));
  yield {
    work: `A 4 KB save onto ${bytes(size)}`,
    result: `${time(large.whole)}; baseline ${time(baseline)}: ${number(baseline / large.whole, 1)} times as fast`,
    target: "10 times",
    met: baseline >= 10 * large.whole,
  };
  yield {
    work: "The Worker's time for it",
    result: `${time(large.worker)}; onto 100 KB ${time(small.worker)}: ${number(large.worker / small.worker, 2)} times`,
    target: "1.2 times",
    met: large.worker <= 1.2 * small.worker,
  };
};
