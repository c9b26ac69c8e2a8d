// Reads and writes a workspace's index. It is JSON lines: a header, then one line for each file, in the tar's order.
import { quote } from "../../protocol/errors.js";
import { workspacePathFault } from "./paths.js";
import { layOutWorkspace } from "./tar-layout.js";
import type { WorkspaceEntry, WorkspaceHeader, WorkspaceIndex } from "./types.js";

const VERSION = 1;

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
