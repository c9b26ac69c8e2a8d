// What `cairn doctor` makes of the figures that a deployment gives.
import type { DatabaseStatus, Health, Status } from "../../client/index.js";
import type { FailureCode } from "../base/errors.js";
import { formatBytes, plural } from "../base/text.js";

export interface Finding {
  check: string;
  /** Only `failed` makes the command fail. */
  state: "ok" | "warning" | "failed";
  message: string;
  /** What to do about a warning or a failure. */
  fix?: string;
  /** The error's code, if a request failed. */
  code?: FailureCode;
  milliseconds?: number;
}

/** A D1 call takes about 30 ms within its region, and 200 ms from far away. */
const FAR_DATABASE_MS = 100;
/** The sweep runs every minute, but Cloudflare may take 15 to start a new cron trigger. */
const LATE_MINUTES = 20;
/** Four fifths of D1's 10 GB. */
const NEARLY_FULL_BYTES = 8e9;
const FEW_DAYS_LEFT = 14;

const MAKE_ROOM =
  "Move owners to another database (docs/databases.md), shorten the retention window, or delete sessions.";
const CHECK_THE_CRON = "Check the Worker's cron trigger and its log. `npm run deploy` sets the trigger.";

const ok = (check: string, message: string): Finding => ({ check, state: "ok", message });
const warning = (check: string, message: string, fix: string): Finding => ({ check, state: "warning", message, fix });
const failed = (check: string, message: string, fix: string): Finding => ({ check, state: "failed", message, fix });

export function judgeLatency(health: Partial<Health>, roundTripMs: number): Finding[] {
  const { version, versionId, databaseMs, bucketMs = 0 } = health;
  const roundTrip = { ...ok("round trip", `${roundTripMs} ms for /health`), milliseconds: roundTripMs };
  if (databaseMs === undefined)
    return [warning("service", "It is too old to tell its version and D1's latency", "Deploy again."), roundTrip];
  const database = `${databaseMs} ms a call`;
  const far = 'The Worker may be far from its database. See "The region" in docs/deployment.md.';
  return [
    ok("service", `Cairn ${version}${versionId ? `, upload ${versionId}` : ""}`),
    roundTrip,
    { ...(databaseMs > FAR_DATABASE_MS ? warning("D1", database, far) : ok("D1", database)), milliseconds: databaseMs },
    { ...ok("R2", `${bucketMs} ms a call`), milliseconds: bucketMs },
  ];
}

/** `now` is the server's time. */
export function judgeStatus(status: Status, now: number): Finding[] {
  // The first release gives only the size of its one database.
  const { databases = [{ number: 1, bytes: status.databaseBytes }] } = status;
  const findings = [judgeSweep(status, now)];
  if (status.damage.logs > 0) {
    const fix = `Run \`cairn verify --deep\` as each of these owners: ${status.damage.owners.join(", ")}.`;
    findings.push(failed("damage", `Found in ${plural(status.damage.logs, "log")}`, fix));
  }
  for (const { id } of status.keys.filter((key) => key.state === "missing" && key.packs + key.tails > 0))
    findings.push(failed("encryption", `Stored data needs the key ${id}`, "Put it back in CAIRN_ENCRYPTION_KEYS."));
  if (status.bucket?.problem)
    findings.push(failed("bucket", status.bucket.problem, 'See "Copies of the database" in docs/operations.md.'));
  const nameOf = (number: number): string => (databases.length > 1 ? `database ${number}` : "database");
  return [...findings, ...databases.flatMap((database) => judgeDatabase(nameOf(database.number), database) ?? [])];
}

function judgeDatabase(
  check: string,
  { problem, bytes, full, daysLeft, moves }: Partial<DatabaseStatus>,
): Finding | undefined {
  if (problem) return failed(check, problem, "Its owners are not served. The server's log says why.");
  const holds = `It holds ${formatBytes(bytes ?? 0)}`;
  if (full) return failed(check, `${holds}, and refuses saves`, MAKE_ROOM);
  if (moves?.length) {
    const fix = "`cairn admin owners move` shows how far it has come, or cancels it.";
    return warning(check, `Its sweep waits for the move of ${moves.map(({ owner }) => owner).join(", ")}`, fix);
  }
  if ((daysLeft ?? Infinity) < FEW_DAYS_LEFT)
    return warning(check, `${holds}, and is full in ${daysLeft} days`, MAKE_ROOM);
  return (bytes ?? 0) > NEARLY_FULL_BYTES ? warning(check, `${holds} of 10 GB`, MAKE_ROOM) : undefined;
}

function judgeSweep({ lastSweep, oldestOverdue, databases }: Status, now: number): Finding {
  const minutesSince = (time: string): number => Math.max(0, Math.floor((now - Date.parse(time)) / 60_000));
  const waited = oldestOverdue ? minutesSince(oldestOverdue.since) : 0;
  if (!lastSweep) {
    if (waited > LATE_MINUTES) return failed("sweep", "It has never run, and work is waiting", CHECK_THE_CRON);
    return warning("sweep", "It has not run yet", "A new cron trigger may take 15 minutes to start. Check again then.");
  }
  const age = minutesSince(lastSweep.at);
  const last = `It last ran ${age === 0 ? "under a minute" : plural(age, "minute")} ago`;
  const waitsForMove = databases?.some(({ lastSweptAt, moves }) => lastSweptAt === lastSweep.at && moves.length > 0);
  if (age > LATE_MINUTES && !waitsForMove) return failed("sweep", last, CHECK_THE_CRON);
  if (lastSweep.failures > 0)
    return failed("sweep", `${last}, with ${plural(lastSweep.failures, "failure")}`, "The server's log says why.");
  if (waited > LATE_MINUTES && lastSweep.more)
    return warning("sweep", `${last}, and is ${plural(waited, "minute")} behind`, "Run `cairn admin sweep --all`.");
  return ok("sweep", last);
}
