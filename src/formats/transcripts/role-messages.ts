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

/** The fields of a message that a reader is shown, and its id. */
interface RoleMessage extends UnknownObject {
  role: string;
  tool_calls: UnknownObject[];
  invalid_tool_calls: UnknownObject[];
}

/** The type of a LangChain message, such as `human`. LangGraph serialises one as `{ lc: 1, id: [..., "HumanMessage"] }`. */
export function langChainTypeOf(record: UnknownObject): string | undefined {
  const className = record.lc === 1 ? asString(asArray(record.id).at(-1)) : undefined;
  return (className ?? asString(record.type))?.replace(/Message(?:Chunk)?$/, "").toLowerCase();
}

/**
 * Brings a message into one form. It may be `{ role, content }`, or LangChain's: `{ lc: 1, id, kwargs }`,
 * `{ type: "human", content }` or `{ type: "human", data }`. The result is undefined for any other record.
 */
export function asRoleMessage(record: UnknownObject): RoleMessage | undefined {
  const typed = LANGCHAIN_ROLES.get(langChainTypeOf(record) ?? "");
  const message = (typed && [record.kwargs, record.data].find(isObject)) || record;
  const role = typed === undefined || typed === "chat" ? (asString(message.role) ?? typed) : typed;
  if (role === undefined || !("content" in message || "tool_calls" in message)) return undefined;
  const calls = asArray(message.tool_calls).map((call) => toolCallOf(asObject(call)));
  return {
    role: LANGCHAIN_ROLES.get(role) ?? role,
    id: message.id ?? undefined,
    name: message.name ?? undefined,
    content: message.content,
    tool_calls: calls.map(({ id, name, input }) => ({ id, name, input })),
    invalid_tool_calls: asArray(message.invalid_tool_calls).map(asObject),
    tool_call_id: message.tool_call_id,
    is_error: message.status === "error" || message.is_error === true || message.isError === true,
  };
}

/** A call whose arguments LangChain could not parse is never run, so it is read as a call that failed. */
function invalidCallItems(call: UnknownObject): Item[] {
  return [toolCallOf(call), toolResultOf(call.id, call.error ?? "Its arguments could not be parsed.", true, call.name)];
}

/** Reads a message in a form that `asRoleMessage` takes. It may have OpenAI's `tool_calls` or Anthropic's blocks. */
export const readRoleMessage: FormatReader = (record) => {
  const message = asRoleMessage(record);
  if (!message) return undefined;
  const { role, content } = message;
  const hasResultBlocks = asArray(content).some((block) => asObject(block).type === "tool-result");
  if (role === "tool" && !hasResultBlocks)
    return [toolResultOf(message.tool_call_id, content, message.is_error === true, message.name)];
  const items = contentItems(role, content);
  // LangChain lists a call in `tool_calls` even if the content has a block for it. Such a call is taken only once.
  const inContent = new Set(items.map((item) => (item.kind === "call" ? item.id : undefined)));
  const calls = message.tool_calls.map(toolCallOf).filter(({ id }) => id === undefined || !inContent.has(id));
  return [...items, ...calls, ...message.invalid_tool_calls.flatMap(invalidCallItems)];
};
