import { asArray, asObject, asString, isObject, tryParseJson, type UnknownObject } from "../text/json-values.js";
import type { FormatReader, Item } from "./items.js";
import { contentItems, contentText, thinkingItems, toolCallOf, toolResultOf } from "./message-content.js";

/** The start of a message that has the role `user`, but that Codex wrote itself to give the model context. */
const INJECTED_CONTEXT =
  /^\s*(?:<(?:user_instructions|environment_context|skill|turn_aborted|subagent_notification)>|# AGENTS\.md instructions)/;
const EXIT_CODE_LINE = /^(?:Exit code:|Process exited with code) (-?\d+)/m;
/** What Codex answers to a call that it refused or broke off, and that so has no exit code. */
const NOT_RUN = /^(?:\w+ (?:verification )?failed\b|failed to parse|unsupported call|(?:Wall time: .*\n)?aborted\b)/;

/**
 * Reads a tool's output, and takes a non-zero exit code as a failure. Codex gives the code in one of two ways: it wraps
 * the output in JSON as `{ output, metadata: { exit_code } }`, or it puts a line such as `Exit code: 1` near the start.
 */
function outputItem(item: UnknownObject): Item {
  const wrapped = asObject(typeof item.output === "string" ? tryParseJson(item.output) : undefined);
  const isWrapped = typeof wrapped.output === "string" && isObject(wrapped.metadata);
  const text = contentText(isWrapped ? wrapped.output : item.output);
  const exitCode = asObject(wrapped.metadata).exit_code ?? EXIT_CODE_LINE.exec(text.slice(0, 200))?.[1] ?? 0;
  return toolResultOf(item.call_id ?? item.callId, text, Number(exitCode) !== 0 || NOT_RUN.test(text), item.name);
}

/** Newer versions of Codex record where each part of a message came from. For older ones, its text tells. */
function isInjected(message: UnknownObject, text: string): boolean {
  const kinds = asArray(asObject(message.internal_chat_message_metadata_passthrough).content_item_kinds);
  const known = kinds.filter((kind) => kind !== "unknown");
  return known.length > 0 ? !known.some((kind) => asString(kind)?.startsWith("user.")) : INJECTED_CONTEXT.test(text);
}

/** Reads an item of OpenAI's Responses API, which both Codex and the OpenAI Agents SDK store. */
function responseItems(item: UnknownObject): Item[] | undefined {
  const type = asString(item.type) ?? "";
  if (type === "message" && typeof item.role === "string") {
    const text = contentText(item.content);
    const injected = item.role === "user" && isInjected(item, text);
    return injected ? [{ kind: "aside", label: "Context", text }] : contentItems(item.role, item.content);
  }
  if (type === "reasoning") return thinkingItems(contentText(item.summary) || contentText(item.content));
  if (/_call_(?:output|result)$/.test(type)) return [outputItem(item)];
  return type.endsWith("_call") ? [toolCallOf(item)] : undefined;
}

/** Whether a record is the first line of a transcript from a version of Codex that did not wrap its records. */
export const isBareHeader = (record: UnknownObject): boolean => "instructions" in record && "timestamp" in record;

/**
 * Reads a record of a Codex or OpenAI Agents transcript. Codex wraps each record as `{ timestamp, type, payload }`. Its
 * older versions, and OpenAI Agents, store the Responses API's items with no wrapper.
 */
export const readCodex: FormatReader = (record) => {
  const { type, payload } = record;
  if (typeof type === "string" && isObject(payload) && "timestamp" in record) {
    if (type === "compacted") return [{ kind: "notice", text: "Conversation compacted", failed: false }];
    const error = payload.type === "error" ? payload : payload.type === "task_complete" && payload.error;
    if (isObject(error)) return [{ kind: "notice", text: contentText(error.message), failed: true }];
    if (payload.type === "turn_aborted") return [{ kind: "notice", text: "Turn interrupted", failed: false }];
    if (payload.type === "message" && asObject(record.metadata).compaction_output)
      return [{ kind: "aside", label: "Summary", text: contentText(payload.content) }];
    // Codex writes each message twice, as a `response_item` and as an `event_msg`. Only the first is read as a message,
    // so that it is not shown twice.
    const items = type === "response_item" ? responseItems(payload) : undefined;
    return items ?? [{ kind: "event", label: asString(payload.type) ?? type, value: payload }];
  }
  if (typeof record.record_type === "string") return [{ kind: "event", label: record.record_type, value: record }];
  if (isBareHeader(record)) return [{ kind: "event", label: "session", value: record }];
  return responseItems(record);
};
