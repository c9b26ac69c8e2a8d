import { isRecord } from "../../base/files.js";
import { linesOf, parseJsonLine } from "../core/lines.js";
import { emptyTurn, type Turn, type TurnStart } from "../core/turn.js";

const EDITING_TOOLS = new Set(["Edit", "MultiEdit", "Write", "NotebookEdit"]);
/** Matches the entries that Claude Code itself writes with the user's role. They do not start a turn. */
const NOT_A_PROMPT = /^(\[Request interrupted|<local-command-|<bash-std)/;

type Fields = Record<string, unknown>;
const fields = (value: unknown): Fields => (isRecord(value) ? value : {});
const count = (value: unknown): number => (typeof value === "number" && Number.isFinite(value) ? value : 0);

function blocksOf(content: unknown): Fields[] {
  if (typeof content === "string") return [{ type: "text", text: content }];
  return Array.isArray(content) ? content.map(fields) : [];
}

function textOf(content: unknown): string {
  return blocksOf(content)
    .flatMap((block) => (block.type === "text" && typeof block.text === "string" ? [block.text] : []))
    .join("\n");
}

/** Reads the last turn from the bytes that follow `from`. Broken lines and unknown entries are passed over. */
export function readTurn(chunks: Iterable<Buffer>, from: TurnStart = { number: 0, offset: 0 }): Turn {
  let reader = new TurnReader(from);
  let offset = from.offset;
  for (const line of linesOf(chunks)) {
    const entry = parseEntry(line);
    // A prompt starts a new turn, except the one at `from`, which `from.number` already counts.
    if (isPrompt(entry) && (offset > from.offset || from.number === 0)) {
      reader = new TurnReader({ number: reader.turn.number + 1, offset });
    }
    reader.add(entry);
    offset += line.length;
  }
  return reader.finish();
}

/** A subagent's entries are not part of the turn, so they are read as empty. */
function parseEntry(line: Buffer): Fields {
  const entry = parseJsonLine(line);
  return entry.isSidechain ? {} : entry;
}

function isPrompt(entry: Fields): boolean {
  if (entry.type !== "user" || entry.isMeta || entry.isCompactSummary) return false;
  const { content } = fields(entry.message);
  return !blocksOf(content).some(({ type }) => type === "tool_result") && !NOT_A_PROMPT.test(textOf(content));
}

class TurnReader {
  readonly turn: Turn;
  /**
   * The token usage by message id. Claude Code writes one line for each block of a message, and each line repeats the
   * message's usage so far, so only the last counts.
   */
  private readonly usages = new Map<unknown, Fields>();
  private readonly toolNames = new Map<unknown, string>();
  private startedAt = Number.NaN;

  constructor(start: TurnStart) {
    this.turn = emptyTurn(start);
  }

  add(entry: Fields): void {
    if (entry.type !== "user" && entry.type !== "assistant") return;
    const { turn } = this;
    const message = fields(entry.message);
    if (typeof entry.uuid === "string") turn.lastMessageId = entry.uuid.slice(0, 128);
    const time = Date.parse(String(entry.timestamp));
    if (Number.isNaN(this.startedAt)) this.startedAt = time;
    if (time > this.startedAt) turn.durationMs = time - this.startedAt;
    if (isPrompt(entry)) turn.prompt = textOf(message.content);
    if (entry.isApiErrorMessage) turn.errors.push({ source: "api", message: textOf(message.content) });
    if (isRecord(message.usage)) this.usages.set(message.id ?? entry, message.usage);

    for (const block of blocksOf(message.content)) {
      if (block.type === "text" && entry.type === "assistant") turn.reply = textOf([block]);
      if (block.type === "tool_use") this.addCall(block);
      if (block.type === "tool_result" && block.is_error) {
        turn.errors.push({ source: this.toolNames.get(block.tool_use_id) ?? "tool", message: textOf(block.content) });
      }
    }
  }

  finish(): Turn {
    const { tokens } = this.turn;
    for (const usage of this.usages.values()) {
      tokens.input += count(usage.input_tokens);
      tokens.output += count(usage.output_tokens);
      tokens.cacheRead += count(usage.cache_read_input_tokens);
      tokens.cacheWrite += count(usage.cache_creation_input_tokens);
    }
    return this.turn;
  }

  private addCall(block: Fields): void {
    const { turn } = this;
    const name = String(block.name).slice(0, 128);
    turn.reply = "";
    turn.tools.set(name, (turn.tools.get(name) ?? 0) + 1);
    this.toolNames.set(block.id, name);
    const { file_path: file, notebook_path: notebook } = fields(block.input);
    const path = file ?? notebook;
    if (EDITING_TOOLS.has(name) && typeof path === "string") turn.edited.add(path);
  }
}
