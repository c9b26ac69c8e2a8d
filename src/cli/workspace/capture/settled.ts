// Between two hooks, few of a large folder's files change. Those that have stayed the same for a while are therefore
// "settled": they leave the scan's cache, and git is asked which of them have changed. The others' lines go into the
// index as they are, so that only the rest of the folder is scanned.
import { type BigIntStats, lstatSync } from "node:fs";
import { type FileLine, fileLineOf, sortedByPath } from "../../../formats/workspace/index-file.js";
import { MIB } from "../../../protocol/limits.js";
import { hashOf } from "../../base/disk.js";
import { privateFolders } from "../../base/folders.js";
import { tryGit } from "../git/run.js";
import { changedSinceStatIndex, putStatIndex, statIndexEntry } from "../git/stat-index.js";
import { digestOfRules, type UploadRules } from "../git/withhold.js";
import type { LocalStore } from "../local/store.js";
import { type CachedScan, readScanCache, type Scan, scanFiles, writeScanCache } from "./scan.js";

const JSON_NAME = "settled";
/** Settling looks at every file, so it waits until this many can be added or dropped. Scanning fewer costs little. */
export const FEWEST_TO_SETTLE = 250;
/** It is also done once the store keeps this much content only for files that have since changed. */
const MOST_OUTDATED_BYTES = 16 * MIB;
/**
 * Git may compare only whole seconds. Once a file has been seen unchanged for more than one, its next change falls in a
 * later second than its last, even if the file system has a clock of its own.
 */
export const SETTLES_AFTER_MS = 1100;

/** The settled files. Apart from `rules`, each field is the hash of an object in the store. */
interface SettledRecord {
  /** From `keyOf`. Under other rules, the files have to be judged again. */
  rules: string;
  /** A line of JSON with the files' paths and sizes, and then their lines. This name keeps their content in the store. */
  index: string;
  statIndex: string;
  /** Their entries of the scan's cache. */
  scans: string;
}

export interface Settled {
  record: SettledRecord;
  /** Undefined if git could not tell. */
  changed: Set<string> | undefined;
}

export type FolderScan = Omit<Scan, "entries"> & { lines: FileLine[] };

/** Asks git which settled files have changed. It works in another process, so call this early. */
export async function checkSettled(store: LocalStore): Promise<Settled | undefined> {
  const record = store.readJson<SettledRecord>(JSON_NAME);
  return record?.statIndex ? { record, changed: await changedSinceStatIndex(store, record.statIndex) } : undefined;
}

/** Gives the index's lines for `paths`, sorted. With `maySettle`, it spends time to make later calls quicker. */
export async function scanFolder(
  store: LocalStore,
  paths: Iterable<string>,
  rules: UploadRules,
  { settled, maySettle }: { settled: Settled | undefined; maySettle: boolean },
): Promise<FolderScan> {
  const known =
    settled?.changed && settled.record.rules === keyOf(rules) ? readLines(store, settled.record) : undefined;
  if (!known) unsettle(store);
  const rest = new Set(paths);
  const kept: FileLine[] = [];
  const outdated: FileLine[] = [];
  for (const line of known ?? []) {
    const isUnchanged = !settled?.changed?.has(line.path);
    // A settled file that is no longer among the paths has become ignored.
    if (isUnchanged && rest.delete(line.path)) kept.push(line);
    else outdated.push(line);
  }

  const { entries, ...scan } = await scanFiles(store.folder, rest, store, rules);
  const lines = sortedByPath(kept.concat(entries.map(fileLineOf)));
  if (maySettle && isWorthSettling(store, outdated)) await settle(store, lines, rules);
  return { ...scan, lines };
}

const keyOf = (rules: UploadRules): string => hashOf(JSON.stringify([digestOfRules(rules), privateFolders()]));

/** The lines that were last parsed for each folder, which a resident's next hook usually needs again. */
const parsedLines = new Map<string, { index: string; lines: FileLine[] }>();

/** Undefined if they are damaged. */
function readLines(store: LocalStore, { index }: SettledRecord): FileLine[] | undefined {
  const bytes = store.find(index);
  if (!bytes) return undefined;
  const parsed = parsedLines.get(store.folder);
  if (parsed?.index === index) return parsed.lines;
  const texts = bytes.toString().split("\n");
  const { paths, sizes }: { paths: string[]; sizes: number[] } = JSON.parse(texts.shift() as string);
  const lines = texts.map((text, at) => ({ path: paths[at] as string, size: sizes[at] as number, text }));
  parsedLines.set(store.folder, { index, lines });
  return lines;
}

