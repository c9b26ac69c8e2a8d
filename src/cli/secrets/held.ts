import { appendFileSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { pathWithin } from "../base/disk.js";
import { stateFolder } from "../base/folders.js";
import { SecretFinder } from "./finder.js";
import { isGenerated, isRandom } from "./judge.js";
import { homeSources, isForSecrets, sourcesAround } from "./sources.js";
import { fromUtf16 } from "./unwrap.js";
import { type HeldSecret, type SecretValue, valuesInEnvironment, valuesInFile } from "./values.js";

const LARGEST_SOURCE_BYTES = 16 * 1024 * 1024;
const MOST_REMEMBERED = 10_000;

/**
 * The secret values that this machine holds, or held when Cairn last looked. Every value is remembered, because a
 * transcript keeps a password after it was changed in `.env`, and a hook may redact all of it again.
 *
 * The memory is a file that only its owner can read. It is only appended to, so hooks that run at once lose nothing.
 * Each line is JSON in base64, so that an agent's search of the disk does not print the values.
 */
export class HeldSecrets {
  private readonly path = join(stateFolder(), "held-secrets");
  private readonly secrets = new Map<string, HeldSecret>();
  private readonly searched = new Set<string>();
  private redactionFinder: SecretFinder | undefined;

  /** Starts with what is remembered, the environment, and the credentials in the home folder. */
  constructor() {
    for (const line of (readText(this.path, Number.POSITIVE_INFINITY) ?? "").split("\n").slice(-MOST_REMEMBERED)) {
      const secret = parseLine(line);
      if (secret) this.secrets.set(keyOf(secret), secret);
    }
    this.add([
      ...valuesInEnvironment(process.env).map((found) => labelled(found, "the environment")),
      ...homeSources().flatMap((path) => readValues(path).map((found) => labelled(found, basename(path)))),
    ]);
  }

  /** Adds the values in the secret files of these folders, which are real paths. */
  search(...folders: string[]): this {
    for (const folder of folders) {
      if (!this.searched.has(folder)) this.read(sourcesAround(folder));
      this.searched.add(folder);
    }
    return this;
  }

  /** Adds the values in these secret files. */
  read(paths: string[]): this {
    return this.add(
      paths.flatMap((file) => projectSecrets(file).filter(({ value }) => isForSecrets(file) || isGenerated(value))),
    );
  }

  /**
   * Adds the values in files that were withheld for their content. These may be source code, where `token = other` is no
   * secret, so only generated values count, and they withhold no further files.
   */
  readWithheld(paths: string[]): this {
    const found = paths.flatMap((file) => projectSecrets(file));
    const isNew = (secret: HeldSecret): boolean => !this.secrets.has(keyOf(secret));
    const isLiteral = ({ value }: HeldSecret): boolean => /\d/.test(value) && !/[\s()]/.test(value);
    return this.add(
      found
        .filter(isNew)
        .filter(isLiteral)
        .map((secret) => ({ ...secret, certainty: "likely" })),
    );
  }

  /** Finds all that is to be redacted. */
  finder(): SecretFinder {
    this.redactionFinder ??= new SecretFinder([...this.secrets.values()]);
    return this.redactionFinder;
  }

  /**
   * Finds what withholds a file in `folder`. A password that a person chose for another project does not, because it
   * may be an ordinary text here. Nor do the values of a secret file that the user lets this folder's saves take.
   */
  finderForFiles(folder: string, isAllowed: (path: string) => boolean): SecretFinder {
    const counts = ({ certainty, file, value }: HeldSecret): boolean => {
      if (certainty !== "sure" || file === undefined) return certainty === "sure";
      const inner = pathWithin(folder, file);
      if (inner) return !isAllowed(inner);
      return pathWithin(dirname(file), folder) !== undefined || isRandom(value);
    };
    return new SecretFinder([...this.secrets.values()].filter(counts));
  }

  private add(found: HeldSecret[]): this {
    let lines = "";
    for (const secret of found) {
      if (this.secrets.has(keyOf(secret))) continue;
      this.secrets.set(keyOf(secret), secret);
      this.redactionFinder = undefined;
      // A known format is found without the value, so a token that is only in the environment stays off the disk.
      if (isKnownFormat(secret.value)) continue;
      lines += `\n${Buffer.from(JSON.stringify(secret)).toString("base64")}`;
    }
    if (lines === "") return this;
    try {
      mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
      appendFileSync(this.path, lines, { mode: 0o600 });
    } catch {
      // `cairn save --part` works without a state folder. The values still count for this command.
    }
    return this;
  }
}

const formatFinder = new SecretFinder();
const isKnownFormat = (value: string): boolean =>
  formatFinder.find(Buffer.from(value)).some(({ start, end }) => end - start === value.length);

const keyOf = ({ value, file }: HeldSecret): string => `${file}\0${value}`;

/** The label becomes part of JSON strings, so it keeps only characters that need no escape. */
function labelled(found: SecretValue, source: string): HeldSecret {
  const label = `${found.name.slice(0, 60) || "a value"} from ${source.slice(0, 60)}`.replace(/[^\w .-]/g, "_");
  return { ...found, label };
}

/** A value that the file's published example has too is a default, unless it looks generated. */
function projectSecrets(file: string): HeldSecret[] {
  const values = readValues(file);
  if (values.length === 0) return [];
  const examples = [`${file}.example`, `${file}.sample`, `${file}.template`, join(dirname(file), ".env.example")];
  const published = examples.map((path) => readText(path) ?? "").join("\n");
  return values
    .filter(({ value }) => isRandom(value) || !published.includes(value))
    .map((found) => ({ ...labelled(found, basename(file)), file }));
}

function readValues(path: string): SecretValue[] {
  const text = readText(path);
  return text && !text.includes("\0") ? valuesInFile(path, text) : [];
}

/** Undefined if the file is missing, closed to this user or too large, or is a pipe, which a read would wait on. */
function readText(path: string, mostBytes = LARGEST_SOURCE_BYTES): string | undefined {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats?.isFile() || stats.size > mostBytes) return undefined;
    const bytes = readFileSync(path);
    return new TextDecoder().decode(fromUtf16(bytes) ?? bytes);
  } catch {
    return undefined;
  }
}

/** A line that a crash cut short is passed over. */
function parseLine(line: string): HeldSecret | undefined {
  try {
    const secret: HeldSecret = JSON.parse(Buffer.from(line, "base64").toString());
    return typeof secret.value === "string" ? secret : undefined;
  } catch {
    return undefined;
  }
}
