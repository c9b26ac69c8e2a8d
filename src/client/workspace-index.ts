import type { Checkpoint } from "../protocol/checkpoints.js";
import { quote } from "../protocol/errors.js";

/**
 * How a workspace is stored. A volume is a sorted tar with fixed timestamps, an index of its files, and git packs
 * if it has commits that its remote lacks. The index is JSON lines: a header, then one line a file, in the tar's order.
 * It holds no offsets, which an edit would change on every later line: they follow from the names and sizes.
 */
export const WORKSPACE_INDEX_TYPE = "application/vnd.cairn.workspace-index";
export const TAR_BLOCK = 512;
const VERSION = 1;
const INDEX_SUFFIX = ".tar.index";
const PLAIN_NAME = /^[ -~]{0,100}$/;

export interface WorkspaceEntry {
  /** Relative, with `/` between its segments. */
  path: string;
  /** Permission bits. */
  mode: number;
  /** 0 for a symlink. */
  size: number;
  /** Of the content, or of a symlink's target. */
  sha256: string;
  /** Set for a symlink: where it points. */
  target?: string;
}

export interface WorkspaceFile extends WorkspaceEntry {
  /** Where its tar header starts. */
  start: number;
  /** Where its content starts: it is the `size` bytes of the tar from here. */
  offset: number;
}

export interface SkippedFile {
  path: string;
  /** `secret`, `too-large`, `unreadable` or `unsupported`. */
  reason: string;
}

export interface GitState {
  /** Absent when HEAD is detached. */
  branch?: string;
  /** Absent before the branch's first commit. */
  commit?: string;
  /** The URL holds no credentials. */
  remote?: { name: string; url: string };
  /** The remote's branch that `branch` tracks. */
  upstream?: string;
  unpushed?: Unpushed;
}

/** The commits that the remote lacks. */
export interface Unpushed {
  /** The local branches that have some. */
  branches: [name: string, commit: string][];
  /** They lie one after another in the packs part. Each may build on those before it. */
  packs: CommitPack[];
}

/** A thin git pack. */
export interface CommitPack {
  sha256: string;
  size: number;
  /** Its newest commits. */
  tips: string[];
  /** The remote's commits that it builds on. */
  requires: string[];
}

export interface WorkspaceHeader {
  git?: GitState;
  /** What was left out, apart from what ignore rules cover. */
  skipped: SkippedFile[];
}

export interface WorkspaceIndex extends WorkspaceHeader {
  files: WorkspaceFile[];
  tarSize: number;
}

export interface WorkspaceChange {
  path: string;
  change: "added" | "removed" | "changed";
  before?: WorkspaceFile;
  after?: WorkspaceFile;
}

/** The names of the parts that hold a volume. */
export function workspacePartNames(volume: string): { tar: string; index: string; packs: string } {
  return { tar: `${volume}.tar`, index: `${volume}${INDEX_SUFFIX}`, packs: `${volume}.packs` };
}

/** The volumes whose files a checkpoint holds. */
export function workspaceVolumes({ parts }: Pick<Checkpoint, "parts">): string[] {
  return Object.entries(parts)
    .filter(([name, part]) => name.endsWith(INDEX_SUFFIX) && part.contentType === WORKSPACE_INDEX_TYPE)
    .map(([name]) => name.slice(0, -INDEX_SUFFIX.length))
    .filter((volume) => Object.hasOwn(parts, workspacePartNames(volume).tar));
}

/** Whether a part of this checkpoint belongs to one of its volumes. */
export function isWorkspacePart(checkpoint: Pick<Checkpoint, "parts">, part: string): boolean {
  return workspaceVolumes(checkpoint).some((volume) => Object.values(workspacePartNames(volume)).includes(part));
}

