import { asString, isObject } from "../text/json-values.js";
import type { FormatReader } from "./items.js";
import { contentItems, contentText } from "./message-content.js";

/**
 * Claude Code adds new types of record over time, so its records are recognised by their `sessionId` or `uuid`, and not
 * by a list of types. These types have neither field.
 */
const TYPES_WITHOUT_IDS = new Set(["summary", "file-history-snapshot"]);

/** Reads a record of a Claude Code transcript. */
export const readClaude: FormatReader = (record) => {
  const type = asString(record.type);
  if (type === undefined) return undefined;
  if ((type === "user" || type === "assistant") && isObject(record.message)) {
    const { content } = record.message;
    if (record.isCompactSummary) return [{ kind: "aside", label: "Summary", text: contentText(content) }];
    if (record.isMeta) return [{ kind: "aside", label: "Context", text: contentText(content) }];
    if (record.isApiErrorMessage) return [{ kind: "notice", text: contentText(content), failed: true }];
    return contentItems(type, content);
  }
  if ("role" in record || !("sessionId" in record || "uuid" in record || TYPES_WITHOUT_IDS.has(type))) return undefined;
  const subtype = asString(record.subtype);
  if (type === "system" && (subtype === "compact_boundary" || record.level === "error")) {
    const text = contentText(record.content) || (subtype ?? "error").replaceAll("_", " ");
    return [{ kind: "notice", text, failed: record.level === "error" }];
  }
  return [{ kind: "event", label: subtype ?? type, value: record }];
};
