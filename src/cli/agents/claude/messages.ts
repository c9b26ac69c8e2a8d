import { asArray, asObject, asString, isObject } from "../../../formats/text/json-values.js";
import { readClaude } from "../../../formats/transcripts/claude.js";
import type { Item } from "../../../formats/transcripts/items.js";
import type { TranscriptLine } from "../core/lines.js";
import { type Message, type Tokens, tokenCount } from "../core/messages.js";

const EDITING_TOOLS = new Set(["Edit", "MultiEdit", "Write", "NotebookEdit"]);
/**
 * Matches what Claude Code itself writes with the user's role, and the commands that it runs without the model, such as
 * `/compact` and `!ls`. They do not start a turn.
 */
const NOT_A_PROMPT =
  /^(\[Request interrupted|<local-command-|<command-name>|<bash-|<task-notification>|<teammate-message)/;
/** A slash command that goes to the model has its `command-message` first. */
const SLASH_COMMAND =
  /^<command-message>.*\s*<command-name>(.*)<\/command-name>(?:\s*<command-args>([\s\S]*)<\/command-args>)?/;

export function* readMessages(lines: Iterable<TranscriptLine>): Generator<Message, void> {
  for (const { record, start } of lines) {
    // The mark of a compaction counts, because a transcript that was cut just after it would resume as empty.
    const isMessage = record.type === "user" || record.type === "assistant" || record.subtype === "compact_boundary";
    if (record.isSidechain || !isMessage) continue;
    const items = readClaude(record) ?? [];
    const { id, usage } = asObject(record.message);
    yield {
      start,
      id: asString(record.uuid),
      time: Date.parse(String(record.timestamp)),
      prompt: promptOf(record),
      items,
      edited: items.flatMap(editedPaths),
      // Claude Code writes one line for each block of a reply, and each line repeats the reply's usage so far.
      usage: isObject(usage) ? { request: id ?? start, tokens: tokensOf(usage) } : undefined,
    };
  }
}

function promptOf(record: Record<string, unknown>): string | undefined {
  if (record.type !== "user" || record.isMeta || record.isCompactSummary) return undefined;
  const { content } = asObject(record.message);
  const blocks = typeof content === "string" ? [{ type: "text", text: content }] : asArray(content).map(asObject);
  const text = blocks.flatMap(({ type, text }) => (type === "text" ? (asString(text) ?? []) : [])).join("\n");
  if (blocks.some(({ type }) => type === "tool_result") || NOT_A_PROMPT.test(text)) return undefined;
  return SLASH_COMMAND.exec(text)?.slice(1).join(" ").trim() ?? text;
}

function editedPaths(item: Item): string[] {
  if (item.kind !== "call" || !EDITING_TOOLS.has(item.name)) return [];
  const { file_path: file, notebook_path: notebook } = asObject(item.input);
  const path = file ?? notebook;
  return typeof path === "string" ? [path] : [];
}

const tokensOf = (usage: Record<string, unknown>): Tokens => ({
  input: tokenCount(usage.input_tokens),
  output: tokenCount(usage.output_tokens),
  cacheRead: tokenCount(usage.cache_read_input_tokens),
  cacheWrite: tokenCount(usage.cache_creation_input_tokens),
});
