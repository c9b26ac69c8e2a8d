import { isFields, stringOf } from "../text/json-values.js";
import type { Reader } from "./items.js";
import { contentItems, textOf } from "./message-content.js";

/** Claude Code's kinds of entry are an open list. The rest are known by the ids that they carry. */
const UNMARKED_KINDS = new Set(["summary", "file-history-snapshot"]);

export const readClaude: Reader = (record) => {
  const type = stringOf(record.type);
  if (type === undefined) return undefined;
  if ((type === "user" || type === "assistant") && isFields(record.message)) {
    const { content } = record.message;
    if (record.isCompactSummary) return [{ kind: "aside", label: "Summary", text: textOf(content) }];
    if (record.isMeta) return [{ kind: "aside", label: "Context", text: textOf(content) }];
    if (record.isApiErrorMessage) return [{ kind: "notice", text: textOf(content), failed: true }];
    return contentItems(type, content);
  }
  if ("role" in record || !("sessionId" in record || "uuid" in record || UNMARKED_KINDS.has(type))) return undefined;
  const subtype = stringOf(record.subtype);
  if (type === "system" && (subtype === "compact_boundary" || record.level === "error")) {
    const text = textOf(record.content) || (subtype ?? "error").replaceAll("_", " ");
    return [{ kind: "notice", text, failed: record.level === "error" }];
  }
  return [{ kind: "event", label: subtype ?? type, value: record }];
};
