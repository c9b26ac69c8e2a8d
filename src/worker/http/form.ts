import { ApiError } from "../../protocol/errors.js";
import { parseJsonText } from "../platform/json.js";
import type { FormField } from "./multipart.js";

/** Gives a form's text the type that it would have in JSON. Text that does not fit is passed on, for the schema to refuse. */
export type FieldReader = (text: string, name: string) => unknown;

export const asText: FieldReader = (text) => text;
export const asId: FieldReader = (text) => (text === "" || text === "null" ? null : text);
export const asNumber: FieldReader = (text) => (/^\s*-?\d+\s*$/.test(text) ? Number(text) : text);
export const asFlag: FieldReader = (text) =>
  /^(true|1)$/i.test(text) ? true : /^(false|0)$/i.test(text) ? false : text;
export const asJson: FieldReader = (text, name) => parseJsonText(text.replace(/^\uFEFF/, ""), `The field ${name}`);

/** A leading U+FEFF is part of the text. Only `asJson` drops it, as the byte-order mark of a file. */
export function textOf({ name, bytes }: FormField): string {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw new ApiError("BAD_REQUEST", `The field ${name} is not valid UTF-8`);
  }
}
