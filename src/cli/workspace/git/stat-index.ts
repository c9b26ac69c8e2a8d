// Git compares thousands of files' stats with an index several times faster than Node can ask for them. So Cairn writes
// an index of its own, which holds only stats, and has git read it in an empty repository. The user's repository, with
// its settings, filters and marks, plays no part, and the folder need not be in one.
import { createHash } from "node:crypto";
import { type BigIntStats, mkdirSync, writeFileSync } from "node:fs";
import { devNull } from "node:os";
import { join } from "node:path";
import type { LocalStore } from "../local/store.js";
import { tryGit } from "./run.js";

/** Every entry names the empty file. Git takes an entry of size 0 that names another for changed. */
const EMPTY_FILE = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391";
const SECOND = 1_000_000_000n;
const OBJECT_AT = 40;
const FLAGS_AT = 60;
const PATH_AT = 62;

/** A regular file's entry, in version 2 of the format that `gitformat-index` describes. */
export function statIndexEntry(path: string, stats: BigIntStats): Buffer {
  const { ctimeNs, mtimeNs, dev, ino, uid, gid, size } = stats;
  const mode = stats.mode & 0o100n ? 0o100755n : 0o100644n;
  const times = [ctimeNs / SECOND, ctimeNs % SECOND, mtimeNs / SECOND, mtimeNs % SECOND];
  const pathBytes = Buffer.byteLength(path);
  // At least one zero follows the path, and fills the entry to a multiple of 8 bytes.
  const entry = Buffer.allocUnsafe((PATH_AT + pathBytes + 8) & ~7).fill(0);
  for (const [at, field] of [...times, dev, ino, mode, uid, gid, size].entries())
    entry.writeUInt32BE(Number(BigInt.asUintN(32, field)), 4 * at);
  entry.write(EMPTY_FILE, OBJECT_AT, "hex");
  entry.writeUInt16BE(Math.min(pathBytes, 0xfff), FLAGS_AT);
  entry.write(path, PATH_AT);
  return entry;
}

/** Puts an index of these entries into the store, and returns its hash. */
export function putStatIndex(store: LocalStore, entries: Buffer[]): string {
  for (const name of ["objects", "refs"]) mkdirSync(join(store.emptyRepository, name), { recursive: true });
  writeFileSync(join(store.emptyRepository, "HEAD"), "ref: refs/heads/none\n");

  const header = Buffer.from("DIRC\0\0\0\x02\0\0\0\0");
  header.writeUInt32BE(entries.length, 8);
  const sorted = entries.toSorted((a, b) => a.compare(b, PATH_AT, b.length, PATH_AT));
  const content = Buffer.concat([header, ...sorted]);
  return store.put([content, createHash("sha1").update(content).digest()]).sha256;
}

/**
 * The paths of a stored index whose files are gone, lie behind a symlink, or have another size, inode, or time of change
 * or of modification. Git may compare only the times' whole seconds. Undefined if git cannot tell.
 */
export async function changedSinceStatIndex(store: LocalStore, sha256: string): Promise<Set<string> | undefined> {
  const answer = tryGit(store.folder, ["diff-files", "-z", "--name-only"], {
    env: {
      GIT_DIR: store.emptyRepository,
      GIT_WORK_TREE: store.folder,
      GIT_INDEX_FILE: store.pathOf(sha256),
      GIT_CONFIG_GLOBAL: devNull,
      GIT_CONFIG_NOSYSTEM: "1",
    },
    settings: ["core.trustctime=true", "core.checkStat=default"],
    // Of a file that it may not look at, git only warns.
    failsOnWarning: true,
  });
  // Git does not verify an index's checksum.
  const isIntact = store.find(sha256) !== undefined;
  const paths = await answer;
  return isIntact && paths !== undefined ? new Set(paths.split("\0")) : undefined;
}
