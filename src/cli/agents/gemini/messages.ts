import { asArray, asObject, asString, isObject } from "../../../formats/text/json-values.js";
import { isGeminiMessage, readGemini } from "../../../formats/transcripts/gemini.js";
import { firstCopies, type Item } from "../../../formats/transcripts/items.js";
import type { TranscriptLine } from "../core/lines.js";
import { type Message, type Tokens, tokenCount, userText } from "../core/messages.js";

const EDITING_TOOLS = new Set(["write_file", "replace"]);

/**
 * Gives a message for each record that adds something. When Gemini CLI compacts or trims a conversation, it writes what
 * it keeps once more, under new ids, and then removes the old ids. Those copies are left out, so that no prompt counts
 * twice. They can be told only afterwards, so messages are held back until the model next answers.
 */
export function* readMessages(lines: Iterable<TranscriptLine>): Generator<Message, void> {
  const isFirstCopy = firstCopies();
  let held: { message: Message; type: unknown }[] = [];
  for (const { record, start } of lines) {
    const removed = new Set(asArray(asObject(record.$patch).removeIds));
    if (removed.size > 0) {
      const firstKept = held.findLastIndex(({ message }) => removed.has(message.id)) + 1;
      // A real answer would have emptied `held`, so an answer in it is a copy.
      if (held.slice(firstKept).some(({ type }) => type === "gemini")) held = held.slice(0, firstKept);
    }
    if (!isGeminiMessage(record)) continue;
    held.push({ message: messageOf(record, start, (readGemini(record) ?? []).filter(isFirstCopy)), type: record.type });
    if (record.model !== undefined) yield* held.splice(0).map(({ message }) => message);
  }
  yield* held.map(({ message }) => message);
}

function messageOf({ id, timestamp, tokens }: Record<string, unknown>, start: number, items: Item[]): Message {
  return {
    start,
    id: asString(id),
    time: Date.parse(String(timestamp)),
    prompt: userText(items),
    items,
    edited: items.flatMap(editedPaths),
    usage: isObject(tokens) ? { request: id, tokens: tokensOf(tokens) } : undefined,
  };
}

const editedPaths = (item: Item): string | string[] =>
  (item.kind === "call" && EDITING_TOOLS.has(item.name) && asString(asObject(item.input).file_path)) || [];

/** Google counts the cached tokens as input too, and the thoughts apart from the output. */
const tokensOf = ({ input, output, cached, thoughts }: Record<string, unknown>): Tokens => ({
  input: Math.max(0, tokenCount(input) - tokenCount(cached)),
  output: tokenCount(output) + tokenCount(thoughts),
  cacheRead: tokenCount(cached),
  cacheWrite: 0,
});
