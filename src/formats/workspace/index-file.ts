// Reads and writes a workspace's index. It is JSON lines: a header, then one line for each file, in the tar's order.
import { quote } from "../../protocol/errors.js";
import { type Fields, fieldsOf, isEntry, isHeader } from "./index-checks.js";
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
  for (const { path } of header.nested ?? []) {
    const fault = workspacePathFault(path);
    if (fault) throw new Error(`The workspace holds a repository at ${quote(path)}, which ${fault}`);
  }
  return layOutWorkspace(
    { git: header.git, nested: header.nested, skipped: header.skipped, ignored: header.ignored },
    entries,
  );
}

/**
 * Reads an index that this machine wrote with `formatWorkspaceIndex`. It skips the checks, which take most of the time,
 * so never use it for an index from the server.
 */
export function parseOwnWorkspaceIndex(content: Uint8Array): WorkspaceIndex {
  const lines = parseLines(new TextDecoder().decode(content));
  const { git, nested, skipped, ignored } = lines.shift() as Fields & WorkspaceHeader;
  return layOutWorkspace({ git, nested, skipped, ignored }, lines as (Fields & WorkspaceEntry)[]);
}

export function formatWorkspaceIndex(index: WorkspaceIndex): string {
  return formatIndexLines(index, index.files.map(fileLineOf));
}

/** A file's line in an index, with the fields that decide its place there and in the tar. */
export interface FileLine extends Pick<WorkspaceEntry, "path" | "size" | "target"> {
  text: string;
}

export function fileLineOf({ path, mode, size, sha256, target }: WorkspaceEntry): FileLine {
  return { path, size, target, text: JSON.stringify({ path, mode, size, sha256, target }) };
}

export const sortedByPath = (lines: FileLine[]): FileLine[] => lines.toSorted((a, b) => (a.path < b.path ? -1 : 1));

/** Like `formatWorkspaceIndex`, for files whose lines are already made and sorted. */
export function formatIndexLines({ git, nested, skipped, ignored }: WorkspaceHeader, lines: FileLine[]): string {
  const header = JSON.stringify({ version: VERSION, git, nested, skipped, ignored });
  return [header]
    .concat(
      lines.map(({ text }) => text),
      "",
    )
    .join("\n");
}

/** Why `path` may not follow the earlier paths of the index, or undefined if it may. */
function placeFault(path: string, previous: string | undefined, earlier: Set<string>): string | undefined {
  if (previous !== undefined && previous >= path) return "is repeated or out of order";
  for (let slash = path.indexOf("/"); slash >= 0; slash = path.indexOf("/", slash + 1)) {
    if (earlier.has(path.slice(0, slash))) return "leads through a symlink or a file";
  }
  return undefined;
}

function parseLines(text: string): Fields[] {
  try {
    return (JSON.parse(`[${text.trimEnd().replaceAll("\n", ",")}]`) as unknown[]).map(fieldsOf);
  } catch (cause) {
    throw new Error("The workspace index is damaged: it is not JSON lines", { cause });
  }
}
