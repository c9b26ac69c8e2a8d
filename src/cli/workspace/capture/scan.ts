import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { readlinkSync, type Stats } from "node:fs";
import { workspacePathFault } from "../../../formats/workspace/paths.js";
import type { SkippedFile, WorkspaceEntry } from "../../../formats/workspace/types.js";
import { describeBytes, LIMITS } from "../../../protocol/limits.js";
import { hashOf, isOldEnoughToCache, RESTORE_TEMP_NAME, readChunks, statIfPresent } from "../../base/disk.js";
import { CliError, hasCode } from "../../base/errors.js";
import { privateFolders } from "../../base/folders.js";
import { hasSecretName, secretCheck, secretRulesDigest } from "../../secrets/files.js";
import type { UploadRules } from "../git/withhold.js";
import type { LocalStore, StoredObject } from "../local/store.js";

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
 * null for a secret that was left out. `mayBeSecret` is also set for a file that was allowed, and so was not checked.
 * `checkedBy` is the digest of the rules that checked it. `seenAt` is a time after those stats were first seen.
 */
export type CachedScan = [
  path: string,
  size: number,
  mtimeMs: number,
  ctimeMs: number,
  ino: number,
  sha256: string | null,
  mayBeSecret: boolean,
  checkedBy?: string,
  seenAt?: number,
];

export const readScanCache = (store: LocalStore): CachedScan[] => store.readJson<CachedScan[]>("scan") ?? [];
export const writeScanCache = (store: LocalStore, cache: CachedScan[]): void => store.writeJson("scan", cache);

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
  { finder, isAllowed, maxFileSize }: UploadRules,
): Promise<Scan> {
  const startedAt = Date.now();
  const scan: Scan = { entries: [], skipped: [], read: 0 };
  const digest = secretRulesDigest(finder);
  const cache = readScanCache(store);
  const before = new Map<string, CachedScan>();
  // A file that other rules checked is searched again, as after a new value in `.env`. It need not be stored again.
  const toCheckAgain = new Map<string, CachedScan>();
  for (const cached of cache) {
    const isValid = isAllowed(cached[0]) ? cached[5] !== null : cached[7] === digest;
    (isValid ? before : toCheckAgain).set(cached[0], cached);
  }
  const after: CachedScan[] = [];
  let cacheSavedAt = startedAt;
  const skip = (path: string, reason: string): void => void scan.skipped.push({ path, reason });
  const take = ({ path, mode }: FileToScan, cached: CachedScan): void => {
    const sha256 = cached[5];
    if (sha256 === null) skip(path, "secret");
    else scan.entries.push({ path, mode, size: cached[1], sha256 });
  };

  for (const file of findFiles(folder, paths, before, maxFileSize, skip)) {
    if (file.cached) {
      after.push(file.cached);
      take(file, file.cached);
      continue;
    }
    const { path, stats } = file;
    const isSecretText = (text: Buffer): boolean => !isAllowed(path) && finder.findSure(text) !== undefined;
    try {
      if (isSecretText(Buffer.from(path))) skip(path, "secret");
      else if (stats.isSymbolicLink()) {
        const target = readlinkSync(`${folder}/${path}`, "buffer");
        if (!isUtf8(target)) skip(path, "unsupported");
        else if (isSecretText(target)) skip(path, "secret");
        else scan.entries.push({ path, mode: 0o777, size: 0, sha256: hashOf(target), target: target.toString() });
      } else if (hasSecretName(path) && !isAllowed(path)) skip(path, "secret");
      else {
        const check = isAllowed(path) ? undefined : secretCheck(path, finder);
        const old = toCheckAgain.get(path);
        const stored = old?.[5] && isUnchanged(old, stats) ? { sha256: old[5], size: old[1] } : undefined;
        const object = copyUnlessSecret(`${folder}/${path}`, stats.size, store, check, stored);
        scan.read++;
        const { size = stats.size, sha256 = null } = object ?? {};
        const { mtimeMs, ctimeMs, ino } = stats;
        const [mayBeSecret, checkedBy] = [!object || !check, check && digest];
        const cached: CachedScan = [path, size, mtimeMs, ctimeMs, ino, sha256, mayBeSecret, checkedBy, Date.now()];
        if (size === stats.size && isOldEnoughToCache(stats, startedAt)) after.push(cached);
        take(file, cached);
      }
      if (Date.now() - cacheSavedAt > SAVE_CACHE_EVERY_MS) {
        writeScanCache(store, [...after, ...cache.filter((cached) => cached[0] > path)]);
        cacheSavedAt = Date.now();
      }
    } catch (error) {
      // An error is skipped only if it is about the user's file. Any other, such as a full disk under the store, ends
      // the scan.
      if ((error as NodeJS.ErrnoException).path !== `${folder}/${path}`) throw error;
      if (!hasCode(error, "ENOENT")) skip(path, "unreadable");
    }
  }
  if (scan.read > 0 || after.length !== cache.length) writeScanCache(store, after);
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
  const own = new Set(privateFolders());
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

class SecretFound extends Error {}

/**
 * Copies a file into the store, unless it is there already as `stored`. The very bytes that are copied are checked, so
 * a file that changes meanwhile cannot slip through. Returns undefined for a secret.
 */
function copyUnlessSecret(
  path: string,
  size: number,
  store: LocalStore,
  isSecret: ((chunk: Buffer) => boolean) | undefined,
  stored: StoredObject | undefined,
): StoredObject | undefined {
  const checked = function* (): Generator<Buffer> {
    for (const chunk of readChunks(path, size)) {
      if (isSecret?.(chunk)) throw new SecretFound();
      yield chunk;
    }
  };
  try {
    if (!stored) return store.put(checked());
    const hash = createHash("sha256");
    for (const chunk of checked()) hash.update(chunk);
    return hash.digest("hex") === stored.sha256 ? stored : store.put(checked());
  } catch (error) {
    if (error instanceof SecretFound) return undefined;
    throw error;
  }
}