/** Reads an index. Throws if it is damaged, of a newer version, or names a path that is unsafe to write. */
export function parseWorkspaceIndex(content: Uint8Array | string): WorkspaceIndex {
  const text = typeof content === "string" ? content : new TextDecoder().decode(content);
  const [header, ...lines] = parseLines(text);
  if (typeof header?.version === "number" && header.version > VERSION) {
    throw new Error(`The workspace index has version ${header.version}, which needs a newer Cairn`);
  }
  if (header?.version !== VERSION || !isHeader(header)) throw new Error("The workspace index has a damaged header");

  const paths = new Set<string>();
  const entries: WorkspaceEntry[] = [];
  for (const line of lines) {
    if (!isEntry(line)) throw new Error(`The workspace index is damaged at line ${entries.length + 2}`);
    const fault = workspacePathFault(line.path) ?? placeFault(line.path, entries.at(-1)?.path, paths);
    if (fault) throw new Error(`The workspace holds the path ${quote(line.path)}, which ${fault}`);
    paths.add(line.path);
    entries.push(line);
  }
  return layOutWorkspace({ git: header.git, skipped: header.skipped }, entries);
}

/** Reads an index that `formatWorkspaceIndex` made, without the checks, which take most of the time. */
export function parseOwnWorkspaceIndex(content: Uint8Array): WorkspaceIndex {
  const lines = parseLines(new TextDecoder().decode(content));
  const { git, skipped } = lines.shift() as Fields & WorkspaceHeader;
  return layOutWorkspace({ git, skipped }, lines as (Fields & WorkspaceEntry)[]);
}

export function formatWorkspaceIndex({ git, skipped, files }: WorkspaceIndex): string {
  const lines = files.map(({ path, mode, size, sha256, target }) =>
    JSON.stringify({ path, mode, size, sha256, target }),
  );
  return `${[JSON.stringify({ version: VERSION, git, skipped }), ...lines].join("\n")}\n`;
}

/** Gives each entry its place in the tar. They must be sorted by path, in UTF-16 order. */
export function layOutWorkspace(header: WorkspaceHeader, entries: WorkspaceEntry[]): WorkspaceIndex {
  let end = 0;
  const files = entries.map(({ path, mode, size, sha256, target }) => {
    const start = end;
    const extended = paxRecords(path, target);
    const offset = start + TAR_BLOCK + (extended ? TAR_BLOCK + wholeBlocks(extended.length) : 0);
    end = offset + wholeBlocks(size);
    return { path, mode, size, sha256, target, start, offset };
  });
  return { ...header, files, tarSize: end + 2 * TAR_BLOCK };
}

/** The files that differ, by path. */
export function compareWorkspaces(before: WorkspaceFile[], after: WorkspaceFile[]): WorkspaceChange[] {
  const left = new Map(before.map((file) => [file.path, file]));
  const changes: WorkspaceChange[] = [];
  for (const file of after) {
    const old = left.get(file.path);
    left.delete(file.path);
    if (!old) changes.push({ path: file.path, change: "added", after: file });
    else if (!sameEntry(old, file)) changes.push({ path: file.path, change: "changed", before: old, after: file });
  }
  for (const file of left.values()) changes.push({ path: file.path, change: "removed", before: file });
  return changes.sort((a, b) => (a.path < b.path ? -1 : 1));
}

export function sameEntry(a: WorkspaceEntry, b: WorkspaceEntry): boolean {
  return a.sha256 === b.sha256 && a.size === b.size && a.mode === b.mode && a.target === b.target;
}

export function wholeBlocks(size: number): number {
  return Math.ceil(size / TAR_BLOCK) * TAR_BLOCK;
}

/** The body of the pax header that an entry needs when a name does not fit a plain one. */
export function paxRecords(path: string, target = ""): Uint8Array | undefined {
  if (PLAIN_NAME.test(path) && (target === "" || PLAIN_NAME.test(target))) return undefined;
  const encoder = new TextEncoder();
  const record = (key: string, value: string): string => {
    const rest = ` ${key}=${value}\n`;
    const size = encoder.encode(rest).length;
    // The length counts its own digits.
    return `${size + String(size + String(size).length).length}${rest}`;
  };
  return encoder.encode(record("path", path) + (target ? record("linkpath", target) : ""));
}

