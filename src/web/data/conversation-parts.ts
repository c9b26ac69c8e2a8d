import type { Part } from "../../client/index.js";
import { HEADER, TRANSCRIPT_TYPE } from "../../formats/langgraph/parts.js";
import { isJsonLinesType } from "../../formats/text/content-type.js";
import { type CheckpointContents, isJsonPart, nonWorkspaceParts } from "./contents.js";

/** Patterns for the name of a part that holds a conversation, from the strongest sign to the weakest. */
const CONVERSATION_NAMES = [
  /^(history|transcript|messages|conversation|items|chat)(\.\w+)?$/i,
  /history|transcript|messages|conversation|rollout/i,
  /\.jsonl$/i,
];

/**
 * Ranks a part by how likely it is to hold a conversation; lower is likelier. Parts with a matching name come first,
 * then JSON lines, then JSON, then everything else, and archives last.
 */
function conversationRank([name, part]: [string, Part]): number {
  if (/\.(tar|gz|zip)$/i.test(name)) return Number.MAX_SAFE_INTEGER;
  const named = CONVERSATION_NAMES.findIndex((pattern) => pattern.test(name));
  if (named >= 0) return named;
  if (isJsonLinesType(part.contentType) || part.contentType === TRANSCRIPT_TYPE) return CONVERSATION_NAMES.length;
  return CONVERSATION_NAMES.length + (isJsonPart(part) ? 1 : 2);
}

/** All parts but LangGraph's headers, and the pending writes that a share of a thread gives as parts. */
function offeredParts(contents: Pick<CheckpointContents, "parts">): [string, Part][] {
  const isBookkeeping = (name: string): boolean => name.endsWith(HEADER) || /^moment\/\d+\/attachments\//.test(name);
  return nonWorkspaceParts(contents).filter(([name]) => !isBookkeeping(name));
}

/** The names of the parts that the Conversation tab offers, likeliest first. Among equals, the largest is first. */
export function conversationParts(contents: Pick<CheckpointContents, "parts">): string[] {
  return offeredParts(contents)
    .sort((a, b) => conversationRank(a) - conversationRank(b) || b[1].size - a[1].size)
    .map(([name]) => name);
}

/** Whether a part's name or type says that it is a conversation. */
export function hasConversation(contents: Pick<CheckpointContents, "parts">): boolean {
  return offeredParts(contents).some((part) => conversationRank(part) <= CONVERSATION_NAMES.length);
}
