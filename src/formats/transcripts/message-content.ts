import { formatBytes } from "../text/byte-size.js";
import { type Fields, fieldsOf, isFields, listOf, parseJson, showValue, stringOf } from "../text/json-values.js";
import type { Item, ToolCall, ToolResult } from "./items.js";

const MEDIA = /^(?:input_|output_)?(image|audio|file|document)(?:_url)?$/;

function blockText(block: unknown): string {
  if (!isFields(block)) return showValue(block);
  const media = MEDIA.exec(stringOf(block.type) ?? "")?.[1];
  if (!media) return stringOf(block.text) ?? stringOf(block.refusal) ?? showValue(block);
  const data = stringOf(fieldsOf(block.source).data);
  return data ? `[${media}, ${formatBytes(Math.round(data.length * 0.75))}]` : `[${media}]`;
}

/** A string, a content block or a list of them, as text. */
export function textOf(content: unknown): string {
  if (content === undefined || content === null) return "";
  return Array.isArray(content) ? content.map(blockText).join("\n") : blockText(content);
}

/** A tool call as Anthropic, OpenAI or LangChain write it. */
export function callOf(call: Fields): ToolCall {
  const inner = isFields(call.function) ? call.function : call;
  const input = inner.input ?? inner.args ?? inner.arguments ?? inner.action;
  const parsed = typeof input === "string" ? parseJson(input) : undefined;
  return {
    kind: "call",
    id: stringOf(call.call_id ?? call.callId ?? call.id),
    name: stringOf(inner.name) ?? stringOf(call.type) ?? "tool",
    input: isFields(parsed) ? parsed : input,
  };
}

export function resultOf(id: unknown, content: unknown, failed: boolean, name?: unknown): ToolResult {
  return { kind: "result", id: stringOf(id), name: stringOf(name), text: textOf(content), failed };
}

export function thinking(text: string): Item[] {
  return text.trim() ? [{ kind: "aside", label: "Thinking", text }] : [];
}

function said(role: string, text: string): Item[] {
  if (!text.trim()) return [];
  if (role === "system" || role === "developer") return [{ kind: "aside", label: "Instructions", text }];
  return [{ kind: "message", role, text }];
}

/** The items of a message's content: a string, or a list of blocks. */
export function contentItems(role: string, content: unknown): Item[] {
  if (!Array.isArray(content)) return said(role, textOf(content));
  return listOf(content).flatMap((block): Item[] => {
    const fields = fieldsOf(block);
    switch (fields.type) {
      case "thinking":
      case "redacted_thinking":
      case "reasoning":
        return thinking(textOf(fields.thinking ?? fields.reasoning ?? fields.text));
      case "tool_use":
      case "server_tool_use":
      case "tool_call":
        return [callOf(fields)];
      case "tool_result":
        return [resultOf(fields.tool_use_id, fields.content, fields.is_error === true)];
      default:
        return said(role, blockText(block));
    }
  });
}
