import { statSync } from "node:fs";
import { isAbsolute, relative, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { CheckpointFields } from "../../../client/index.js";
import { workspacePartNames } from "../../../formats/workspace/parts.js";
import type { WorkspaceEntry } from "../../../formats/workspace/types.js";
import { failureOf } from "../../frame/errors.js";
import { type Capture, captureWorkspace, releaseCapture } from "../../workspace/capture.js";
import { readChunks, realFolder } from "../../workspace/disk.js";
import { LocalStore } from "../../workspace/store.js";
import { wholeLines } from "../lines.js";
import type { Copies, Copy } from "../queue/copies.js";
import type { Snapshot } from "../queue/queue.js";
import { redactBytes, redactText } from "../redact.js";
import { findCompanions, packCompanions } from "./companions.js";
import { type Captured, type Conversation, volumesOf } from "./conversation.js";
import type { HookEvent, Trigger } from "./events.js";
import { PARTS } from "./parts.js";
import { companionFolder } from "./paths.js";
import { readTurn, type Turn } from "./turn.js";

/** `Stop` can fire about two seconds before the last message is on disk. */
const REPLY_WAIT_MS = 2500;
/** Metadata has a size limit, so its lists are cut to this many entries and characters. */
const MOST_LISTED = 100;
const MOST_LISTED_CHARACTERS = 8000;

export interface Wish extends Pick<HookEvent, "reply" | "failure"> {
  trigger: Trigger;
  name?: string;
}

export interface Taken {
  /** Absent if nothing has changed. */
  snapshot?: Snapshot;
  captured: Captured;
  /** What could not be captured, and why. The rest is saved all the same. */
  gaps: string[];
}

/** Captures a conversation and its files on this machine. It needs no server. */
export async function takeSnapshot(
  conversation: Conversation,
  copies: Copies,
  wish: Wish,
  destination: string,
): Promise<Taken> {
  const { last, options } = conversation;
  const startedAt = Date.now();
  const gaps: string[] = [];
  const attempt = <Result>(work: Promise<Result>): Promise<Result | undefined> =>
    work.catch((error) => void gaps.push(failureOf(error).message));

  const volumes = volumesOf(conversation);
  const captures: Capture[] = [];
  const rules = { maxFileSize: options.maxFileSize, allowSecrets: options.allowSecret, queued: true };
  for (const volume of volumes) {
    const capture = await attempt(captureWorkspace(volume, rules));
    if (capture) captures.push(capture);
  }
  const transcript = await attempt(copyTranscript(conversation, copies, wish.reply, startedAt + REPLY_WAIT_MS));
  const companions = await attempt(copyCompanions(conversation, copies));
  const turn = transcript?.turn ?? readTurn([]);
  const digests = Object.fromEntries(captures.map(({ name, digest }) => [name, digest]));
  const earlier = last?.turn?.number === turn.number ? last.changed : [];
  const changed = [...new Set([...earlier, ...changedFiles(captures, last, turn, conversation.project)])].sort();
  const leftOut = captures.flatMap(({ name, skipped, warnings }) =>
    [...warnings, ...skipped.map(({ path, reason }) => `skipped ${path} (${reason})`)].map((note) =>
      volumes.length > 1 ? `${name}: ${note}` : note,
    ),
  );
  const captured: Captured = transcript
    ? {
        destination,
        history: transcript.copy,
        companions,
        digests,
        turn: { number: turn.number, offset: turn.offset },
        changed,
        leftOut,
      }
    : { ...last, destination, digests, changed, leftOut };

  const isEmpty = !transcript && captures.length === 0;
  if (isEmpty || (wish.trigger !== "manual" && last && contentOf(last) === contentOf(captured))) {
    captures.forEach(releaseCapture);
    return { captured, gaps };
  }
  const parts: Snapshot["parts"] = {};
  // Without a transcript the parent's is kept, so that opening and closing Claude Code leaves the head resumable.
  if (transcript) {
    parts[PARTS.history] = { copy: transcript.copy, contentType: "application/x-ndjson" };
    parts[PARTS.companions] = companions ? { copy: companions.copy, contentType: "application/x-tar" } : null;
  }
  if (wish.failure) turn.errors.push({ source: wish.failure.kind, message: wish.failure.message });
  if (transcript || wish.failure || wish.trigger === "manual") {
    const clean = (text: string): string => (options.redact ? redactText(text) : text);
    const errors = turn.errors.map(({ source, message }) => ({ source, message: clean(message) }));
    const said = Buffer.from(JSON.stringify({ prompt: turn.prompt, reply: clean(wish.reply ?? turn.reply), errors }));
    parts[PARTS.turn] = { copy: copies.take(() => [said]), contentType: "application/json" };
  }
  // The parent's files must not pass for this checkpoint's.
  for (const { name } of volumes.filter(({ name }) => !Object.hasOwn(digests, name))) {
    for (const part of Object.values(workspacePartNames(name))) parts[part] = null;
  }
  const sources = [...turn.errors.map(({ source }) => source), ...gaps.map(() => "cairn")];
  const fields = describe(conversation, wish, turn, {
    changed,
    sources,
    captures,
    hasTranscript: transcript !== undefined,
  });
  return { snapshot: { fields, parts, captures }, captured, gaps };
}

const contentOf = ({ destination, history, companions, digests }: Captured): string =>
  JSON.stringify([destination, history?.sha256, companions?.copy.sha256, Object.entries(digests).sort()]);

async function copyTranscript(
  { transcript, options, last }: Conversation,
  copies: Copies,
  reply: string | undefined,
  deadline: number,
): Promise<{ copy: Copy; turn: Turn } | undefined> {
  let taken: { copy: Copy; turn: Turn } | undefined;
  for (let seen = -1; ; await sleep(40)) {
    const size = (transcript && statSync(transcript, { throwIfNoEntry: false })?.size) || 0;
    if (size > 0 && size !== seen) {
      const read = function* (): Generator<Buffer> {
        const chunks = readChunks(realFolder(transcript), size);
        if (!options.redact) return yield* chunks;
        for (const lines of wholeLines(chunks)) yield redactBytes(lines);
      };
      const previous = taken?.copy ?? last?.history;
      const copy = copies.take(read, previous);
      const from = copy.file === previous?.file ? (taken?.turn ?? last?.turn) : undefined;
      taken = { copy, turn: readTurn(copies.read(copy, from?.offset), from) };
    }
    seen = size;
    const written = taken?.turn.reply.trim();
    const expected = reply !== undefined && options.redact ? redactText(reply) : reply;
    if (expected === undefined || (written && expected.endsWith(written)) || Date.now() > deadline) return taken;
  }
}

async function copyCompanions(
  { transcript, options, last }: Conversation,
  copies: Copies,
): Promise<Captured["companions"]> {
  const found = transcript ? findCompanions(companionFolder(transcript)) : undefined;
  if (!found?.paths.length) return undefined;
  const signature = `${found.signature}${options.redact ? " redacted" : ""}`;
  if (last?.companions?.signature === signature && copies.has(last.companions.copy)) return last.companions;
  const tar = await packCompanions(found, options.redact === true);
  return { signature, copy: copies.take(() => [tar], last?.companions?.copy) };
}

/** What differs from the last capture, which sees a shell command's edits too. Failing that, what editing tools named. */
function changedFiles(captures: Capture[], last: Captured | undefined, turn: Turn, project: string): string[] {
  const edited = [...turn.edited].map((path) => resolve(project, path));
  if (captures.length === 0) return edited.flatMap((path) => within(project, path) ?? []);
  return captures.flatMap((capture) => {
    const before = last && Object.hasOwn(last.digests, capture.name) ? last.digests[capture.name] : undefined;
    if (before === capture.digest) return [];
    const store = new LocalStore(capture.folder);
    const index = before && store.find(before);
    const paths = index
      ? differingPaths(index, store.read(capture.digest))
      : edited.flatMap((path) => within(capture.folder, path) ?? []);
    return captures.length > 1 ? paths.map((path) => `${capture.name}/${path}`) : paths;
  });
}

/** An index has a header and then a line for each file, so only the lines that differ need parsing. */
function differingPaths(before: Buffer, after: Buffer): string[] {
  const [old = [], now = []] = [before, after].map((index) => index.toString().split("\n"));
  let first = 1;
  while (first < old.length && old[first] === now[first]) first++;
  while (Math.min(old.length, now.length) > first && old.at(-1) === now.at(-1)) {
    old.pop();
    now.pop();
  }
  const lines = new Set(old.slice(first));
  for (const line of now.slice(first)) if (!lines.delete(line)) lines.add(line);
  return [...lines].map((line) => (JSON.parse(line) as WorkspaceEntry).path);
}

/** The path from the folder, if it lies in it. */
export function within(folder: string, path: string): string | undefined {
  const inner = relative(folder, path);
  return isAbsolute(inner) || /^\.\.(\/|$)/.test(inner) ? undefined : inner;
}

interface Findings {
  changed: string[];
  /** One for each error. */
  sources: string[];
  captures: Capture[];
  hasTranscript: boolean;
}

/** Metadata is not encrypted, so it has names and counts, and nothing that was said. */
function describe(
  { id, project, options }: Conversation,
  { trigger, name }: Wish,
  turn: Turn,
  { changed, sources, captures, hasTranscript }: Findings,
): CheckpointFields {
  const errors = new Map<string, number>();
  for (const source of sources) errors.set(source, (errors.get(source) ?? 0) + 1);
  const home = captures.find(({ folder }) => within(folder, project) !== undefined);
  return {
    name: name ?? (trigger === "turn" ? `turn-${turn.number}` : `turn-${turn.number}-${trigger}`),
    step: turn.number,
    messageId: turn.lastMessageId,
    metadata: {
      agentSessionId: hasTranscript ? id : undefined,
      trigger,
      lastMessageId: turn.lastMessageId,
      tools: Object.fromEntries(bounded([...turn.tools])),
      filesChanged: bounded(changed),
      filesChangedCount: changed.length,
      tokens: turn.tokens,
      durationMs: turn.durationMs,
      errors: Object.fromEntries(bounded([...errors])),
      project: home && { volume: home.name, path: within(home.folder, project) },
      redacted: options.redact || undefined,
    },
  };
}

function bounded<Item>(items: Item[]): Item[] {
  let characters = 0;
  return items.slice(0, MOST_LISTED).filter((item) => {
    characters += Buffer.byteLength(JSON.stringify(item));
    return characters <= MOST_LISTED_CHARACTERS;
  });
}
