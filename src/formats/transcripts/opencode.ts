/*
 * opencode keeps its conversations in a database, so Cairn's plugin writes the transcript. Its first record is
 * `{ session }`, and each of the others is a message as `opencode export` gives it: `{ info, parts }`.
 */
import { asArray, asObject, asString, isObject, type UnknownObject } from "../text/json-values.js";
import type { FormatReader, Item } from "./items.js";
import { contentText, thinkingItems, toolResultOf } from "./message-content.js";

export const isOpencodeHeader = ({ session }: UnknownObject): boolean =>
  isObject(session) && typeof session.id === "string" && "projectID" in session;

export const isOpencodeMessage = ({ info, parts }: UnknownObject): boolean =>
  isObject(info) && typeof info.sessionID === "string" && Array.isArray(parts);

/** Reads a record of an opencode transcript. */
export const readOpencode: FormatReader = (record) => {
  if (isOpencodeHeader(record)) return [{ kind: "event", label: "session", value: record.session }];
  if (!isOpencodeMessage(record)) return undefined;
  const info = asObject(record.info);
  return [...asArray(record.parts).flatMap((part) => partItems(asObject(part), info)), ...errorItems(info.error)];
};

function partItems(part: UnknownObject, { role, summary }: UnknownObject): Item[] {
  const text = contentText(part.text ?? part.prompt);
  const said = (words: string): Item[] =>
    words.trim() ? [{ kind: "message", role: asString(role) ?? "assistant", text: words }] : [];
  switch (part.type) {
    case "text":
    case "subtask":
      if (summary === true) return [{ kind: "aside", label: "Summary", text }];
      return part.synthetic ? [{ kind: "aside", label: "Context", text }] : said(text);
    case "file":
      return said(`[${asString(part.filename) ?? asString(part.mime) ?? "file"}]`);
    case "reasoning":
      return thinkingItems(text);
    case "tool":
      return toolItems(part);
    case "compaction":
      return [{ kind: "notice", text: "Conversation compacted", failed: false }];
    default:
      return [{ kind: "event", label: asString(part.type) ?? "part", value: part }];
  }
}

/** One part holds both a call and, once it has ended, its result. */
function toolItems({ callID, tool, state }: UnknownObject): Item[] {
  const { status, input, output, error, metadata } = asObject(state);
  const call: Item = { kind: "call", id: asString(callID), name: asString(tool) ?? "tool", input };
  if (status !== "completed" && status !== "error") return [call];
  // A command that was killed has the exit code null.
  const { exit = 0 } = asObject(metadata);
  return [call, toolResultOf(callID, error ?? output, status === "error" || exit !== 0, tool)];
}

function errorItems(error: unknown): Item[] {
  if (!isObject(error)) return [];
  if (error.name === "MessageAbortedError") return [{ kind: "notice", text: "Turn interrupted", failed: false }];
  return [{ kind: "notice", text: contentText(asObject(error.data).message ?? error.name), failed: true }];
}
