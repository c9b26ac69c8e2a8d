/* The status of all databases as one. Counts are added up, and anything else is that of the database which is worst off. */
import { ApiError } from "../../protocol/errors.js";
import type { DatabaseStatus, KeyStatus, RotaStatus, Status } from "../../protocol/status.js";
import { type Context, logFailure } from "../platform/context.js";
import { inEachDatabase } from "../platform/databases.js";
import { DAMAGED_OWNERS, statusOfDatabase } from "./status.js";
import { joinReports } from "./sweep-reports.js";

const sum = <Item>(items: Item[], count: (item: Item) => number): number =>
  items.reduce((total, item) => total + count(item), 0);

/** Times in ISO 8601 sort as text. Null stands for never, which is the earliest. */
const earliest = (times: (string | null)[]): string | null =>
  times.includes(null) ? null : (times.toSorted()[0] ?? null);
const latest = (times: (string | null)[]): string | null => times.filter(Boolean).sort().at(-1) ?? null;

export async function getStatus(context: Context): Promise<Status> {
  const { results, errors } = await inEachDatabase(context, statusOfDatabase);
  const all = [...results.values()];
  const [first] = all;
  if (!first) throw errors.get(1);
  if (context.settings.databases.length === 1) return first;
  for (const error of errors.values()) logFailure(context, "status", error);

  const sweeps = all.flatMap(({ lastSweep }) => lastSweep ?? []);
  const [oldestOverdue = null] = all
    .flatMap((status) => status.oldestOverdue ?? [])
    .sort((a, b) => Date.parse(a.since) - Date.parse(b.since));
  const pending = (kind: keyof Status["pendingDeletions"]): number => sum(all, (one) => one.pendingDeletions[kind]);
  const rota = (name: keyof Status["verification"]): RotaStatus => joinRotas(all.map((one) => one.verification[name]));
  const keys = Map.groupBy(
    all.flatMap((one) => one.keys),
    ({ id }) => id,
  );
  return {
    lastSweep: sweeps.length === all.length ? joinReports(sweeps) : null,
    oldestOverdue,
    pendingDeletions: {
      owners: pending("owners"),
      sessions: pending("sessions"),
      revisions: pending("revisions"),
      logs: pending("logs"),
    },
    garbage: {
      objects: sum(all, ({ garbage }) => garbage.objects),
      bytes: sum(all, ({ garbage }) => garbage.bytes),
      goneAt: latest(all.map(({ garbage }) => garbage.goneAt)),
    },
    damage: {
      logs: sum(all, ({ damage }) => damage.logs),
      owners: [...new Set(all.flatMap(({ damage }) => damage.owners))].slice(0, DAMAGED_OWNERS),
    },
    verification: { written: rota("written"), all: rota("all") },
    keys: [...keys.values()].map((ofKey) => joinKey(ofKey, errors.size === 0)),
    bucket: worstBucket(results),
    databaseBytes: Math.max(...all.map(({ databaseBytes }) => databaseBytes)),
    databaseFull: all.some(({ databaseFull }) => databaseFull),
    databases: context.settings.databases.map(
      (number) => results.get(number)?.databases[0] ?? unanswered(number, errors.get(number)),
    ),
    window: (all.find(({ window }) => window.seconds !== window.settingSeconds) ?? first).window,
    graceSeconds: first.graceSeconds,
  };
}

function unanswered(number: number, error: unknown): DatabaseStatus {
  const problem = error instanceof ApiError ? error.message : "The database cannot be read. It may lack a migration";
  const unknown = { owners: null, bytes: null, bytesPerDay: null, daysLeft: null, lastSweptAt: null };
  return { number, problem, full: false, moves: [], ...unknown };
}

function joinRotas(rotas: RotaStatus[]): RotaStatus {
  return {
    startedAt: earliest(rotas.map(({ startedAt }) => startedAt)),
    progress: Math.min(...rotas.map(({ progress }) => progress)),
    bytes: sum(rotas, ({ bytes }) => bytes),
    lastEndedAt: earliest(rotas.map(({ lastEndedAt }) => lastEndedAt)),
  };
}

/** A key can be retired only once no database needs it, and one that did not answer may. */
function joinKey(ofKey: KeyStatus[], allAnswered: boolean): KeyStatus {
  const waits = ofKey.filter(({ retirable }) => !retirable).map(({ retirableAt }) => retirableAt);
  return {
    ...(ofKey[0] as KeyStatus),
    packs: sum(ofKey, ({ packs }) => packs),
    tails: sum(ofKey, ({ tails }) => tails),
    waitingPacks: sum(ofKey, ({ waitingPacks }) => waitingPacks),
    retirable: allAnswered && waits.length === 0,
    retirableAt: allAnswered && !waits.includes(null) ? latest(waits) : null,
  };
}

function worstBucket(statuses: Map<number, Status>): Status["bucket"] {
  for (const [number, { bucket }] of statuses)
    if (bucket.problem) return { state: bucket.state, problem: `Database ${number}: ${bucket.problem}` };
  const allHeld = [...statuses.values()].every(({ bucket }) => bucket.state === "held");
  return { state: allHeld ? "held" : "unclaimed", problem: null };
}
