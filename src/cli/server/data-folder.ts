import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { CliError, undefinedOn } from "../base/errors.js";
import { replaceFile } from "../base/files.js";
import { isRunning } from "../base/lock.js";

/** Locks the data folder for this process, because two servers on the same files would damage them. */
export async function lockDataFolder(data: string): Promise<void> {
  await mkdir(data, { recursive: true, mode: 0o700 });
  const lock = join(data, "serve.pid");
  const holder = Number(await undefinedOn(readFile(lock, "utf8"), "ENOENT"));
  if (holder > 0 && holder !== process.pid && isRunning(holder)) {
    throw new CliError(
      "FAILED",
      `Process ${holder} is already serving ${data}`,
      `Stop it, or give another --data. If that is no server, delete ${lock}.`,
    );
  }
  await writeFile(lock, String(process.pid));
  process.once("exit", () => rmSync(lock, { force: true }));
  // The folder holds the admin token and is often inside a repository, so git is told to ignore it.
  await undefinedOn(writeFile(join(data, ".gitignore"), "*\n", { flag: "wx" }), "EEXIST");
}

export const adminTokenPath = (data: string): string => join(data, "admin-token");

/** The folder's admin token, made at the first start. */
export async function readOrCreateAdminToken(data: string): Promise<string> {
  const kept = (await undefinedOn(readFile(adminTokenPath(data), "utf8"), "ENOENT"))?.trim();
  if (kept) return kept;
  const token = `cairn_admin_${randomBytes(24).toString("hex")}`;
  await replaceFile(adminTokenPath(data), `${token}\n`);
  return token;
}

/** How many databases the folder has from now on. That is recorded before any is made, and never falls. */
export async function keepDatabaseCount(data: string, asked: number | undefined): Promise<number> {
  const file = join(data, "databases");
  const inUse = Number((await undefinedOn(readFile(file, "utf8"), "ENOENT")) ?? 1);
  if (!Number.isInteger(inUse) || inUse < 1) throw new CliError("FAILED", `${file} must hold the number of databases`);
  if (asked === undefined || asked === inUse) return inUse;
  if (asked < inUse) {
    const hint = "Owners, tokens and shares may need any of them. Leave the option out to keep them all.";
    throw new CliError("USAGE", `--databases ${asked} is fewer than the ${inUse} that ${data} has`, hint);
  }
  await replaceFile(file, `${asked}\n`);
  return asked;
}
