import { isUtf8 } from "node:buffer";
import { readlinkSync, type Stats } from "node:fs";
import { workspacePathFault } from "../../../formats/workspace/paths.js";
import type { SkippedFile, WorkspaceEntry } from "../../../formats/workspace/types.js";
import { describeBytes, LIMITS, MIB } from "../../../protocol/limits.js";
import { hashOf, RESTORE_TEMP_NAME, readChunks, realPath, statIfPresent } from "../../base/disk.js";
import { CliError, hasCode } from "../../base/errors.js";
import { cacheFolder, claudeConfigFolder, configFolder, stateFolder } from "../../base/folders.js";
import type { LocalStore, StoredObject } from "../local/store.js";
import { parsePatterns } from "./ignore-rules.js";
import type { ScanRules } from "./rules.js";
import { hasSecretContent, hasSecretName } from "./secrets.js";

const DEFAULT_MAX_FILE_SIZE = 100 * MIB;
/** So that a first capture which outlasts a hook's time goes on in the next hook, and does not start again. */
const SAVE_CACHE_EVERY_MS = 5000;

export interface Scan {
  /** Sorted by path. */
  entries: WorkspaceEntry[];
  skipped: SkippedFile[];
  /** How many files had to be read. */
  read: number;
}

/** What was found in a file when it last had this size, these times and this inode. A secret that was left out has no hash. */
type CachedScan = [
  path: string,
  size: number,
  mtimeMs: number,
  ctimeMs: number,
  ino: number,
  sha256: string | null,
  secret: boolean,
];

/** A file or a symlink. Nearly all are as they were, and keeping thousands of `Stats` would keep the collector busy. */
type FileToScan = { path: string; mode: number } & ({ known: CachedScan } | { known?: undefined; stats: Stats });

/** Describes the files at `paths`, and copies into the store those that it has not seen as they are now. */
export async function scanFiles(
  folder: string,
  paths: Iterable<string>,
  store: LocalStore,
  rules: ScanRules,
): Promise<Scan> {
  const startedAt = Date.now();
  const scan: Scan = { entries: [], skipped: [], read: 0 };
  const allowed = rules.allowSecrets?.length ? await parsePatterns(rules.allowSecrets) : undefined;
  const isWanted = (path: string): boolean => allowed?.ignores(path) ?? false;
  const cache = store.readRecord<CachedScan[]>("scan") ?? [];
  const before = new Map<string, CachedScan>();
  for (const known of cache) if (known[5] !== null || !isWanted(known[0])) before.set(known[0], known);
  const after: CachedScan[] = [];
  let cacheSavedAt = startedAt;
  const skip = (path: string, reason: string): void => void scan.skipped.push({ path, reason });
  const take = ({ path, mode }: FileToScan, known: CachedScan): void => {
    const sha256 = known[5];
    if (sha256 === null || (known[6] && !isWanted(path))) skip(path, "secret");
    else scan.entries.push({ path, mode, size: known[1], sha256 });
  };

  for (const file of findFiles(folder, paths, before, rules.maxFileSize ?? DEFAULT_MAX_FILE_SIZE, skip)) {
    if (file.known) {
      after.push(file.known);
      take(file, file.known);
      continue;
    }
    const { path, stats } = file;
    try {
      if (stats.isSymbolicLink()) {
        const target = readlinkSync(`${folder}/${path}`, "buffer");
        if (!isUtf8(target)) skip(path, "unsupported");
        else scan.entries.push({ path, mode: 0o777, size: 0, sha256: hashOf(target), target: target.toString() });
      } else if (hasSecretName(path) && !isWanted(path)) skip(path, "secret");
      else {
        const { object, secret } = await copyFile(folder, path, stats, store, isWanted(path));
        scan.read++;
        const size = object?.size ?? stats.size;
        const known: CachedScan = [path, size, stats.mtimeMs, stats.ctimeMs, stats.ino, object?.sha256 ?? null, secret];
        if (size === stats.size && isOldEnoughToCache(stats, startedAt)) after.push(known);
        take(file, known);
      }
      if (Date.now() - cacheSavedAt > SAVE_CACHE_EVERY_MS) {
        store.writeRecord("scan", [...after, ...cache.filter((known) => known[0] > path)]);
        cacheSavedAt = Date.now();
      }
    } catch (error) {
      // Only a fault of the user's file is a reason to go on: a full disk under the store is not.
      if ((error as NodeJS.ErrnoException).path !== `${folder}/${path}`) throw error;
      if (!hasCode(error, "ENOENT")) skip(path, "unreadable");
    }
  }
  if (scan.read > 0 || after.length !== cache.length) store.writeRecord("scan", after);
  return scan;
}

/** The files and symlinks among `paths`, sorted, before any is read. */
function findFiles(
  folder: string,
  paths: Iterable<string>,
  before: Map<string, CachedScan>,
  maxFileSize: number,
  skip: (path: string, reason: string) => void,
): FileToScan[] {
  // Claude Code keeps its login, and every other project's transcripts, in its own folder.
  const own = new Set([configFolder(), stateFolder(), cacheFolder(), claudeConfigFolder()].map(realPath));
  const reachable = new Map([["", true]]);
  // Git's index may name a file under what has since become a symlink, which could lead anywhere.
  const inRealFolder = (path: string): boolean => {
    const parent = path.slice(0, Math.max(0, path.lastIndexOf("/")));
    let real = reachable.get(parent);
    if (real === undefined) {
      const full = `${folder}/${parent}`;
      real =
        inRealFolder(parent) &&
        parent !== RESTORE_TEMP_NAME &&
        !own.has(full) &&
        statIfPresent(full)?.isDirectory() === true;
      reachable.set(parent, real);
    }
    return real;
  };

  const files: FileToScan[] = [];
  let bytes = 0;
  for (const path of [...paths].sort()) {
    try {
      const stats = inRealFolder(path) && statIfPresent(`${folder}/${path}`);
      if (!stats) continue;
      const known = before.get(path);
      const mode = stats.mode & 0o777;
      // Its name was checked when it became known.
      if (known && isUnchanged(known, stats) && stats.size <= maxFileSize) {
        files.push({ path, mode, known });
        bytes += stats.size;
      } else if (stats.isDirectory() || `/${path}`.endsWith(`/${RESTORE_TEMP_NAME}`)) continue;
      else if (workspacePathFault(path) || !(stats.isFile() || stats.isSymbolicLink())) skip(path, "unsupported");
      else if (stats.isFile() && stats.size > maxFileSize) skip(path, "too-large");
      else {
        files.push({ path, mode, stats });
        bytes += stats.size;
      }
    } catch (error) {
      if (!hasCode(error, "EACCES", "EPERM", "ENAMETOOLONG")) throw error;
      skip(path, "unreadable");
    }
  }
  checkVolumeSize(bytes);
  return files;
}

function isUnchanged(known: CachedScan, stats: Stats): boolean {
  const sameTimes = known[2] === stats.mtimeMs && known[3] === stats.ctimeMs;
  return known[1] === stats.size && sameTimes && known[4] === stats.ino && stats.isFile();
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
    const secret = hasSecretName(path) || (await hasSecretContent(path, first));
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

/** A file changed within one tick of the file system's clock could change again and keep its times. */
function isOldEnoughToCache({ ctimeMs }: Stats, startedAt: number): boolean {
  return ctimeMs < startedAt - (ctimeMs % 1000 === 0 ? 2000 : 25);
}
