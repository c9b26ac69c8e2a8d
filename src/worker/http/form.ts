import { isUtf8 } from "node:buffer";
import { ApiError, quote } from "../../protocol/errors.js";
import { isJsonObject } from "../../protocol/values.js";
import { contentUnder, type ParsedBody, parseJson, parseJsonText } from "../platform/json-body.js";
import type { FormField } from "./multipart.js";

type Reader = (text: string, name: string) => unknown;

const asText: Reader = (text) => text;
const asId: Reader = (text) => (text === "" || text === "null" ? null : text);
const asNumber: Reader = (text) => (/^\s*-?\d+\s*$/.test(text) ? Number(text) : text);
const asFlag: Reader = (text) => (/^(true|1)$/i.test(text) ? true : /^(false|0)$/i.test(text) ? false : text);
const asJson: Reader = (text, name) => parseJsonText(text, `The field ${name}`);

/** What a text field of a save means. A value that does not fit is passed on for the schema to refuse. */
const READERS = new Map<string, Reader>([
  ...[
    "session",
    "parentSession",
    "name",
    "notes",
    "traceId",
    "stateVersion",
    "messageId",
    "namespace",
    "key",
    "parentKey",
  ].map((name): [string, Reader] => [name, asText]),
  ...Object.entries({ parent: asId, expectedHead: asId, step: asNumber, ttlSeconds: asNumber }),
  ...Object.entries({
    pinned: asFlag,
    moveHead: asFlag,
    replace: asFlag,
    metadata: asJson,
    vars: asJson,
    volumes: asJson,
  }),
]);

/** Reads a multipart save as the JSON form of the same save. */
export function parseSaveForm(fields: FormField[]): ParsedBody {
  const json = fields.find(({ name }) => name === "checkpoint");
  const { value, contents } = json
    ? parseJson(json.bytes, "The field checkpoint", contentUnder("parts"))
    : { value: {}, contents: new Map<string, Uint8Array>() };
  if (!isJsonObject(value)) throw new ApiError("BAD_REQUEST", "The field checkpoint must be a JSON object");
  if (value.parts !== undefined && !isJsonObject(value.parts)) return { value, contents };
  const parts = new Map(Object.entries(value.parts ?? {}));
  const tags: unknown[] = [];
  const twice = (name: string): ApiError => new ApiError("BAD_REQUEST", `The form gives ${quote(name)} twice`);

  for (const field of fields.filter((field) => field !== json)) {
    const { name, bytes, contentType } = field;
    if (field.isFile) {
      // The JSON form may say how the file is to be saved, as with `append`.
      const options = parts.get(name);
      if (contents.has(name) || (options !== undefined && !isJsonObject(options))) throw twice(name);
      const declared = contentType === "application/octet-stream" ? undefined : contentType;
      parts.set(name, { ...(declared && { contentType: declared }), ...options, base64: "" });
      contents.set(name, bytes);
      continue;
    }
    const read = READERS.get(name);
    if (!read && name !== "tags" && name !== "tag") {
      if (name === "checkpoint") throw twice(name);
      const hint = `To save it as a part, send it as a file: -F ${quote(`${name}=@FILE`)}.`;
      throw new ApiError("BAD_REQUEST", `Unknown field ${quote(name)}`, { hint });
    }
    if (!isUtf8(bytes)) throw new ApiError("BAD_REQUEST", `The field ${name} is not valid UTF-8`);
    const text = new TextDecoder().decode(bytes);
    if (!read)
      tags.push(
        ...[name === "tags" && text.trimStart().startsWith("[") ? asJson(text, name) : text].flat().slice(0, 1000),
      );
    else if (Object.hasOwn(value, name)) throw twice(name);
    else value[name] = read(text, name);
  }
  if (tags.length > 0 && value.tags !== undefined) throw twice("tags");
  return { value: { ...value, ...(tags.length > 0 && { tags }), parts: Object.fromEntries(parts) }, contents };
}
