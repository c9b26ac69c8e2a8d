// D1 bills each row written. These are differences between two lengths, which leaves out what a session itself costs.
import { countRowsOverLife } from "../../bench/rows/save.js";
import { lifeOfThread } from "../../bench/rows/turn.js";
import { realText } from "../../bench/text.js";
import { useServer } from "../harness/server.js";

const server = useServer();

async function rowsOfOneMore(rowsOf: (count: number) => Promise<number>): Promise<number> {
  return ((await rowsOf(7)) - (await rowsOf(3))) / 4;
}

test("a turn of the plain graph writes at most 92 rows over its life", async () => {
  const rows = await rowsOfOneMore(async (turns) => (await lifeOfThread(server, turns)).operations.rowsWritten);
  expect(rows).toBeLessThanOrEqual(92);
});

test("a 4 KB save writes at most 19 rows over its life", async () => {
  const rows = await rowsOfOneMore(async (saves) => saves * (await countRowsOverLife(server, realText(), saves)));
  expect(rows).toBeLessThanOrEqual(19);
});
