import type { Part } from "../../client/index.js";
import { type Contents, isJson, plainParts } from "./contents.js";

/** Best first. */
const CONVERSATION_NAMES = [
  /^(history|transcript|messages|conversation|items|chat)(\.\w+)?$/i,
  /history|transcript|messages|conversation|rollout/i,
  /\.jsonl$/i,
];

function conversationRank([name, part]: [string, Part]): number {
  if (/\.(tar|gz|zip)$/i.test(name)) return Number.MAX_SAFE_INTEGER;
  const named = CONVERSATION_NAMES.findIndex((pattern) => pattern.test(name));
  if (named >= 0) return named;
  if (/ndjson|jsonl/.test(part.contentType)) return CONVERSATION_NAMES.length;
  return CONVERSATION_NAMES.length + (isJson(part) ? 1 : 2);
}

/** The parts that might hold a conversation, likeliest first. */
export function conversationParts(contents: Contents): string[] {
  return plainParts(contents)
    .sort((a, b) => conversationRank(a) - conversationRank(b) || b[1].size - a[1].size)
    .map(([name]) => name);
}

/** Whether a part's name or type says that it is a conversation. */
export function hasConversation(contents: Contents): boolean {
  return plainParts(contents).some((part) => conversationRank(part) <= CONVERSATION_NAMES.length);
}
