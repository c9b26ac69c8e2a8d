import { z } from "zod";
import { ApiError, quote } from "../../protocol/errors.js";
import { isJsonObject } from "../../protocol/values.js";
import { attachmentContentName } from "../checkpoints/plan-attachments.js";
import { Bytes } from "../http/download.js";
import { asFlag, asId, asJson, asNumber, asText, type FieldReader, textOf } from "../http/form.js";
import type { FormField } from "../http/multipart.js";
import { contentUnder } from "../http/parse-body.js";
import { type ContentAt, type ParsedBody, parseJson } from "../model/json-body.js";

/** A save has content under `parts.NAME`, and under `attachments.KEY.NAME`. */
export const saveContentAt: ContentAt = (path, isString) => {
  if (path[0] !== "attachments") return contentUnder("parts")(path, isString);
  const key = path[1] ?? "";
  const content = contentUnder(key)(path.slice(1), isString);
  return content && { ...content, name: attachmentContentName(key, content.name) };
};

export const SaveForm = z
  .object({
    session: z.string().optional(),
    checkpoint: z.string().optional().meta({ description: "The JSON form of a save." }),
  })
  .catchall(Bytes)
  .meta({
    description: "Each file is a part, named by its field. Text fields are the simple fields of the JSON form.",
  });

/** Far more than a save may have, so the schema still refuses the list. It only bounds the work until then. */
const TAGS_READ_PER_FIELD = 1000;

/** `tags` is one tag or a JSON array of them, and `tag` is one. Unlike other fields, both may be repeated. */
const asTags: FieldReader = (text, name) =>
  name === "tags" && text.trimStart().startsWith("[") ? asJson(text, name) : text;

const READERS = new Map<string, FieldReader>(
  Object.entries({
    session: asText,
    parentSession: asText,
    name: asText,
    notes: asText,
    traceId: asText,
    stateVersion: asText,
    messageId: asText,
    namespace: asText,
    key: asText,
    parentKey: asText,
    parent: asId,
    expectedHead: asId,
    step: asNumber,
    ttlSeconds: asNumber,
    pinned: asFlag,
    moveHead: asFlag,
    replace: asFlag,
    metadata: asJson,
    vars: asJson,
    volumes: asJson,
    tag: asTags,
    tags: asTags,
  }),
);

const givenTwice = (name: string): ApiError => new ApiError("BAD_REQUEST", `The form gives ${quote(name)} twice`);

/**
 * Turns a multipart save into the JSON form of the same save. It starts from the field `checkpoint`, if there is one,
 * and adds each file as a part and each text field as a field.
 */
export function parseSaveForm(fields: FormField[]): ParsedBody {
  const json = fields.find(({ name }) => name === "checkpoint");
  const { value, contents } = json
    ? parseJson(json.bytes, "The field checkpoint", saveContentAt)
    : { value: {}, contents: new Map<string, Uint8Array>() };
  if (!isJsonObject(value)) throw new ApiError("BAD_REQUEST", "The field checkpoint must be a JSON object");
  // Files cannot be added to `parts` of another type. The schema will refuse it.
  if (value.parts !== undefined && !isJsonObject(value.parts)) return { value, contents };
  const parts = new Map(Object.entries(value.parts ?? {}));
  const tags: unknown[] = [];

  for (const field of fields.filter((field) => field !== json)) {
    const { name, bytes, contentType } = field;
    if (field.isFile) {
      // The field `checkpoint` may say how the file is to be saved, as with `append`.
      const options = parts.get(name);
      if (contents.has(name) || (options !== undefined && !isJsonObject(options))) throw givenTwice(name);
      const declared = contentType === "application/octet-stream" ? undefined : contentType;
      parts.set(name, { ...(declared && { contentType: declared }), ...options, base64: "" });
      contents.set(name, bytes);
      continue;
    }
    if (name === "checkpoint") throw givenTwice(name);
    const read = READERS.get(name);
    if (!read) {
      const hint = `To save it as a part, send it as a file: -F ${quote(`${name}=@FILE`)}.`;
      throw new ApiError("BAD_REQUEST", `Unknown field ${quote(name)}`, { hint });
    }
    const text = textOf(field);
    if (read === asTags) tags.push(...[read(text, name)].flat().slice(0, TAGS_READ_PER_FIELD));
    else if (Object.hasOwn(value, name)) throw givenTwice(name);
    else value[name] = read(text, name);
  }
  if (tags.length > 0 && value.tags !== undefined) throw givenTwice("tags");
  return { value: { ...value, ...(tags.length > 0 && { tags }), parts: Object.fromEntries(parts) }, contents };
}
