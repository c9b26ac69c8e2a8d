import type { TestServer } from "../../test/harness/server.js";
import { number, type Row } from "../report.js";
import { withCairn } from "../servers.js";

/** A million a day. */
const A_MINUTE = 700;
const DAY = 86_400;
const WINDOW_DAYS = 30;
const FAR = { d1: 200, r2: 0 };

/**
 * One run of the cron, far from its database, in the worst minute of a store that saves `count` checkpoints a minute:
 * each is a session of its own. So `count` sessions expire, and as many go idle and must be packed.
 */
export async function farCronMinute(server: TestServer, count: number, ownerCount: number) {
  const owners = [];
  while (owners.length < ownerCount) owners.push(await server.newOwner());
  const saveAll = async (prefix: string) => {
    for (let index = 0; index < count; index++) {
      const save = { session: `${prefix}-${index}`, parts: { history: { text: `${prefix} ${index}\n` } } };
      await owners[index % ownerCount].ok("POST", "/v1/checkpoints", save);
    }
  };
  await saveAll("old");
  await server.sweep();
  await server.advance((WINDOW_DAYS - 1) * DAY);
  await saveAll("new");
  await server.advance(DAY + 600);

  await server.delay(FAR);
  const startedAt = await server.advance(0);
  await server.logLines();
  await server.cron();
  const seconds = ((await server.advance(0)) - startedAt) / 1000;
  await server.delay();
  const report = (await server.logLines()).find((line) => line.event === "sweep");
  return { owners, seconds, report };
}

export const cron: Row = async function* ({ scaled }) {
  const count = scaled(A_MINUTE);
  for (const owners of [1, count]) {
    const { seconds, report } = await withCairn((server) => farCronMinute(server, count, owners));
    yield {
      work: `One cron run at ${FAR.d1} ms a D1 call: ${count} sessions expire and ${count} go idle, of ${owners === 1 ? "one owner" : `${owners} owners`}`,
      result: `${report.checkpointsExpired} expired and ${report.logsPacked} packed, in ${report.queries} D1 calls and ${number(seconds)} s`,
      target: "No work is left",
      met: !report.more && report.checkpointsExpired === count && report.logsPacked === count,
    };
  }
};
