import { readFile } from "node:fs/promises";
import type { Command } from "commander";
import type { Cairn, Status, SweepReport } from "../../client/index.js";
import { action, type Definition, examples } from "../frame/command.js";
import { serverUrl } from "../frame/config.js";
import { type Context, newClient } from "../frame/context.js";
import { CliError, unless } from "../frame/errors.js";
import { fieldLines } from "../frame/listing.js";
import { dryRunOption } from "../frame/options.js";
import { formatBytes, formatDuration, formatTime, plural, table } from "../frame/text.js";
import { adminTokenPath } from "../server/data-folder.js";
import { defineOwners } from "./owners.js";

const LOOPBACK = /^https?:\/\/(127\.0\.0\.1|localhost|\[::1\])(:|\/|$)/;

export const admin: Definition = (command) => {
  command
    .description("Run a deployment. The token is CAIRN_ADMIN_TOKEN, or for a local server the one in its data folder.")
    .option("--data <folder>", "the data folder of `cairn serve` (default: .cairn)");
  defineOwners(command.command("owners"), adminOf);
  defineSweep(command.command("sweep"));
  defineStatus(command.command("status"));
  examples(command, ["cairn admin status", "cairn admin owners create acme", "cairn admin sweep --all"]);
};

async function adminOf({ options }: Context): Promise<Cairn["admin"]> {
  const url = await serverUrl(options.url);
  // A local server's token goes to another host only if its folder was named.
  const data = options.data ?? (LOOPBACK.test(url) ? ".cairn" : undefined);
  const token =
    process.env.CAIRN_ADMIN_TOKEN || (data && (await unless(readFile(adminTokenPath(data), "utf8"), "ENOENT")));
  if (token) return newClient({ url, token }).admin;
  throw new CliError("UNAUTHORIZED", `There is no admin token for ${url}`, "Set CAIRN_ADMIN_TOKEN, or give --data.");
}

function defineSweep(command: Command): void {
  command
    .description("Run the cron job now: expire, collect and pack")
    .option("--all", "run it until no work is left")
    .addOption(dryRunOption().conflicts("all"))
    .action(
      action(async (context, { all, dryRun }: { all?: boolean; dryRun?: boolean }) => {
        const admin = await adminOf(context);
        const totals = new Map<string, number>();
        let report: SweepReport;
        do {
          report = await admin.sweep({ dryRun });
          for (const [name, count] of Object.entries(report)) {
            if (typeof count === "number") totals.set(name, (totals.get(name) ?? 0) + count);
          }
          // Work that fails stays to be done, so going on could take for ever.
        } while (all && report.more && report.failures === 0);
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
  examples(command, ["cairn admin sweep --dry-run", "cairn admin sweep --all"]);
}

function defineStatus(command: Command): void {
  command.description("Show whether the sweep keeps up, what awaits deletion, and which keys are in use").action(
    action(async (context) => {
      const status = await (await adminOf(context)).status();
      context.out.result(status, () => describeStatus(status));
    }),
  );
  examples(command, ["cairn admin status --json"]);
}

function describeStatus(status: Status): string[] {
  const { lastSweep, oldestOverdue, garbage, damage } = status;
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
      database: formatBytes(status.databaseBytes),
      "grace period": formatDuration(status.graceSeconds),
    }),
    ...(keys.length > 0 ? ["", ...table([["KEY", "STATE", "PACKS", "TAILS", "RETIRABLE"], ...keys])] : []),
  ];
}
