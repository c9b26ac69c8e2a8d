import { Cairn } from "../src/client/index.js";
import { isPack } from "../test/harness/production.js";
import type { TestServer } from "../test/harness/server.js";

export const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);
export const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1];

export async function millisecondsOf(work: () => unknown): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

/** A new owner's client, and a count of its requests and of the bytes in their bodies. */
export async function meteredClient(server: TestServer) {
  const { token } = await server.newOwner();
  const sent = { requests: 0, bytes: 0 };
  const options = {
    url: server.url,
    token,
    fetch: (url: string, init: RequestInit) => {
      sent.requests++;
      sent.bytes += Buffer.byteLength((init.body as string | Uint8Array) ?? "");
      return fetch(url, init);
    },
  };
  return { cairn: new Cairn(options), options, sent };
}

export interface Operations {
  d1Calls: number;
  rowsRead: number;
  rowsWritten: number;
  r2Gets: number;
  r2Puts: number;
  r2Calls: number;
}

/** What the Worker asks of D1 and R2 for some work, with what it does after its responses. */
export async function operationsOf(server: TestServer, work: () => Promise<unknown>): Promise<Operations> {
  await server.idle();
  await server.calls();
  await work();
  await server.idle();
  const calls = await server.calls();
  const count = (field: string, value: string): number => calls.filter((call) => call[field] === value).length;
  return {
    d1Calls: count("store", "d1"),
    rowsRead: sum(calls.map((call) => call.rowsRead)),
    rowsWritten: sum(calls.map((call) => call.rowsWritten)),
    r2Gets: count("op", "get"),
    r2Puts: calls.filter((call) => call.op === "put" && isPack(call)).length,
    r2Calls: count("store", "r2"),
  };
}

export interface Stored {
  d1: number;
  r2: number;
  total: number;
}

/** D1's pages in use and the bucket's objects, as the two stores report them. Cairn's own accounts play no part. */
async function storedNow(server: TestServer): Promise<Stored> {
  const database = await server.runtime.miniflare.getD1Database("DB");
  const d1 = (await database.prepare("SELECT 1").all()).meta.size_after;
  const r2 = sum((await server.objects()).map(({ size }) => size));
  return { d1, r2, total: d1 + r2 };
}

/** By how much some work makes the stores grow. */
export async function growthOf(server: TestServer, work: () => Promise<unknown>): Promise<Stored> {
  const before = await storedNow(server);
  await work();
  const after = await storedNow(server);
  return { d1: after.d1 - before.d1, r2: after.r2 - before.r2, total: after.total - before.total };
}

/** Fires the cron until a run leaves no work, and returns the reports of the runs. */
export async function cronUntilDone(server: TestServer) {
  const reports = [];
  do {
    await server.cron();
    reports.push((await server.logLines()).findLast(({ event }) => event === "sweep"));
    if (reports.at(-1).failures > 0 || reports.length > 100) throw new Error("The cron does not finish its work");
  } while (reports.at(-1).more);
  return reports;
}