/** Why a path may not be in a workspace, or undefined if it may. */
export function workspacePathFault(path: string): string | undefined {
  if (path.startsWith("/")) return "is absolute";
  if (/(^|\/)\.{0,2}(\/|$)/.test(path)) return 'has a segment that is empty, "." or ".."';
  if (path.includes("\0") || /\p{Cs}/u.test(path)) return "is not a file name";
  // Some file systems ignore case, trailing dots and these invisible characters, and know .git as git~1.
  const folded = path.replace(/[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g, "");
  return /(^|[/\\])(\.git|git~1)[. ]*([/\\:]|$)/i.test(folded) ? "leads into .git" : undefined;
}

function placeFault(path: string, previous: string | undefined, earlier: Set<string>): string | undefined {
  if (previous !== undefined && previous >= path) return "is repeated or out of order";
  for (let slash = path.indexOf("/"); slash >= 0; slash = path.indexOf("/", slash + 1)) {
    if (earlier.has(path.slice(0, slash))) return "leads through a symlink or a file";
  }
  return undefined;
}

type Fields = Record<string, unknown>;

function parseLines(text: string): Fields[] {
  try {
    return (JSON.parse(`[${text.trimEnd().replaceAll("\n", ",")}]`) as unknown[]).map(fieldsOf);
  } catch (cause) {
    throw new Error("The workspace index is damaged: it is not JSON lines", { cause });
  }
}

const fieldsOf = (value: unknown): Fields => (typeof value === "object" && value !== null ? (value as Fields) : {});
const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0;
const isText = (value: unknown): value is string => typeof value === "string" && value !== "" && !value.includes("\0");
const isHash = (value: unknown): boolean => typeof value === "string" && /^[0-9a-f]{64}$/.test(value);
const isCommit = (value: unknown): boolean => typeof value === "string" && /^([0-9a-f]{24})?[0-9a-f]{40}$/.test(value);
/** Text that git cannot take for an option. */
const isWord = (value: unknown): boolean => isText(value) && !value.startsWith("-");
const isListOf = (value: unknown, test: (item: unknown) => boolean): boolean =>
  Array.isArray(value) && value.every(test);
const absentOr = (value: unknown, test: (fields: unknown) => boolean): boolean => value === undefined || test(value);

function isEntry(line: Fields): line is Fields & WorkspaceEntry {
  const { path, mode, size, sha256, target } = line;
  const content = target === undefined ? isCount(size) : isText(target) && size === 0;
  return typeof path === "string" && isCount(mode) && mode <= 0o777 && isHash(sha256) && content;
}

function isHeader(header: Fields): header is Fields & WorkspaceHeader {
  const isSkipped = (item: unknown): boolean => isText(fieldsOf(item).path) && isText(fieldsOf(item).reason);
  return isListOf(header.skipped, isSkipped) && absentOr(header.git, isGitState);
}

function isGitState(value: unknown): boolean {
  const { branch, commit, remote, upstream, unpushed } = fieldsOf(value);
  return (
    (branch !== undefined || commit !== undefined) &&
    absentOr(branch, isWord) &&
    absentOr(commit, isCommit) &&
    absentOr(upstream, isWord) &&
    absentOr(remote, () => isWord(fieldsOf(remote).name) && isWord(fieldsOf(remote).url)) &&
    absentOr(unpushed, isUnpushed)
  );
}

function isUnpushed(value: unknown): boolean {
  const isBranch = (pair: unknown): boolean => Array.isArray(pair) && isWord(pair[0]) && isCommit(pair[1]);
  const isPack = (pack: unknown): boolean => {
    const { sha256, size, tips, requires } = fieldsOf(pack);
    return isHash(sha256) && isCount(size) && isListOf(tips, isCommit) && isListOf(requires, isCommit);
  };
  return isListOf(fieldsOf(value).branches, isBranch) && isListOf(fieldsOf(value).packs, isPack);
}
