import { asArray, asObject, asString, isObject, type UnknownObject } from "../text/json-values.js";
import type { FormatReader, Item } from "./items.js";
import { contentItems, toolCallOf, toolResultOf } from "./message-content.js";

/** The role that each of LangChain's message types stands for. */
const LANGCHAIN_ROLES = new Map([
  ["human", "user"],
  ["ai", "assistant"],
  ["system", "system"],
  ["tool", "tool"],
  ["function", "tool"],
  ["chat", "chat"],
]);

function messageItems(role: string, message: UnknownObject): Item[] {
  if (role === "tool" || role === "function") {
    return [toolResultOf(message.tool_call_id, message.content, message.status === "error", message.name)];
  }
  const items = contentItems(role, message.content);
  // LangChain lists a call in `tool_calls` even if the content has a block for it. Such a call is taken only once.
  const inContent = new Set(items.map((item) => (item.kind === "call" ? item.id : undefined)));
  const calls = asArray(message.tool_calls).map((call) => toolCallOf(asObject(call)));
  return [...items, ...calls.filter((call) => call.id === undefined || !inContent.has(call.id))];
}

/**
 * Reads a LangChain message. LangGraph serialises one as `{ lc: 1, id: [..., "HumanMessage"], kwargs }`. As plain data
 * it is `{ type: "human", content }` or `{ type: "human", data }`.
 */
export const readLangChain: FormatReader = (record) => {
  const className = record.lc === 1 ? asString(asArray(record.id).at(-1)) : undefined;
  const type = className?.replace(/Message(?:Chunk)?$/, "").toLowerCase() ?? asString(record.type);
  const role = LANGCHAIN_ROLES.get(type ?? "");
  const message = [record.kwargs, record.data].find(isObject) ?? record;
  if (role === undefined || !("content" in message || "tool_calls" in message)) return undefined;
  return messageItems(role === "chat" ? (asString(message.role) ?? role) : role, message);
};

/** Reads a message of the form `{ role, content }`, which may have OpenAI's `tool_calls` or Anthropic's blocks. */
export const readRoleMessage: FormatReader = (record) => {
  const role = asString(record.role);
  if (role === undefined || !("content" in record || "tool_calls" in record)) return undefined;
  return messageItems(LANGCHAIN_ROLES.get(role) ?? role, record);
};
