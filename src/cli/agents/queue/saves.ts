// What `cairn save` last saved from this machine's folders and files, so that `cairn flush` can save them again.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { hashOf, namesIn } from "../../base/disk.js";
import { replaceFile } from "../../base/files.js";
import type { RuleOptions } from "../../workspace/capture/rules.js";
import type { Queue } from "./queue.js";

/** A folder or a file belongs to the record of the last save that took it, and to no other. */
export interface SaveRecord {
  session: string;
  checkpoint: string;
  /** From `tokenHashOf`. */
  credential: string;
  volumes: { name: string; folder: string; digest: string }[];
  /** The files that were saved as parts. `sha256` is the hash of the file on disk. */
  files: { name: string; path: string; sha256: string }[];
  /** The flags that a later save of the same folders repeats. */
  options: RuleOptions & { redact?: boolean; ttl?: number };
}

const folderOf = (queue: Queue): string => join(queue.root, "saves");
const pathOf = (queue: Queue, { checkpoint }: SaveRecord): string => join(folderOf(queue), hashOf(checkpoint));

export async function readSaves(queue: Queue): Promise<SaveRecord[]> {
  const records = await Promise.all(
    namesIn(folderOf(queue)).map((name) =>
      queue.damaged.readOrSetAside<SaveRecord>(join(folderOf(queue), name), "save"),
    ),
  );
  return records.filter((record) => record !== undefined);
}

/** Stores a record, and takes its folders and files out of the earlier ones. */
export async function rememberSave(queue: Queue, record: SaveRecord): Promise<void> {
  const earlier = await readSaves(queue);
  await writeSave(queue, record);
  for (const old of earlier) {
    const isSameSession = old.session === record.session;
    const volumes = old.volumes.filter(({ folder }) => !record.volumes.some((one) => one.folder === folder));
    const files = old.files.filter(
      ({ name, path }) => !record.files.some((one) => one.path === path || (isSameSession && one.name === name)),
    );
    if (volumes.length + files.length < old.volumes.length + old.files.length)
      await writeSave(queue, { ...old, volumes, files });
  }
}

async function writeSave(queue: Queue, record: SaveRecord): Promise<void> {
  if (record.volumes.length + record.files.length === 0) forgetSave(queue, record);
  else await replaceFile(pathOf(queue, record), JSON.stringify(record));
}

export function forgetSave(queue: Queue, record: SaveRecord): void {
  rmSync(pathOf(queue, record), { force: true });
}
