import { readFile } from "node:fs/promises";
import type { Cairn, SweepReport } from "../../client/index.js";
import { newClient } from "../base/client.js";
import { serverUrl } from "../base/config.js";
import { CliError, failureOf, undefinedOn } from "../base/errors.js";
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

/** The database that was asked for, or else each one's number. A deployment with only one needs none. */
export async function chosenDatabases(
  admin: Cairn["admin"],
  asked: number | undefined,
): Promise<(number | undefined)[]> {
  if (asked !== undefined) return [asked];
  // The first release's status has no such list.
  const { databases = [] } = await admin.status();
  return databases.length > 1 ? databases.map(({ number }) => number) : [undefined];
}

/**
 * Runs the sweep in each database, once or, with `all`, until no work is left there. Returns the runs' reports as one. A
 * database that cannot be swept counts as a failure, and does not keep the others from their turn.
 */
export async function runSweep(
  admin: Cairn["admin"],
  { all, dryRun = false, database: asked }: { all?: boolean; dryRun?: boolean; database?: number },
  warn: (message: string) => void,
): Promise<Partial<SweepReport> & Pick<SweepReport, "more" | "failures">> {
  const databases = await chosenDatabases(admin, asked);
  const totals: Record<string, number> & { failures: number } = { failures: 0 };
  let report: SweepReport | undefined;
  let more = false;
  for (const database of databases) {
    try {
      do {
        report = await admin.sweep({ dryRun, database });
        for (const [name, count] of Object.entries(report))
          if (typeof count === "number") totals[name] = (totals[name] ?? 0) + count;
        // The loop stops at a failure, because failed work stays due and the sweep would report more work for ever.
      } while (all && report.more && report.failures === 0);
      more ||= report.more;
    } catch (error) {
      if (databases.length === 1) throw error;
      warn(`Database ${database} was not swept: ${failureOf(error).message}`);
      totals.failures++;
      more = true;
    }
  }
  return { ...report, ...totals, more };
}
