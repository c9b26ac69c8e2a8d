import { formatBytes } from "../text/byte-size.js";
import { asObject, asString, isObject, tryParseJson, type UnknownObject, valueToText } from "../text/json-values.js";
import type { Item, ToolCall, ToolResult } from "./items.js";

const MEDIA_BLOCK_TYPE = /^(?:input_|output_)?(image|audio|file|document)(?:_url)?$/;

/**
 * How frameworks word a tool's error when they give it to the model as an ordinary result: the OpenAI Agents SDK,
 * LangChain, Claude Code, and an MCP result that was stored as JSON.
 */
const ERROR_START = /^(?:An error occurred while (?:running the tool|parsing tool arguments)|<tool_use_error>)/;
const ERROR_END = /(?:\n Please fix your mistakes\.|"isError": ?true\s*\})$/;

/** The text of one block of a message's content. An image or other media is only named, as in `[image, 3.0 kB]`. */
function blockText(block: unknown): string {
  if (!isObject(block)) return valueToText(block);
  const media = MEDIA_BLOCK_TYPE.exec(asString(block.type) ?? "")?.[1];
  if (!media) return asString(block.text) ?? asString(block.refusal) ?? valueToText(block);
  const data = asString(asObject(block.source).data);
  // The data is base64, in which four characters stand for three bytes.
  return data ? `[${media}, ${formatBytes(Math.round(data.length * 0.75))}]` : `[${media}]`;
}

/** The text of a message's content, which may be a string, one block or a list of blocks. */
export function contentText(content: unknown): string {
  if (content === undefined || content === null) return "";
  return Array.isArray(content) ? content.map(blockText).join("\n") : blockText(content);
}

/** Reads a tool call in Anthropic's, OpenAI's or LangChain's form. Arguments that are given as JSON text are parsed. */
export function toolCallOf(call: UnknownObject): ToolCall {
  const inner = isObject(call.function) ? call.function : call;
  const input = inner.input ?? inner.args ?? inner.arguments ?? inner.action;
  const parsed = typeof input === "string" ? tryParseJson(input) : undefined;
  return {
    kind: "call",
    id: asString(call.call_id ?? call.callId ?? call.toolCallId ?? call.id),
    name: asString(inner.name ?? inner.toolName) ?? asString(call.type) ?? "tool",
    input: isObject(parsed) ? parsed : input,
  };
}

export function toolResultOf(id: unknown, content: unknown, failed: boolean, name?: unknown): ToolResult {
  const text = contentText(content);
  const readsAsError = ERROR_START.test(text) || ERROR_END.test(text.slice(-100));
  return { kind: "result", id: asString(id), name: asString(name), text, failed: failed || readsAsError };
}

/** Reads Anthropic's `tool_result` block, or its like for a tool that Anthropic's server or an MCP server ran. */
function anthropicResultOf({ tool_use_id, content, is_error }: UnknownObject): ToolResult {
  const { type, return_code = 0 } = asObject(content);
  return toolResultOf(tool_use_id, content, is_error === true || `${type}`.endsWith("_error") || return_code !== 0);
}

/** Reads the `tool-result` block of Vercel's AI SDK. */
function aiSdkResultOf({ toolCallId, toolName, output, result, isError }: UnknownObject): ToolResult {
  const { type, value = result } = asObject(output);
  return toolResultOf(toolCallId, value, isError === true || `${type}`.startsWith("error-"), toolName);
}

/** The item for a model's reasoning, or none if the text is blank, as it is when the provider withholds it. */
export function thinkingItems(text: string): Item[] {
  return text.trim() ? [{ kind: "aside", label: "Thinking", text }] : [];
}

/** The item for a text that `role` wrote, or none if the text is blank. */
function textItems(role: string, text: string): Item[] {
  if (!text.trim()) return [];
  if (role === "system" || role === "developer") return [{ kind: "aside", label: "Instructions", text }];
  return [{ kind: "message", role, text }];
}

/** Turns a message's content, which is a string or a list of blocks, into items. */
export function contentItems(role: string, content: unknown): Item[] {
  if (!Array.isArray(content)) return textItems(role, contentText(content));
  return content.flatMap((block): Item[] => {
    const fields = asObject(block);
    if (asString(fields.type)?.endsWith("tool_result")) return [anthropicResultOf(fields)];
    switch (fields.type) {
      case "thinking":
      case "redacted_thinking":
      case "reasoning":
        return thinkingItems(contentText(fields.thinking ?? fields.reasoning ?? fields.text));
      case "tool_use":
      case "server_tool_use":
      case "mcp_tool_use":
      case "tool_call":
      case "tool-call":
        return [toolCallOf(fields)];
      case "tool-result":
        return [aiSdkResultOf(fields)];
      default:
        return textItems(role, blockText(block));
    }
  });
}
