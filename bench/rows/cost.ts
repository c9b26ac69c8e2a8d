import assert from "node:assert/strict";
import type { TestServer } from "../../test/harness/server.js";
import { History } from "../history.js";
import {
  cronUntilDone,
  growthOf,
  meteredClient,
  type Operations,
  operationsOf,
  type Stored,
  sum,
} from "../measures.js";
import { number, type Row } from "../report.js";
import { plainRequest, withBaseline, withCairn } from "../servers.js";
import { realText } from "../text.js";

/** Dollars for a million of each, or for a GB kept a month, on Workers Paid past its allowances. */
const PRICES = { request: 0.3, rowWritten: 1, rowRead: 0.001, r2Put: 4.5, r2Get: 0.36, d1Gb: 0.75, r2Gb: 0.015 };
const DATABASE_BYTES = 10e9;
const RETENTION_DAYS = 30;
const DAY = 86_400;
/** Cairn's objects wait out a grace period as long as the retention. */
const CAIRN_R2_MONTHS = 2;

interface Life {
  operations: Operations;
  stored: Stored;
}

/** From the saves to the deletion of their last object, with sizes taken once the idempotency records have gone. */
export async function lifeOf(server: TestServer, checkpoints: number, save: () => Promise<unknown>): Promise<Life> {
  const after = async (seconds: number) => {
    await server.idle();
    await server.advance(seconds);
    return cronUntilDone(server);
  };
  let stored: Stored;
  const operations = await operationsOf(server, async () => {
    stored = await growthOf(server, async () => {
      await save();
      await after(600);
      await after(2 * DAY);
    });
    const expired = sum((await after(RETENTION_DAYS * DAY)).map((report) => report.checkpointsExpired));
    assert.equal(expired, checkpoints);
  });
  assert.deepEqual(await server.objects(), []);
  return { operations, stored };
}

async function cairnLife(server: TestServer, sessions: number, steps: number): Promise<Life> {
  const { cairn } = await meteredClient(server);
  const text = realText();
  return lifeOf(server, sessions * steps, async () => {
    for (let index = 0; index < sessions; index++) await new History(text).saveSteps(cairn.session(`s${index}`), steps);
  });
}

async function baselineLife(server: TestServer, sessions: number, steps: number): Promise<Life> {
  const text = realText();
  let stored: Stored;
  const operations = await operationsOf(server, async () => {
    stored = await growthOf(server, async () => {
      for (let index = 0; index < sessions; index++) {
        const history = new History(text);
        for (let step = 0; step < steps; step++) {
          await plainRequest(`${server.url}/s${index}`, { method: "POST", body: history.grow() });
        }
      }
    });
    await server.advance((RETENTION_DAYS + 1) * DAY);
    while ((await server.objects()).length > 0) await server.cron();
  });
  return { operations, stored };
}

function describeCost({ operations, stored }: Life, checkpoints: number, r2Months: number): string {
  const shares = {
    "D1 rows": (operations.rowsWritten * PRICES.rowWritten + operations.rowsRead * PRICES.rowRead) / checkpoints,
    "R2 calls": (operations.r2Puts * PRICES.r2Put + operations.r2Gets * PRICES.r2Get) / checkpoints,
    storage: (stored.d1 * PRICES.d1Gb + stored.r2 * PRICES.r2Gb * r2Months) / checkpoints / 1000,
    requests: PRICES.request,
  };
  const listed = Object.entries(shares).map(([name, dollars]) => `${name} ${number(dollars, 2)}`);
  return `$${number(sum(Object.values(shares)), 2)} (${listed.join(", ")})`;
}

export const cost: Row = async function* ({ scaled }) {
  for (const [sessions, steps] of [
    [scaled(10), 50],
    [1, scaled(500)],
  ]) {
    const checkpoints = sessions * steps;
    const cairn = await withCairn((server) => cairnLife(server, sessions, steps));
    const baseline = await withBaseline((server) => baselineLife(server, sessions, steps));
    yield {
      work: `A million 4 KB checkpoints in sessions of ${number(steps)}, kept ${RETENTION_DAYS} days`,
      result: `${describeCost(cairn, checkpoints, CAIRN_R2_MONTHS)}; baseline ${describeCost(baseline, checkpoints, 1)}`,
    };
    const each = cairn.stored.d1 / checkpoints;
    const capacity = DATABASE_BYTES / each;
    yield {
      work: "One D1 database of those",
      result: `${number(each)} B each: full at ${number(capacity / 1e6)} million, or ${number(capacity / RETENTION_DAYS / 1e6, 2)} million a day`,
    };
  }
};