function isWorthSettling(store: LocalStore, outdated: FileLine[]): boolean {
  if (outdated.reduce((sum, { size }) => sum + size, 0) > MOST_OUTDATED_BYTES) return true;
  return outdated.length + readScanCache(store).filter(canSettle).length >= FEWEST_TO_SETTLE;
}

function canSettle([, , mtimeMs, ctimeMs, , sha256, , , seenAt = ctimeMs]: CachedScan): boolean {
  // A file system that keeps only whole seconds may not move the time of change for a new mode either.
  const hasFineClock = ctimeMs % 1000 !== 0;
  // Git reads the content of a file whose time of modification is not before its index's.
  const hasPastTime = mtimeMs >= 0 && mtimeMs < Date.now() - SETTLES_AFTER_MS;
  return sha256 !== null && hasFineClock && hasPastTime && seenAt < Date.now() - SETTLES_AFTER_MS;
}

/** Gives the settled files back to the scan's cache. */
function unsettle(store: LocalStore): void {
  const record = store.readJson<SettledRecord>(JSON_NAME);
  const scans = record?.scans && store.find(record.scans);
  if (scans) writeScanCache(store, [...JSON.parse(scans.toString()), ...readScanCache(store)]);
  if (record) store.removeJson(JSON_NAME);
}

/** Settles those of a capture's files that can be, in place of the ones that were. */
async function settle(store: LocalStore, lines: FileLine[], rules: UploadRules): Promise<void> {
  // Without a git that works, the next capture would only undo this.
  if ((await tryGit(store.folder, ["version"], { failsOnWarning: true })) === undefined) return;
  unsettle(store);
  const cache = new Map(readScanCache(store).map((scan) => [scan[0], scan]));
  const files = lines.flatMap((line) => {
    const scan = cache.get(line.path);
    const stats = scan && canSettle(scan) && statsIfUnchanged(store.folder, scan, line);
    if (!stats) return [];
    cache.delete(line.path);
    return { ...line, scan, entry: statIndexEntry(line.path, stats) };
  });
  if (files.length === 0) return;

  const put = (text: string): string => store.put([Buffer.from(text)]).sha256;
  const columns = { paths: files.map(({ path }) => path), sizes: files.map(({ size }) => size) };
  const entries = files.map(({ entry }) => entry);
  store.writeJson(JSON_NAME, {
    rules: keyOf(rules),
    index: put([JSON.stringify(columns), ...files.map(({ text }) => text)].join("\n")),
    statIndex: putStatIndex(store, entries),
    scans: put(JSON.stringify(files.map(({ scan }) => scan))),
  } satisfies SettledRecord);
  const unsettled = lines.flatMap(({ path }) => (cache.has(path) ? [cache.get(path) as CachedScan] : []));
  writeScanCache(store, unsettled);
}

/** A file's stats, with times in nanoseconds as git keeps them, if it is still what was scanned and what `line` says. */
function statsIfUnchanged(folder: string, scan: CachedScan, line: FileLine): BigIntStats | undefined {
  const [path, size, mtimeMs, ctimeMs, ino, sha256] = scan;
  let stats: BigIntStats;
  try {
    stats = lstatSync(`${folder}/${path}`, { bigint: true });
  } catch {
    // The next scan finds out what has become of it.
    return undefined;
  }
  // A number of milliseconds is exact only to a fraction of a microsecond.
  const isAt = (ns: bigint, ms: number): boolean => Math.abs(Number(ns) / 1e6 - ms) < 0.001;
  const hasSameTimes = isAt(stats.mtimeNs, mtimeMs) && isAt(stats.ctimeNs, ctimeMs);
  const isSameFile = stats.isFile() && Number(stats.ino) === ino && Number(stats.size) === size;
  const present = fileLineOf({ path, mode: Number(stats.mode) & 0o777, size, sha256: sha256 ?? "" });
  return hasSameTimes && isSameFile && present.text === line.text ? stats : undefined;
}
