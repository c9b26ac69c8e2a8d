import { asObject, asString } from "../../../formats/text/json-values.js";
import { readCodex } from "../../../formats/transcripts/codex.js";
import type { Item } from "../../../formats/transcripts/items.js";
import type { TranscriptLine } from "../core/lines.js";
import { type Message, patchedPaths, type Tokens, tokenCount, userText } from "../core/messages.js";

export function* readMessages(lines: Iterable<TranscriptLine>): Generator<Message, void> {
  /** Where Codex began a turn in which nothing has been said yet. Those lines belong to the turn's first message. */
  let turnStart: number | undefined;
  /** A request's tokens are recorded after its last message, and belong to that. So each message is held back. */
  let held: Message | undefined;
  for (const { record, start } of lines) {
    const payload = asObject(record.payload);
    if (payload.type === "task_started") turnStart = start;
    const items = (readCodex(record) ?? []).filter(({ kind }) => kind !== "event" && kind !== "aside");
    const isUsage = record.type === "token_usage_record";
    if (items.length === 0 && !isUsage) continue;
    const usage = isUsage ? { request: start, tokens: tokensOf(asObject(payload.usage)) } : undefined;
    if (usage && held && !held.usage && turnStart === undefined) {
      held.usage = usage;
      continue;
    }
    if (held) yield held;
    held = {
      start: turnStart ?? start,
      id: asString(payload.id),
      time: Date.parse(String(record.timestamp)),
      prompt: userText(items),
      items,
      edited: items.flatMap(editedPaths),
      usage,
    };
    turnStart = undefined;
  }
  if (held) yield held;
}

function editedPaths(item: Item): string[] {
  if (item.kind !== "call" || item.name !== "apply_patch") return [];
  return patchedPaths(asString(item.input) ?? asString(asObject(item.input).input) ?? "");
}

function tokensOf(usage: Record<string, unknown>): Tokens {
  const [cacheRead, cacheWrite] = [tokenCount(usage.cached_input_tokens), tokenCount(usage.cache_write_input_tokens)];
  // OpenAI counts the cached tokens as input too.
  const input = Math.max(0, tokenCount(usage.input_tokens) - cacheRead - cacheWrite);
  return { input, output: tokenCount(usage.output_tokens), cacheRead, cacheWrite };
}
