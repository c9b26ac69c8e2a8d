import { readFile } from "node:fs/promises";
import type { Cairn, SweepReport } from "../../client/index.js";
import { newClient } from "../base/client.js";
import { serverUrl } from "../base/config.js";
import { CliError, undefinedOn } from "../base/errors.js";
import { adminTokenPath } from "../server/data-folder.js";

const LOOPBACK = /^https?:\/\/(127\.0\.0\.1|localhost|\[::1\])(:|\/|$)/;

/** A client for the admin routes. Its token is CAIRN_ADMIN_TOKEN, else the one in a local server's data folder. */
export async function adminClient(options: { url?: string; data?: string }): Promise<Cairn["admin"]> {
  const url = await serverUrl(options.url);
  // The default data folder is used only for a loopback address, so that a local server's admin token is never sent to
  // another host by accident.
  const data = options.data ?? (LOOPBACK.test(url) ? ".cairn" : undefined);
  const token =
    process.env.CAIRN_ADMIN_TOKEN || (data && (await undefinedOn(readFile(adminTokenPath(data), "utf8"), "ENOENT")));
  if (token) return newClient({ url, token }).admin;
  throw new CliError("UNAUTHORIZED", `There is no admin token for ${url}`, "Set CAIRN_ADMIN_TOKEN, or give --data.");
}

/**
 * Runs the sweep once or, with `all`, until no work is left. Returns the last run's report and the counts of all runs.
 */
export async function runSweep(
  admin: Cairn["admin"],
  { all, dryRun }: { all?: boolean; dryRun?: boolean },
): Promise<{ report: SweepReport; totals: Map<string, number> }> {
  const totals = new Map<string, number>();
  let report: SweepReport;
  do {
    report = await admin.sweep({ dryRun });
    for (const [name, count] of Object.entries(report)) {
      if (typeof count === "number") totals.set(name, (totals.get(name) ?? 0) + count);
    }
    // The loop stops at a failure, because failed work stays due and the sweep would report more work for ever.
  } while (all && report.more && report.failures === 0);
  return { report, totals };
}
