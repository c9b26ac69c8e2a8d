// What `cairn save` last saved from this machine's folders and files, so that `cairn flush` can save them again.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { hashOf, namesIn, statIfPresent } from "../../base/disk.js";
import { replaceFile } from "../../base/files.js";
import type { RuleOptions } from "../../workspace/capture/rules.js";
import type { Queue } from "./queue.js";

/** A folder or a file belongs to the record of the last save that took it, and to no other. */
export interface SaveRecord {
  session: string;
  checkpoint: string;
  /** From `tokenHashOf`. */
  credential: string;
  /** A volume has `rules` if it was captured by others than `options`, because the save did not name it. */
  volumes: { name: string; folder: string; digest: string; rules?: RuleOptions }[];
  /** The files that were saved as parts. `sha256` is the hash of the file on disk. */
  files: { name: string; path: string; sha256: string }[];
  /** The flags that a later save of the same folders repeats. */
  options: RuleOptions & { redact?: boolean; ttl?: number };
}

/** Keeps the name of a record within what file systems allow. */
const MOST_PATHS_IN_NAME = 16;

const folderOf = (queue: Queue): string => join(queue.root, "saves");
const keyOf = (path: string): string => hashOf(path).slice(0, 10);

export function pathsOf({ volumes, files }: Pick<SaveRecord, "volumes" | "files">): string[] {
  return [...volumes.map(({ folder }) => folder), ...files.map(({ path }) => path)];
}

/** A record's file is named after its paths, so that one that is damaged still tells what it was about. */
function fileOf(queue: Queue, record: SaveRecord): string {
  return join(folderOf(queue), pathsOf(record).slice(0, MOST_PATHS_IN_NAME).map(keyOf).join("+"));
}

/** Whether a record was damaged that has a path which is neither among `captured` nor in another record. */
export async function hasLostSave(queue: Queue, captured: string[]): Promise<boolean> {
  const known = new Set([...captured, ...(await readSaves(queue)).flatMap(pathsOf)].map(keyOf));
  return queue.damaged.namesOf("save").some((name) => name.split("+").some((key) => !known.has(key)));
}

export async function readSaves(queue: Queue): Promise<SaveRecord[]> {
  const records = await Promise.all(
    namesIn(folderOf(queue)).map((name) =>
      queue.damaged.readOrSetAside<SaveRecord>(join(folderOf(queue), name), "save"),
    ),
  );
  return records.filter((record) => record !== undefined);
}

/** Stores a record. Its folders and files are taken out of the earlier ones, and so are files that no longer exist. */
export async function rememberSave(queue: Queue, record: SaveRecord): Promise<void> {
  const earlier = await readSaves(queue);
  const taken = pathsOf(record);
  await writeSave(queue, record);
  for (const old of earlier.filter((old) => fileOf(queue, old) !== fileOf(queue, record))) {
    const isReplaced = (name: string): boolean =>
      old.session === record.session && record.files.some((file) => file.name === name);
    const rest = {
      ...old,
      volumes: old.volumes.filter(({ folder }) => !taken.includes(folder)),
      files: old.files.filter(({ name, path }) => !taken.includes(path) && !isReplaced(name) && statIfPresent(path)),
    };
    if (pathsOf(rest).length === pathsOf(old).length) continue;
    await writeSave(queue, rest);
    if (fileOf(queue, rest) !== fileOf(queue, old)) forgetSave(queue, old);
  }
}

async function writeSave(queue: Queue, record: SaveRecord): Promise<void> {
  if (pathsOf(record).length > 0) await replaceFile(fileOf(queue, record), JSON.stringify(record));
}

export function forgetSave(queue: Queue, record: SaveRecord): void {
  rmSync(fileOf(queue, record), { force: true });
}
