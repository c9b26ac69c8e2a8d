import { isUtf8 } from "node:buffer";
import { readlinkSync, type Stats } from "node:fs";
import { workspacePathFault } from "../../../formats/workspace/paths.js";
import type { SkippedFile, WorkspaceEntry } from "../../../formats/workspace/types.js";
import { describeBytes, LIMITS, MIB } from "../../../protocol/limits.js";
import { hashOf, RESTORE_TEMP_NAME, readChunks, realPath, statIfPresent } from "../../base/disk.js";
import { CliError, hasCode } from "../../base/errors.js";
import { cacheFolder, claudeConfigFolder, configFolder, stateFolder } from "../../base/folders.js";
import { hasSecretContent, hasSecretName } from "../../secrets/files.js";
import type { LocalStore, StoredObject } from "../local/store.js";
import { parsePatterns } from "./ignore-rules.js";
import type { ScanRules } from "./rules.js";

const DEFAULT_MAX_FILE_SIZE = 100 * MIB;
/**
 * How often a scan saves its cache. If a first capture takes longer than a hook may run, the next hook continues from
 * there.
 */
const SAVE_CACHE_EVERY_MS = 5000;

export interface Scan {
  /** Sorted by path. */
  entries: WorkspaceEntry[];
  skipped: SkippedFile[];
  /** How many files had to be read. */
  read: number;
}

/**
 * The result of reading one file. It is used again while the file's size, times and inode stay the same. `sha256` is
 * null for a secret that was left out.
 */
type CachedScan = [
  path: string,
  size: number,
  mtimeMs: number,
  ctimeMs: number,
  ino: number,
  sha256: string | null,
  secret: boolean,
];

/**
 * A file or a symlink, with its cached scan or else its stats. Stats are kept only for what has to be read, because
 * keeping thousands of them slows down garbage collection.
 */
type FileToScan = { path: string; mode: number } & ({ cached: CachedScan } | { cached?: undefined; stats: Stats });

/**
 * Makes the index entries for `paths`. Files that are new or have changed since the last scan are copied into the
 * store.
 */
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
  const cache = store.readJson<CachedScan[]>("scan") ?? [];
  const before = new Map<string, CachedScan>();
  for (const cached of cache) if (cached[5] !== null || !isWanted(cached[0])) before.set(cached[0], cached);
  const after: CachedScan[] = [];
  let cacheSavedAt = startedAt;
  const skip = (path: string, reason: string): void => void scan.skipped.push({ path, reason });
  const take = ({ path, mode }: FileToScan, cached: CachedScan): void => {
    const sha256 = cached[5];
    if (sha256 === null || (cached[6] && !isWanted(path))) skip(path, "secret");
    else scan.entries.push({ path, mode, size: cached[1], sha256 });
  };

  for (const file of findFiles(folder, paths, before, rules.maxFileSize ?? DEFAULT_MAX_FILE_SIZE, skip)) {
    if (file.cached) {
      after.push(file.cached);
      take(file, file.cached);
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
        const cached: CachedScan = [
          path,
          size,
          stats.mtimeMs,
          stats.ctimeMs,
          stats.ino,
          object?.sha256 ?? null,
          secret,
        ];
        if (size === stats.size && isOldEnoughToCache(stats, startedAt)) after.push(cached);
        take(file, cached);
      }
      if (Date.now() - cacheSavedAt > SAVE_CACHE_EVERY_MS) {
        store.writeJson("scan", [...after, ...cache.filter((cached) => cached[0] > path)]);
        cacheSavedAt = Date.now();
      }
    } catch (error) {
      // An error is skipped only if it is about the user's file. Any other, such as a full disk under the store, ends
      // the scan.
      if ((error as NodeJS.ErrnoException).path !== `${folder}/${path}`) throw error;
      if (!hasCode(error, "ENOENT")) skip(path, "unreadable");
    }
  }
  if (scan.read > 0 || after.length !== cache.length) store.writeJson("scan", after);
  return scan;
}

/** Finds the files and symlinks among `paths`, sorted by path, and checks their total size. It reads no content. */
function findFiles(
  folder: string,
  paths: Iterable<string>,
  before: Map<string, CachedScan>,
  maxFileSize: number,
  skip: (path: string, reason: string) => void,
): FileToScan[] {
  // These folders are never captured. Cairn's hold its tokens and its store, and Claude Code's holds its login and the
  // transcripts of every project.
  const own = new Set([configFolder(), stateFolder(), cacheFolder(), claudeConfigFolder()].map(realPath));
  const reachable = new Map([["", true]]);
  // Whether every folder above a path is a real folder. Git's index may name a file under a folder that has since
  // become a symlink, which could lead outside the workspace.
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
      const cached = before.get(path);
      const mode = stats.mode & 0o777;
      // A cached file's path was checked when it was first scanned, so it is not checked again.
      if (cached && isUnchanged(cached, stats) && stats.size <= maxFileSize) {
        files.push({ path, mode, cached });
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

function isUnchanged(cached: CachedScan, stats: Stats): boolean {
  const sameTimes = cached[2] === stats.mtimeMs && cached[3] === stats.ctimeMs;
  return cached[1] === stats.size && sameTimes && cached[4] === stats.ino && stats.isFile();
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

/**
 * Whether a file was last changed clearly before the scan began. A file changed within one tick of the file system's
 * clock could change again and keep the same times, so it is not cached. Times in whole seconds suggest a coarse clock.
 */
function isOldEnoughToCache({ ctimeMs }: Stats, startedAt: number): boolean {
  return ctimeMs < startedAt - (ctimeMs % 1000 === 0 ? 2000 : 25);
}
