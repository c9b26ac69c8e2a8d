import { createHash, randomUUID } from "node:crypto";
import { closeSync, mkdirSync, mkdtempSync, openSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { hashOf, hashOfFile, namesIn, readChunks, readIfThere, statIfPresent } from "../../base/disk.js";
import { LocalDamageError } from "../../base/errors.js";
import { stateFolder } from "../../base/folders.js";

const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;
/** An unused object is kept this long, because it may belong to a capture that another process has not finished. */
const GRACE_MS = 30 * MINUTE;
const ABANDONED_MS = 30 * DAY;
const QUEUED_PREFIX = "queued-";
const ONE_DAY_PREFIX = "brief-";

export interface StoredObject {
  sha256: string;
  size: number;
}

/**
 * This machine's copy of the content that was captured from one folder, or downloaded for it. It lets a capture be sent
 * after the files have changed again, and lets a restore verify everything before it writes anything.
 * - `objects/` holds the content, in files named by their SHA-256.
 * - `notes/` holds small JSON files. An object is kept while one names its hash, directly or through an index.
 * - `scratch/` holds temporary files.
 * - `git/` is an empty repository, in which git reads an index of Cairn's own.
 */
export class LocalStore {
  readonly folder: string;
  private readonly root: string;
  private readonly jsonPrefix: string;

  /** `folder` is a real path. */
  constructor(folder: string, jsonPrefix = "") {
    this.jsonPrefix = jsonPrefix;
    this.folder = folder;
    this.root = rootOf(folder);
    for (const name of ["objects", "notes", "scratch"])
      mkdirSync(join(this.root, name), { recursive: true, mode: 0o700 });
  }

  static exists(folder: string): boolean {
    return statIfPresent(rootOf(folder)) !== undefined;
  }

  /** The JSON file of this name from each folder's store that has it. */
  static readJsonOfAll<Value>(name: string): Value[] {
    return namesIn(storesFolder()).flatMap(
      (store) => readJsonAt<Value>(join(storesFolder(), store, "notes", name)) ?? [],
    );
  }

  /** The same store, with JSON files of its own for the repository at `path` in the folder. */
  forNested(path: string): LocalStore {
    return new LocalStore(this.folder, `git-${hashOf(path).slice(0, 16)}-`);
  }

  get emptyRepository(): string {
    return join(this.root, "git");
  }

  pathOf(sha256: string): string {
    return join(this.root, "objects", sha256);
  }

  put(chunks: Iterable<Uint8Array>): StoredObject {
    const writer = this.writer();
    try {
      for (const chunk of chunks) writer.write(chunk);
      return writer.finish();
    } finally {
      writer.close();
    }
  }

  /** Like `put`, for bytes that arrive over time. */
  async putAsync(source: (write: (chunk: Uint8Array) => void) => Promise<void>): Promise<StoredObject> {
    const writer = this.writer();
    try {
      await source(writer.write);
      return writer.finish();
    } finally {
      writer.close();
    }
  }

  private writer(): { write(chunk: Uint8Array): void; finish(): StoredObject; close(): void } {
    const temporary = join(this.root, "scratch", randomUUID());
    const file = openSync(temporary, "wx", 0o600);
    const hash = createHash("sha256");
    let size = 0;
    let finished = false;
    return {
      write: (chunk) => {
        writeFileSync(file, chunk);
        hash.update(chunk);
        size += chunk.length;
      },
      finish: () => {
        const sha256 = hash.digest("hex");
        renameSync(temporary, this.pathOf(sha256));
        finished = true;
        return { sha256, size };
      },
      close: () => {
        closeSync(file);
        if (!finished) rmSync(temporary, { force: true });
      },
    };
  }

  /** Whether the object is here and intact. */
  has({ sha256, size }: StoredObject): boolean {
    return statIfPresent(this.pathOf(sha256))?.size === size && hashOfFile(this.pathOf(sha256), size) === sha256;
  }

  /** The object, if it is here and intact. */
  find(sha256: string): Buffer | undefined {
    const bytes = readIfThere(this.pathOf(sha256));
    return bytes && hashOf(bytes) === sha256 ? bytes : undefined;
  }

  read(sha256: string): Buffer {
    return this.find(sha256) ?? this.failAsDamaged();
  }

  /**
   * Like `read`, in bounded memory. The hash is checked last, so a damaged object throws only after its bytes were
   * yielded.
   */
  *chunks({ sha256, size }: StoredObject): Generator<Buffer, void> {
    if (statIfPresent(this.pathOf(sha256))?.size !== size) this.failAsDamaged();
    const hash = createHash("sha256");
    for (const chunk of readChunks(this.pathOf(sha256), size)) {
      hash.update(chunk);
      yield chunk;
    }
    if (hash.digest("hex") !== sha256) this.failAsDamaged();
  }

  /** Reads one of the store's JSON files. A damaged one counts as absent, and what it held is worked out again. */
  readJson<Value>(name: string): Value | undefined {
    return readJsonAt(this.jsonPath(name));
  }

  writeJson(name: string, value: unknown): void {
    const temporary = join(this.root, "scratch", randomUUID());
    writeFileSync(temporary, JSON.stringify(value), { mode: 0o600 });
    renameSync(temporary, this.jsonPath(name));
  }

  removeJson(name: string): void {
    rmSync(this.jsonPath(name), { force: true });
  }

  /**
   * Keeps an index and the objects that it names. Returns the name of a JSON file, whose removal releases them. Unless
   * `queued` is set, they are also released after a day.
   */
  retain(index: string, queued = false): string {
    const name = `${queued ? QUEUED_PREFIX : ONE_DAY_PREFIX}${randomUUID()}`;
    this.writeJson(name, { index });
    return name;
  }

  /** Makes an empty temporary folder, which the caller removes. */
  makeScratchFolder(): string {
    return mkdtempSync(join(this.root, "scratch", "work-"));
  }

  /**
   * Removes the objects that no JSON file names, and the stores of folders that have not been used for 30 days and have
   * nothing queued. It does this at most once every half hour.
   */
  removeUnused(): void {
    if (!olderThan(this.jsonPath("tidied"), GRACE_MS)) {
      if (!statIfPresent(this.jsonPath("tidied"))) this.writeJson("tidied", true);
      return;
    }
    this.writeJson("tidied", true);
    const remove = (path: string, age: number): void => {
      if (olderThan(path, age)) rmSync(path, { recursive: true, force: true });
    };
    const live = new Set<string>();
    const mark = (path: string): void => {
      for (const sha256 of readIfThere(path)
        ?.toString()
        .match(/[0-9a-f]{64}/g) ?? [])
        live.add(sha256);
    };
    for (const name of readdirSync(join(this.root, "notes"))) {
      if (name.startsWith(ONE_DAY_PREFIX)) remove(this.jsonPath(name), DAY);
      mark(this.jsonPath(name));
      const index = this.readJson<{ index?: string }>(name)?.index;
      if (index) mark(this.pathOf(index));
    }
    for (const name of readdirSync(join(this.root, "objects")))
      if (!live.has(name)) remove(this.pathOf(name), GRACE_MS);
    for (const name of readdirSync(join(this.root, "scratch"))) remove(join(this.root, "scratch", name), DAY);
    for (const name of readdirSync(dirname(this.root))) {
      const jsonFolder = join(dirname(this.root), name, "notes");
      if (
        olderThan(jsonFolder, ABANDONED_MS) &&
        !readdirSync(jsonFolder).some((file) => file.startsWith(QUEUED_PREFIX))
      ) {
        rmSync(dirname(jsonFolder), { recursive: true, force: true });
      }
    }
  }

  private jsonPath(name: string): string {
    return join(this.root, "notes", this.jsonPrefix + name);
  }

  private failAsDamaged(): never {
    // These caches name objects that may be lost. Without them, the next capture reads every file and packs every
    // commit again.
    const notes = join(this.root, "notes");
    for (const name of readdirSync(notes))
      if (/^(scan|settled|unpushed|git-.*)$/.test(name)) rmSync(join(notes, name), { force: true });
    throw new LocalDamageError(
      "FAILED",
      `Its local copy in ${this.root} is damaged or incomplete`,
      "Run the command again.",
    );
  }
}

const storesFolder = (): string => join(stateFolder(), "workspaces");
const rootOf = (folder: string): string => join(storesFolder(), hashOf(folder).slice(0, 32));

function readJsonAt<Value>(path: string): Value | undefined {
  try {
    return JSON.parse(readIfThere(path)?.toString() ?? "");
  } catch (error) {
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}

function olderThan(path: string, age: number): boolean {
  const changed = statIfPresent(path)?.mtimeMs;
  return changed !== undefined && changed < Date.now() - age;
}
