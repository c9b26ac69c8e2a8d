/*
 * Sweeps several databases. D1 limits the queries of an invocation, so the Worker asks itself to sweep each one, through
 * a service binding. That also takes the sweep to its database: Cloudflare starts a cron anywhere in the world, but runs a
 * placed Worker's `fetch` where it is placed.
 */
import { ApiError } from "../../protocol/errors.js";
import type { SweepReport } from "../../protocol/sweep.js";
import { joinReports, noCounts } from "../operations/sweep-reports.js";
import { type Context, logFailure } from "../platform/context.js";
import { inDatabase, requireDatabase } from "../platform/databases.js";
import { inParallel } from "../platform/parallel.js";
import { isoTime, MINUTE } from "../platform/platform.js";
import { previewSweep } from "./preview.js";
import { SweepRun } from "./run.js";
import { sweep } from "./sweep.js";

/** Cloudflare allows 32 invocations of Workers for one request, its own included. */
const DATABASES_PER_INVOCATION = 30;
/** The sweeps may share an isolate's memory, and a request's six connections. */
const DATABASES_AT_ONCE = 6;
/** A service binding ignores the host. */
const SWEEP_URL = "https://cairn.invalid/v1/admin/sweep";

interface Options {
  eager: boolean;
  dryRun: boolean;
}

/** What the cron trigger runs. If there are too many databases for one invocation, they take turns by the minute. */
export async function runCron(context: Context): Promise<void> {
  const { databases } = context.settings;
  const turns = Math.ceil(databases.length / DATABASES_PER_INVOCATION);
  const turn = Math.floor(context.now() / MINUTE) % turns;
  const due = databases.filter((number) => number % turns === turn);
  await sweepEach(context, due, { eager: false, dryRun: false });
}

/** The admin's sweep, of one database or else of all. */
export function sweepOnRequest(context: Context, options: Options & { database?: number }): Promise<SweepReport> {
  const { databases } = context.settings;
  const only = databases.length === 1 ? (options.database ?? 1) : options.database;
  if (only !== undefined) {
    requireDatabase(context, only);
    return sweepHere(inDatabase(context, only), options);
  }
  if (databases.length <= DATABASES_PER_INVOCATION) return sweepEach(context, databases, options);
  throw new ApiError("BAD_REQUEST", `One request can sweep up to ${DATABASES_PER_INVOCATION} databases`, {
    hint: 'Give the parameter "database" for each in turn, as `cairn admin sweep` does.',
  });
}

const sweepHere = (database: Context, { eager, dryRun }: Options): Promise<SweepReport> =>
  dryRun ? previewSweep(database) : sweep(database, { eager });

/**
 * If the Worker has no binding to itself or no admin token, or a request fails, those databases are swept here, one after
 * the other and on one budget. That is slower, and safe even if the other sweep did run. It throws only if all fail.
 */
async function sweepEach(context: Context, databases: number[], options: Options): Promise<SweepReport> {
  const reports: SweepReport[] = [];
  const left: Context[] = [];
  await inParallel(
    databases.map((number) => inDatabase(context, number)),
    DATABASES_AT_ONCE,
    async (database) => {
      const report = await sweepThroughRequest(database, options).catch((error) => logFailure(context, "cron", error));
      if (report) reports.push(report);
      else left.push(database);
    },
  );
  // Each goes first in its turn, so that a busy one cannot keep the budget from the others for good.
  const start = Math.floor(context.now() / MINUTE) % left.length;
  const unfinished = { at: isoTime(context.now()), dryRun: options.dryRun, more: true, ...noCounts() };
  let failures = 0;
  for (const database of [...left.slice(start), ...left.slice(0, start)]) {
    try {
      reports.push(new SweepRun(database, false).hasBudget() ? await sweepHere(database, options) : unfinished);
    } catch (error) {
      if (++failures === databases.length) throw error;
      logFailure(context, "sweep", error);
      reports.push({ ...unfinished, failures: 1 });
    }
  }
  return joinReports(reports);
}

async function sweepThroughRequest(
  { env, settings, db }: Context,
  { eager, dryRun }: Options,
): Promise<SweepReport | undefined> {
  if (!env.SELF || !settings.adminToken) return undefined;
  const answer = await env.SELF.fetch(`${SWEEP_URL}?eager=${eager}&dryRun=${dryRun}&database=${db.number}`, {
    method: "POST",
    headers: { authorization: `Bearer ${settings.adminToken}` },
  });
  const text = await answer.text();
  if (answer.ok) return JSON.parse(text);
  throw new ApiError("UNAVAILABLE", `The Worker answered the request to sweep with status ${answer.status}`);
}
