import { asObject, asString, isObject } from "../../../formats/text/json-values.js";
import type { Item } from "../../../formats/transcripts/items.js";
import { isOpencodeMessage, readOpencode } from "../../../formats/transcripts/opencode.js";
import type { TranscriptLine } from "../core/lines.js";
import { type Message, patchedPaths, type Tokens, tokenCount, userText } from "../core/messages.js";

const EDITING_TOOLS = new Set(["write", "edit", "multiedit"]);

export function* readMessages(lines: Iterable<TranscriptLine>): Generator<Message, void> {
  for (const { record, start } of lines) {
    if (!isOpencodeMessage(record)) continue;
    const { id, time, tokens } = asObject(record.info);
    const { created, completed } = asObject(time);
    const items = readOpencode(record) ?? [];
    yield {
      start,
      id: asString(id),
      time: Number(completed ?? created),
      prompt: userText(items),
      items,
      edited: items.flatMap(editedPaths),
      usage: isObject(tokens) ? { request: start, tokens: tokensOf(tokens) } : undefined,
    };
  }
}

function editedPaths(item: Item): string[] {
  if (item.kind !== "call") return [];
  const { filePath, patchText } = asObject(item.input);
  if (item.name === "apply_patch") return patchedPaths(asString(patchText) ?? "");
  return EDITING_TOOLS.has(item.name) && typeof filePath === "string" ? [filePath] : [];
}

const tokensOf = ({ input, output, reasoning, cache }: Record<string, unknown>): Tokens => ({
  input: tokenCount(input),
  output: tokenCount(output) + tokenCount(reasoning),
  cacheRead: tokenCount(asObject(cache).read),
  cacheWrite: tokenCount(asObject(cache).write),
});
