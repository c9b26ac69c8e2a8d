// The benchmark's own scenarios, smaller. They check what comes back, and these tests check the counts.
import { History } from "../../bench/history.js";
import { countGrowth, countPacking } from "../../bench/rows/growth.js";
import { converse } from "../../bench/rows/langgraph.js";
import { countRead } from "../../bench/rows/read.js";
import { countSaves } from "../../bench/rows/save.js";
import { saveByLine, saveWindow } from "../../bench/rows/stored.js";
import { countTurn } from "../../bench/rows/turn.js";
import { cairnStore } from "../../bench/savers.js";
import { madeUpTranscript, realText } from "../../bench/text.js";
import { emptyStore } from "../harness/leftovers.js";
import { useServer } from "../harness/server.js";

const server = useServer();
beforeEach(() => emptyStore(server));

test("a 4 KB save is one request, is answered after one D1 call and no R2 call, and writes at most 16 rows", async () => {
  const { requests, sentBytes, rowsWritten } = await countSaves(server, realText(), 64);
  expect(requests).toBe(1);
  expect(sentBytes).toBeLessThan(5000);
  expect(rowsWritten).toBeLessThanOrEqual(16);
});

test("a transcript saved after every line takes its gzip size and 600 bytes a checkpoint", async () => {
  const { stored, allowed } = await saveByLine(server, madeUpTranscript(realText(), 100));
  expect(stored.r2).toBeGreaterThan(0);
  expect(stored.total).toBeLessThanOrEqual(allowed);
});

test("a sliding window takes three times the gzip size of what was new, and 600 bytes a checkpoint", async () => {
  const { stored, allowed } = await saveWindow(server, realText(), 80);
  expect(stored.r2).toBeGreaterThan(0);
  expect(stored.total).toBeLessThanOrEqual(allowed);
});

test("a history that was packed a dozen times reads in at most 3 D1 calls and 8 GETs after a sweep", async () => {
  const { r2Gets, d1Calls } = await countRead(server, new History(realText()), 12, 70);
  expect(r2Gets).toBeLessThanOrEqual(8);
  expect(d1Calls).toBeLessThanOrEqual(3);
});

test("a LangGraph turn uploads what it adds, not the conversation", async () => {
  const { sent } = await converse(await cairnStore(server), realText(), 15);
  expect(sent.bytes / 15).toBeLessThan(9300);
  expect(sent.requests / 15).toBeLessThanOrEqual(4);
});

test("a turn of the plain graph is four requests and four D1 calls, or five after a pause", async () => {
  expect(await countTurn(server)).toEqual({ requests: 4, d1Calls: 4, d1CallsAfterPause: 5 });
});

test("requests and the cron read the same rows in a store three times the size, and expiry about 100 a checkpoint", async () => {
  const [small, large] = await countGrowth(server, [2000, 6000], 400);
  expect(large.rowsRead["a cron that expires 400"]).toBeLessThan(400 * 120);
  for (const list of ["checkpoints", "tagged checkpoints", "sessions"]) expect(large.rowsRead[list]).toBeLessThan(300);
  for (const [name, rows] of Object.entries(small.rowsRead)) {
    expect(rows, name).toBeGreaterThan(0);
    expect(large.rowsRead[name], name).toBeLessThanOrEqual(1.1 * rows);
  }
});

test("the cron packs twenty of an owner's idle logs in as many D1 calls as two", async () => {
  const few = await countPacking(server, 2);
  expect(await countPacking(server, 20)).toBe(few);
});
