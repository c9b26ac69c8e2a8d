import type { Command } from "commander";
import type { DatabaseStatus, Status } from "../../client/index.js";
import { adminClient, chosenDatabases, runSweep } from "../actions/admin.js";
import { CliError } from "../base/errors.js";
import { formatBytes, formatDuration, formatTime, plural, table } from "../base/text.js";
import { defineOwners } from "./owners.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { fieldLines } from "./shared/lists.js";
import { databaseOption, dryRunOption } from "./shared/options.js";

export const admin: Definition = (command) => {
  command
    .description("Run a deployment. The token is CAIRN_ADMIN_TOKEN, or for a local server the one in its data folder.")
    .option("--data <folder>", "the data folder of `cairn serve` (default: .cairn)");
  defineOwners(command.command("owners"));
  defineSweep(command.command("sweep"));
  defineStatus(command.command("status"));
  defineClaim(command.command("claim"));
  addExamples(command, ["cairn admin status", "cairn admin owners create acme", "cairn admin sweep --all"]);
};

function defineSweep(command: Command): void {
  command
    .description("Run the cron job now: expire, collect, verify and pack")
    .option("--all", "run it until no work is left")
    .addOption(databaseOption("only this database"))
    .addOption(dryRunOption().conflicts("all"))
    .action(
      withContext(async (context, options: { all?: boolean; dryRun?: boolean; database?: number }) => {
        const admin = await adminClient(context.options);
        const report = await runSweep(admin, options, (message) => context.out.warn(message));
        const done = Object.entries(report).filter(([, count]) => typeof count === "number" && count > 0);
        const words = done.map(([name, count]) => [
          name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`),
          count,
        ]);
        context.out.result(report, () => [
          ...fieldLines(Object.fromEntries(words)),
          options.dryRun ? "Nothing was changed." : report.more ? "Work is left for another run." : "No work is left.",
        ]);
        if (report.failures > 0)
          throw new CliError("FAILED", "Some of the sweep's work failed", "The server's log says why.");
      }),
    );
  addExamples(command, ["cairn admin sweep --dry-run", "cairn admin sweep --all"]);
}

function defineClaim(command: Command): void {
  command
    .description("After restoring a database: repeat the revocations and moves, and claim the bucket for it")
    .option("--force", "claim it although another database still uses it, whose data will then be deleted")
    .addOption(databaseOption("only this database"))
    .action(
      withContext(async (context, { force, database: asked }: { force?: boolean; database?: number }) => {
        const admin = await adminClient(context.options);
        const claims: Status["bucket"][] = [];
        for (const database of await chosenDatabases(admin, asked)) claims.push(await admin.claim({ force, database }));
        const bucket = (claims.find(({ problem }) => problem) ?? claims[0]) as Status["bucket"];
        context.out.result(bucket, () => [
          bucket.problem ?? "The revocations are repeated, and the bucket is claimed.",
        ]);
      }),
    );
  addExamples(command, ["cairn admin claim"]);
}

function defineStatus(command: Command): void {
  command.description("Show how full each database is, whether the sweep keeps up, and which keys are in use").action(
    withContext(async (context) => {
      const status = await (await adminClient(context.options)).status();
      context.out.result(status, () => describeStatus(status));
    }),
  );
  addExamples(command, ["cairn admin status --json"]);
}

function describeWindow({ seconds, settingSeconds }: Status["window"]): string {
  const differs = seconds === settingSeconds ? "" : `, though the setting is ${formatDuration(settingSeconds)}`;
  return formatDuration(seconds) + differs;
}

function describeDatabase({
  number,
  problem,
  owners,
  bytes,
  full,
  bytesPerDay,
  daysLeft,
  moves,
}: DatabaseStatus): string[] {
  const growth = bytesPerDay === null ? "" : `${bytesPerDay < 0 ? "-" : ""}${formatBytes(Math.abs(bytesPerDay))}`;
  const notes = [
    ...(problem ? [problem] : []),
    ...(full ? ["full: saves are refused"] : []),
    ...moves.map(({ owner, state, startedAt }) => `${owner} ${state}, since ${formatTime(startedAt)}`),
  ];
  const size = bytes === null ? "" : formatBytes(bytes);
  return [String(number), String(owners ?? ""), size, growth, String(daysLeft ?? ""), notes.join("; ")];
}

function describeStatus(status: Status): string[] {
  const { lastSweep, oldestOverdue, garbage, damage } = status;
  const { all } = status.verification;
  const pending = Object.entries(status.pendingDeletions).filter(([, count]) => count > 0);
  const keys = status.keys.map(({ id, state, packs, tails, retirable, retirableAt }) => [
    ...[id ?? "(clear text)", state, String(packs), String(tails)],
    retirable ? "yes" : retirableAt ? formatTime(retirableAt) : "no",
  ]);
  return [
    ...fieldLines({
      "last sweep": lastSweep ? `${formatTime(lastSweep.at)}, ${plural(lastSweep.failures, "failure")}` : "never",
      overdue: oldestOverdue ? `${oldestOverdue.kind}, since ${formatTime(oldestOverdue.since)}` : "nothing",
      "not yet purged": pending.map(([kind, count]) => `${kind}: ${count}`).join(", ") || "nothing",
      garbage: `${plural(garbage.objects, "object")}, ${formatBytes(garbage.bytes)}`,
      "garbage gone at": garbage.goneAt && formatTime(garbage.goneAt),
      damage: damage.logs > 0 ? `${plural(damage.logs, "log")}, of ${damage.owners.join(", ")}` : "none found",
      verified: `${Math.round(all.progress * 100)}% of this round; the last ended ${all.lastEndedAt ? formatTime(all.lastEndedAt) : "never"}`,
      bucket: status.bucket.problem,
      window: describeWindow(status.window),
      "grace period": formatDuration(status.graceSeconds),
    }),
    "",
    ...table([
      ["DATABASE", "OWNERS", "SIZE", "A DAY", "DAYS LEFT", "NOTES"],
      ...status.databases.map(describeDatabase),
    ]),
    ...(keys.length > 0 ? ["", ...table([["KEY", "STATE", "PACKS", "TAILS", "RETIRABLE"], ...keys])] : []),
  ];
}
