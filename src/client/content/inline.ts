import { toBase64 } from "#crypto";
import { utf8Text } from "../base/bytes.js";

/**
 * Puts bytes into a JSON request. UTF-8 goes as text, which is shorter than base64. Text with unusual control
 * characters goes as base64, because JSON spends six bytes on each of those.
 */
export function inlineContent(bytes: Uint8Array): { text: string } | { base64: string } {
  const text = utf8Text(bytes);
  return text === undefined || /[^\t\n\r -\uffff]/.test(text) ? { base64: toBase64(bytes) } : { text };
}
