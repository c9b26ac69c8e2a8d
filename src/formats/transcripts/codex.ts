import { type Fields, fieldsOf, isFields, parseJson, stringOf } from "../text/json-values.js";
import type { Item, Reader } from "./items.js";
import { callOf, contentItems, resultOf, textOf, thinking } from "./message-content.js";

const INJECTED = /^\s*(?:<(?:user_instructions|environment_context)>|# AGENTS\.md instructions)/;
const EXIT_CODE = /^(?:Exit code:|Process exited with code) (\d+)/m;

/** Codex wraps a command's output in JSON with its exit code, or starts it with a line that gives the code. */
function outputItem(item: Fields): Item {
  const wrapped = fieldsOf(typeof item.output === "string" ? parseJson(item.output) : undefined);
  const isWrapped = typeof wrapped.output === "string" && isFields(wrapped.metadata);
  const text = textOf(isWrapped ? wrapped.output : item.output);
  const exitCode = fieldsOf(wrapped.metadata).exit_code ?? EXIT_CODE.exec(text.slice(0, 200))?.[1] ?? 0;
  return resultOf(item.call_id ?? item.callId, text, Number(exitCode) !== 0, item.name);
}

/** An item of OpenAI's Responses API, which Codex and OpenAI Agents both store. */
function responseItems(item: Fields): Item[] | undefined {
  const type = stringOf(item.type) ?? "";
  if (type === "message" && typeof item.role === "string") {
    const text = textOf(item.content);
    const injected = item.role === "user" && INJECTED.test(text);
    return injected ? [{ kind: "aside", label: "Context", text }] : contentItems(item.role, item.content);
  }
  if (type === "reasoning") return thinking(textOf(item.summary) || textOf(item.content));
  if (/_call_(?:output|result)$/.test(type)) return [outputItem(item)];
  return type.endsWith("_call") ? [callOf(item)] : undefined;
}

export const readCodex: Reader = (record) => {
  const { type, payload } = record;
  if (typeof type === "string" && isFields(payload) && "timestamp" in record) {
    if (type === "compacted") return [{ kind: "notice", text: "Conversation compacted", failed: false }];
    if (payload.type === "error") return [{ kind: "notice", text: textOf(payload.message), failed: true }];
    // Events repeat the messages that response items already hold.
    const items = type === "response_item" ? responseItems(payload) : undefined;
    return items ?? [{ kind: "event", label: stringOf(payload.type) ?? type, value: payload }];
  }
  if (typeof record.record_type === "string") return [{ kind: "event", label: record.record_type, value: record }];
  if ("instructions" in record && "timestamp" in record) return [{ kind: "event", label: "session", value: record }];
  return responseItems(record);
};
