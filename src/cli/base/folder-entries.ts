import { type Dirent, readdirSync, statfsSync, statSync } from "node:fs";
import { isOldEnoughToCache } from "./disk.js";

/**
 * Linux's numbers for ext4, XFS, Btrfs, ZFS, F2FS, tmpfs and overlayfs. These change a folder's times whenever an entry
 * comes or goes, which a mounted bucket or network share may not.
 */
const KEEPS_FOLDER_TIMES = new Set([0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0xf2f52010, 0x01021994, 0x794c7630]);
const MOST_REMEMBERED = 20_000;

const remembered = new Map<string, { version: string; entries: Dirent[] }>();

/**
 * A folder's entries, or none if it is gone or closed to this user. While the folder is known to be unchanged it is not
 * read again, and the result is the same array.
 */
export function entriesOf(folder: string): readonly Dirent[] {
  try {
    const startedAt = Date.now();
    const stats = statSync(folder);
    const version = `${stats.dev} ${stats.ino} ${stats.ctimeMs}`;
    const known = remembered.get(folder);
    if (known?.version === version) return known.entries;
    const entries = readdirSync(folder, { withFileTypes: true });
    const canRemember = isOldEnoughToCache(stats, startedAt) && keepsFolderTimes(folder);
    if (canRemember && (known || remembered.size < MOST_REMEMBERED)) remembered.set(folder, { version, entries });
    return entries;
  } catch {
    return [];
  }
}

function keepsFolderTimes(folder: string): boolean {
  try {
    return KEEPS_FOLDER_TIMES.has(statfsSync(folder).type);
  } catch {
    // Some mounts and sandboxes do not tell. The folder's entries must not be lost to that.
    return false;
  }
}
