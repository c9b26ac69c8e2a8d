// A power cut or a full disk can leave any file of the queue empty, zeroed or cut. Such a file is moved to the queue's
// `damaged` folder and then counts as absent, so that hooks go on saving. Its new name says what kind of file it was.
import { randomUUID } from "node:crypto";
import { mkdirSync, renameSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { namesIn, readIfThere } from "../../base/disk.js";
import { hasCode } from "../../base/errors.js";
import { isRecord } from "../../base/files.js";
import { plural } from "../../base/text.js";

/** What the loss of each kind of file means to the user. */
const LOSSES = {
  entry: "A queued checkpoint was damaged on this machine, and is lost",
  state: "The record of a conversation was damaged on this machine, and is rebuilt",
  sent: "The record of what was last sent was damaged on this machine, so more is sent once",
  position: "This machine's place in a session was damaged, and is found again",
  save: "The record of a `cairn save` was damaged on this machine",
};
export type FileKind = keyof typeof LOSSES;

/** Starts the name of a damaged file that the user has not been told of. */
const UNREPORTED = "new-";

/** The damaged files of one queue. */
export class DamagedFiles {
  private readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  /** Reads a file that holds a JSON object. It is undefined if the file is absent, or is damaged and so is moved here. */
  async readOrSetAside<Value>(path: string, kind: FileKind): Promise<Value | undefined> {
    const text = readIfThere(path)?.toString();
    if (text === undefined) return undefined;
    try {
      const value: unknown = JSON.parse(text);
      if (isRecord(value)) return value as Value;
    } catch {
      // Text that is not JSON is set aside below, like any other value that is not an object.
    }
    this.add(path, kind);
    return undefined;
  }

  add(path: string, kind: FileKind): void {
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    moveIfPresent(path, join(this.folder, `${UNREPORTED}${kind}.${randomUUID().slice(0, 8)}.${basename(path)}`));
  }

  /** The former names of the damaged files of one kind. */
  namesOf(kind: FileKind): string[] {
    return namesIn(this.folder).flatMap((name) => (kindOf(name) === kind ? name.split(".").slice(2).join(".") : []));
  }

  /** What was lost, in one line for each kind of file. With `onlyNew`, each file is told of once. */
  report({ onlyNew = false } = {}): string[] {
    const names = namesIn(this.folder).filter((name) => !onlyNew || name.startsWith(UNREPORTED));
    for (const name of names) moveIfPresent(join(this.folder, name), join(this.folder, name.replace(UNREPORTED, "")));
    return [...new Set(names.map(kindOf))].map((kind) => {
      const count = names.filter((name) => kindOf(name) === kind).length;
      return `${LOSSES[kind]} (${plural(count, "file")} set aside in ${this.folder}).`;
    });
  }

  clear(): void {
    rmSync(this.folder, { recursive: true, force: true });
  }
}

const kindOf = (name: string): FileKind => name.replace(UNREPORTED, "").split(".")[0] as FileKind;

/** Another process may have moved the file first. */
function moveIfPresent(from: string, to: string): void {
  try {
    renameSync(from, to);
  } catch (error) {
    if (!hasCode(error, "ENOENT")) throw error;
  }
}
