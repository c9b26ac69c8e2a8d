import { isUtf8 } from "node:buffer";
import { readlinkSync, type Stats } from "node:fs";
import { type SkippedFile, type WorkspaceEntry, workspacePathFault } from "../../client/workspace-index.js";
import { describeBytes, LIMITS, MIB } from "../../protocol/limits.js";
import { claudeConfigFolder } from "../agents/claude/paths.js";
import { CliError, hasCode } from "../frame/errors.js";
import { cacheFolder, configFolder, stateFolder } from "../frame/files.js";
import { hashOf, inspect, PARTIAL_NAME, readChunks, realFolder } from "./disk.js";
import { parsePatterns } from "./ignore-rules.js";
import { hasSecretContent, hasSecretName } from "./secrets.js";
import type { LocalStore, StoredObject } from "./store.js";

export const DEFAULT_MAX_FILE_SIZE = 100 * MIB;

export interface ScanRules {
  /** Larger files are left out. */
  maxFileSize?: number;
  /** Patterns, as in `.gitignore`, for files to save although they look like secrets. */
  allowSecrets?: string[];
}

export interface Scan {
  /** Sorted by path. */
  entries: WorkspaceEntry[];
  skipped: SkippedFile[];
  /** How many files had to be read. */
  read: number;
}

/** What was found when a file last had this signature. A secret that was left out has no hash. */
type Known = [path: string, signature: string, sha256: string | null, secret: boolean];

/** Describes the files at `paths`, and copies into the store those that it has not seen as they are now. */
export async function scanFiles(
  folder: string,
  paths: Iterable<string>,
  store: LocalStore,
  rules: ScanRules,
): Promise<Scan> {
  const startedAt = Date.now();
  const scan: Scan = { entries: [], skipped: [], read: 0 };
  const files = findFiles(folder, paths, rules.maxFileSize ?? DEFAULT_MAX_FILE_SIZE, scan.skipped);
  const allowed = rules.allowSecrets?.length ? await parsePatterns(rules.allowSecrets) : undefined;
  const before = new Map(store.note<Known[]>("scan")?.map((known) => [known[0], known]));
  const after: Known[] = [];

  for (const [path, stats] of files) {
    const skip = (reason: string): number => scan.skipped.push({ path, reason });
    try {
      if (stats.isSymbolicLink()) {
        const target = readlinkSync(`${folder}/${path}`, "buffer");
        if (!isUtf8(target)) skip("unsupported");
        else scan.entries.push({ path, mode: 0o777, size: 0, sha256: hashOf(target), target: target.toString() });
        continue;
      }
      const wanted = allowed?.ignores(path) ?? false;
      if (!wanted && hasSecretName(path)) {
        skip("secret");
        continue;
      }
      const signature = `${stats.size} ${stats.mtimeMs} ${stats.ctimeMs} ${stats.ino}`;
      let known = before.get(path);
      let size = stats.size;
      if (known?.[1] !== signature || (wanted && known[2] === null)) {
        const { object, secret } = await copyFile(folder, path, stats, store, wanted);
        scan.read++;
        known = [path, signature, object?.sha256 ?? null, secret];
        size = object?.size ?? size;
      }
      if (size === stats.size && isSettled(stats, startedAt)) after.push(known);
      const [, , sha256, secret] = known;
      if (sha256 === null || (secret && !wanted)) skip("secret");
      else scan.entries.push({ path, mode: stats.mode & 0o777, size, sha256 });
    } catch (error) {
      // Only a fault of the user's file is a reason to go on: a full disk under the store is not.
      if ((error as NodeJS.ErrnoException).path !== `${folder}/${path}`) throw error;
      if (!hasCode(error, "ENOENT")) skip("unreadable");
    }
  }
  if (scan.read > 0 || after.length !== before.size) store.setNote("scan", after);
  return scan;
}

/** The files and symlinks among `paths`, sorted, before any is read. */
function findFiles(
  folder: string,
  paths: Iterable<string>,
  maxFileSize: number,
  skipped: SkippedFile[],
): [string, Stats][] {
  // Claude Code keeps its login, and every other project's transcripts, in its own folder.
  const own = new Set([configFolder(), stateFolder(), cacheFolder(), claudeConfigFolder()].map(realFolder));
  const reachable = new Map([["", true]]);
  // Git's index may name a file under what has since become a symlink, which could lead anywhere.
  const inRealFolder = (path: string): boolean => {
    const parent = path.slice(0, Math.max(0, path.lastIndexOf("/")));
    let real = reachable.get(parent);
    if (real === undefined) {
      const full = `${folder}/${parent}`;
      real = inRealFolder(parent) && parent !== PARTIAL_NAME && !own.has(full) && inspect(full)?.isDirectory() === true;
      reachable.set(parent, real);
    }
    return real;
  };

  const files: [string, Stats][] = [];
  let bytes = 0;
  for (const path of [...paths].sort()) {
    try {
      const stats = inRealFolder(path) && !`/${path}`.endsWith(`/${PARTIAL_NAME}`) && inspect(`${folder}/${path}`);
      if (!stats || stats.isDirectory()) continue;
      if (workspacePathFault(path) || !(stats.isFile() || stats.isSymbolicLink())) {
        skipped.push({ path, reason: "unsupported" });
      } else if (stats.isFile() && stats.size > maxFileSize) skipped.push({ path, reason: "too-large" });
      else {
        files.push([path, stats]);
        bytes += stats.size;
      }
    } catch (error) {
      if (!hasCode(error, "EACCES", "EPERM", "ENAMETOOLONG")) throw error;
      skipped.push({ path, reason: "unreadable" });
    }
  }
  checkVolumeSize(bytes);
  return files;
}

export function checkVolumeSize(bytes: number): void {
  if (bytes <= LIMITS.partBytes) return;
  const message = `Its files are over the limit of ${describeBytes(LIMITS.partBytes)} for one volume`;
  throw new CliError("TOO_LARGE", message, "Add ignore rules, lower --max-file-size, or save it as several volumes.");
}

async function copyFile(
  folder: string,
  path: string,
  { size }: Stats,
  store: LocalStore,
  evenIfSecret: boolean,
): Promise<{ object?: StoredObject; secret: boolean }> {
  const chunks = readChunks(`${folder}/${path}`, size);
  try {
    const first = chunks.next().value ?? Buffer.alloc(0);
    const secret = await hasSecretContent(path, first);
    if (secret && !evenIfSecret) return { secret };
    const all = function* (): Generator<Buffer> {
      yield first;
      yield* chunks;
    };
    return { object: store.put(all()), secret };
  } finally {
    chunks.return();
  }
}

/** A file changed within one tick of the file system's clock could change again and keep its signature. */
function isSettled({ ctimeMs }: Stats, startedAt: number): boolean {
  return ctimeMs < startedAt - (ctimeMs % 1000 === 0 ? 2000 : 25);
}
