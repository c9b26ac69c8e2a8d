import type { TestServer } from "../../test/harness/server.js";
import { History } from "../history.js";
import { cronUntilDone, meteredClient, operationsOf } from "../measures.js";
import { number, type Row } from "../report.js";
import { withCairn } from "../servers.js";
import { realText, type Text } from "../text.js";
import { lifeOf } from "./cost.js";

/**
 * The mean counts of a save, with all packing. Each but the session's first must be answered while its second D1 call,
 * and any R2 call, is held back: one that needed more would time out.
 */
export async function countSaves(server: TestServer, text: Text, saves: number) {
  const { cairn, sent } = await meteredClient(server);
  const session = cairn.session("save");
  const history = new History(text);
  const hold = { mode: "pause", times: Number.MAX_SAFE_INTEGER } as const;
  let id = "";
  const { rowsWritten } = await operationsOf(server, async () => {
    for (let step = 0; step < saves; step++) {
      await server.inject({ ...hold, store: "d1", skip: step === 0 ? 2 : 1 }, { ...hold, store: "r2" });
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

/** The rows that a save writes over its life, as the mean of one session. */
export async function countRowsOverLife(server: TestServer, text: Text, saves: number): Promise<number> {
  const { cairn } = await meteredClient(server);
  const { operations } = await lifeOf(server, saves, () => new History(text).saveSteps(cairn.session("life"), saves));
  return operations.rowsWritten / saves;
}

export const save: Row = async function* ({ scaled }) {
  const saves = scaled(256);
  const { requests, sentBytes, rowsWritten } = await withCairn((server) => countSaves(server, realText(), saves));
  yield {
    work: `A 4 KB save, the mean of ${saves}`,
    result: `${requests} request of ${number(sentBytes)} B, answered after 1 D1 call and no R2 call; ${number(rowsWritten, 1)} rows written`,
    target: "1 request, 1 D1 call, no R2 call, 16 rows",
    met: requests === 1 && rowsWritten <= 16,
  };
  const rows = await withCairn((server) => countRowsOverLife(server, realText(), saves));
  yield { work: "Its rows written over its life", result: number(rows, 1), target: "15", met: rows <= 15 };
};
