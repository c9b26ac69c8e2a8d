import { type Fields, fieldsOf, isFields, listOf, stringOf } from "../text/json-values.js";
import type { Item, Reader } from "./items.js";
import { callOf, contentItems, resultOf } from "./message-content.js";

const LANGCHAIN_ROLES = new Map([
  ["human", "user"],
  ["ai", "assistant"],
  ["system", "system"],
  ["tool", "tool"],
  ["function", "tool"],
  ["chat", "chat"],
]);

function messageItems(role: string, message: Fields): Item[] {
  if (role === "tool" || role === "function") {
    return [resultOf(message.tool_call_id, message.content, message.status === "error", message.name)];
  }
  const items = contentItems(role, message.content);
  // LangChain lists a call in `tool_calls` even where the content has a block for it.
  const inContent = new Set(items.map((item) => (item.kind === "call" ? item.id : undefined)));
  const calls = listOf(message.tool_calls).map((call) => callOf(fieldsOf(call)));
  return [...items, ...calls.filter((call) => call.id === undefined || !inContent.has(call.id))];
}

/** LangChain's messages, as LangGraph serialises them (`lc`, `kwargs`) or as plain data (`type`, maybe `data`). */
export const readLangChain: Reader = (record) => {
  const className = record.lc === 1 ? stringOf(listOf(record.id).at(-1)) : undefined;
  const type = className?.replace(/Message(?:Chunk)?$/, "").toLowerCase() ?? stringOf(record.type);
  const role = LANGCHAIN_ROLES.get(type ?? "");
  const message = [record.kwargs, record.data].find(isFields) ?? record;
  if (role === undefined || !("content" in message || "tool_calls" in message)) return undefined;
  return messageItems(role === "chat" ? (stringOf(message.role) ?? role) : role, message);
};

/** `{ role, content }`, with OpenAI's `tool_calls` or Anthropic's blocks. */
export const readPlain: Reader = (record) => {
  const role = stringOf(record.role);
  if (role === undefined || !("content" in record || "tool_calls" in record)) return undefined;
  return messageItems(LANGCHAIN_ROLES.get(role) ?? role, record);
};
