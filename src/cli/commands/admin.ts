import type { Command } from "commander";
import type { Status } from "../../client/index.js";
import { adminClient, runSweep } from "../actions/admin.js";
import { CliError } from "../base/errors.js";
import { formatBytes, formatDuration, formatTime, plural, table } from "../base/text.js";
import { defineOwners } from "./owners.js";
import { addExamples, type Definition, withContext } from "./shared/definition.js";
import { fieldLines } from "./shared/lists.js";
import { dryRunOption } from "./shared/options.js";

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
    .addOption(dryRunOption().conflicts("all"))
    .action(
      withContext(async (context, { all, dryRun }: { all?: boolean; dryRun?: boolean }) => {
        const admin = await adminClient(context.options);
        const { report, totals } = await runSweep(admin, { all, dryRun });
        const done = [...totals].filter(([, count]) => count > 0);
        const words = done.map(([name, count]) => [
          name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`),
          count,
        ]);
        context.out.result({ ...report, ...Object.fromEntries(totals) }, () => [
          ...fieldLines(Object.fromEntries(words)),
          dryRun ? "Nothing was changed." : report.more ? "Work is left for another run." : "No work is left.",
        ]);
        if (report.failures > 0)
          throw new CliError("FAILED", "Some of the sweep's work failed", "The server's log says why.");
      }),
    );
  addExamples(command, ["cairn admin sweep --dry-run", "cairn admin sweep --all"]);
}

function defineClaim(command: Command): void {
  command
    .description("After restoring the database: repeat the revocations, and claim the bucket for it")
    .option("--force", "claim it although another database still uses it, whose data will then be deleted")
    .action(
      withContext(async (context, { force }: { force?: boolean }) => {
        const bucket = await (await adminClient(context.options)).claim({ force });
        context.out.result(bucket, () => [
          bucket.problem ?? "The revocations are repeated, and the bucket is claimed.",
        ]);
      }),
    );
  addExamples(command, ["cairn admin claim"]);
}

function defineStatus(command: Command): void {
  command.description("Show whether the sweep keeps up, what awaits deletion, and which keys are in use").action(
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
      database: `${formatBytes(status.databaseBytes)}${status.databaseFull ? ", which is full: saves are refused" : ""}`,
      bucket: status.bucket.problem,
      window: describeWindow(status.window),
      "grace period": formatDuration(status.graceSeconds),
    }),
    ...(keys.length > 0 ? ["", ...table([["KEY", "STATE", "PACKS", "TAILS", "RETIRABLE"], ...keys])] : []),
  ];
}
