/*
 * A transcript of Gemini CLI is a log of changes. A message is written again, under the same id, when it gains tool
 * calls and when they end, and the results then come once more as a message of the user's. So its items have an
 * `identity`. A record with a key such as `$set` or `$patch` changes the header or earlier messages.
 */
import { asArray, asObject, asString, isObject, type UnknownObject } from "../text/json-values.js";
import type { FormatReader, Item, ToolResult } from "./items.js";
import { contentText, thinkingItems, toolCallOf, toolResultOf } from "./message-content.js";

const CHANGES = ["$set", "$patch", "$rewindTo"];
const MESSAGE_TYPES = new Set<unknown>(["user", "gemini", "info", "warning", "error"]);
/** Matches a text that has the user's role, but that Gemini CLI wrote itself. */
const INJECTED_CONTEXT = /^(?:<(?:session_context|state_snapshot)>|(?:System: )?Please continue\.$)/;
/** What a hook adds for the model. It shares a message with the prompt. */
const HOOK_CONTEXT = /\s*<hook_context>[^<]*<\/hook_context>\s*/g;
/** The shell tool ends its output with this line if the command failed. */
const FAILED_COMMAND = /\n(?:Exit Code|Signal): \S+(?:\n(?:Signal|\w+ PIDs|Process Group PGID): .*)*(?:\n<\/\w+>)?$/;

export const isGeminiHeader = (record: UnknownObject): boolean =>
  typeof record.sessionId === "string" && typeof record.projectHash === "string";

export const isGeminiMessage = ({ id, timestamp, type, content }: UnknownObject): boolean =>
  typeof id === "string" && typeof timestamp === "string" && MESSAGE_TYPES.has(type) && content !== undefined;

export const reportsFailedCommand = (output: string): boolean => FAILED_COMMAND.test(output.slice(-1000));

/** Reads a record of a Gemini CLI transcript. */
export const readGemini: FormatReader = (record) => {
  if (isGeminiMessage(record)) return messageItems(record);
  // With `messages`, it is the whole conversation as one document, as older versions wrote it.
  if (isGeminiHeader(record) && !("messages" in record)) return [{ kind: "event", label: "session", value: record }];
  const change = CHANGES.find((key) => key in record);
  if (change === "$rewindTo") return [{ kind: "notice", text: "Rewound to an earlier message", failed: false }];
  return change ? [{ kind: "event", label: change.slice(1), value: record[change] }] : undefined;
};

function messageItems({ id, type, content, displayContent, thoughts, toolCalls }: UnknownObject): Item[] {
  // `displayContent` is what the person typed, before a command or a file's name in it was expanded.
  const parts = partsOf(displayContent ?? content);
  const textOf = (some: UnknownObject[]): string => some.flatMap(partText).join("\n");
  const text = textOf(parts.filter(({ thought }) => !thought));
  if (type !== "user" && type !== "gemini") return [{ kind: "notice", text, failed: type === "error" }];

  const summaries = asArray(thoughts).map(asObject);
  const thinking = summaries.map(({ subject, description }) => `${contentText(subject)}\n${contentText(description)}`);
  const said = [
    ...thinkingItems(thinking.join("\n\n") || textOf(parts.filter(({ thought }) => thought))),
    ...textItems(type, text),
  ];
  const calls = asArray(toolCalls).map(asObject);
  return [
    ...said.map((item) => ({ ...item, identity: `${item.kind} ${id}` })),
    ...parts.flatMap(toolItems),
    ...calls.flatMap((call) => [{ functionCall: call }, ...partsOf(call.result)].flatMap(toolItems)),
  ];
}

/** Content is a string, one part, or a list of both. */
const partsOf = (content: unknown): UnknownObject[] =>
  [content].flat().map((part) => (typeof part === "string" ? { text: part } : asObject(part)));

function partText({ text, inlineData, fileData }: UnknownObject): string[] {
  const media = inlineData ?? fileData;
  if (isObject(media)) return [`[${asString(media.mimeType) ?? "file"}]`];
  return typeof text === "string" ? [text] : [];
}

function textItems(type: "user" | "gemini", whole: string): Item[] {
  const text = type === "user" ? whole.replace(HOOK_CONTEXT, "") : whole;
  if (!text.trim()) return [];
  if (type === "user" && INJECTED_CONTEXT.test(text.trim())) return [{ kind: "aside", label: "Context", text }];
  return [{ kind: "message", role: type === "user" ? "user" : "assistant", text }];
}

function toolItems({ functionCall, functionResponse }: UnknownObject): Item[] {
  const item = isObject(functionCall)
    ? toolCallOf(functionCall)
    : isObject(functionResponse) && resultOf(functionResponse);
  return item ? [{ ...item, identity: item.id && `${item.kind} ${item.id}` }] : [];
}

function resultOf({ id, name, response }: UnknownObject): ToolResult {
  const { output, error } = asObject(response);
  const text = contentText(error ?? output ?? response);
  return toolResultOf(id, text, error !== undefined || reportsFailedCommand(text), name);
}
