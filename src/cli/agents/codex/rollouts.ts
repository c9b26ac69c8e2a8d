// Codex calls a transcript a rollout, and keeps it as sessions/YYYY/MM/DD/rollout-TIME-ID.jsonl. Its first record is a header.
import { join } from "node:path";
import { asObject, asString, type UnknownObject } from "../../../formats/text/json-values.js";
import { codexFolder } from "../../base/agent-folders.js";
import { namesIn, readChunks } from "../../base/disk.js";
import { CliError } from "../../base/errors.js";
import { chunksOf, firstRecordOf, linesOf, type TranscriptLine } from "../core/lines.js";

export const sessionsFolder = (): string => join(codexFolder(), "sessions");

export const rolloutName = (time: Date, id: string): string =>
  `rollout-${time.toISOString().slice(0, 19).replaceAll(":", "-")}-${id}.jsonl`;

/** Where the rollout of this name belongs. The name gives the date. */
export const rolloutPath = (name: string): string => join(sessionsFolder(), ...name.split(/[-T]/).slice(1, 4), name);

/** The paths of the rollouts in `sessions/`. */
export function allRollouts(): string[] {
  const inside = (folder: string, pattern: RegExp): string[] =>
    namesIn(`${folder}/`).flatMap((name) => (pattern.test(name) ? join(folder, name) : []));
  let folders = [sessionsFolder()];
  for (const _level of ["year", "month", "day"]) folders = folders.flatMap((folder) => inside(folder, /^\d+$/));
  return folders.flatMap((day) => inside(day, /^rollout-/));
}

/** The rollout with this id, be it archived or compressed. */
export function findRollout(id: string): string | undefined {
  const archive = join(codexFolder(), "archived_sessions");
  const paths = [...allRollouts(), ...namesIn(archive).map((name) => join(archive, name))];
  return paths.find((path) => path.replace(/\.zst$/, "").endsWith(`${id}.jsonl`));
}

export function conversationId([header]: Iterable<TranscriptLine>): string | undefined {
  return asString(asObject(header?.record.payload ?? header?.record).id);
}

/**
 * Reads a rollout as one that needs no other. After a fork, or a step back to an earlier prompt, Codex starts a file
 * whose `history_base` names the beginning of another one. Another machine would not have that, and redaction would
 * move the offset, so the inherited lines are put in front.
 */
export function* readRollout(path: string, size: number): Generator<Buffer, void> {
  const header = firstRecordOf(path);
  const { history_base: base, ...payload } = asObject(header.payload);
  if (!base) return yield* readChunks(path, size);
  for (const [index, file] of lineageOf(path).entries()) {
    // Codex reads back only as far as a header, and expects no gap in the ordinals. So this rollout's header takes the
    // place of the first, and a record that says nothing takes that of each later one.
    const { ordinal, timestamp } = file.header;
    const first = index === 0 ? { ...header, ordinal, payload } : { timestamp, ordinal, ...BLANK_RECORD };
    let offset = 0;
    for (const line of linesOf(chunksOf(file.path))) {
      if (offset >= file.end) break;
      yield offset > 0 ? line : Buffer.from(`${JSON.stringify(first)}\n`);
      offset += line.length;
    }
  }
}

const BLANK_RECORD = { type: "event_msg", payload: { type: "token_count", info: null, rate_limits: null } };

interface InheritedFile {
  path: string;
  header: UnknownObject;
  /** The offset at which its share of the conversation ends. */
  end: number;
}

/** The files that make up a conversation, oldest first. */
function lineageOf(newest: string): InheritedFile[] {
  const files: InheritedFile[] = [];
  for (let [path, end] = [newest, Number.POSITIVE_INFINITY]; ; ) {
    const header = firstRecordOf(path);
    files.unshift({ path, header, end });
    const { thread_id: baseId, end_byte_offset: baseEnd } = asObject(asObject(header.payload).history_base);
    if (typeof baseId !== "string") return files;
    const base = findRollout(baseId);
    if (!base?.endsWith(".jsonl") || files.some((file) => file.path === base))
      throw new CliError("NOT_FOUND", `The conversation begins in Codex's rollout ${baseId}, which cannot be read`);
    [path, end] = [base, Number(baseEnd)];
  }
}
