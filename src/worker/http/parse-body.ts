import { z } from "zod";
import { ApiError } from "../../protocol/errors.js";
import { type ContentAt, type ParsedBody, parseJson } from "../model/json-body.js";
import { validate } from "../platform/validate.js";
import { PACK_WRITER_BYTES } from "../storage/pack-writer.js";
import { parseMultipart } from "./multipart.js";
import type { RequestState } from "./request-state.js";
import type { Route } from "./route.js";

/**
 * The contract of a route that takes no body. It refuses any field, because ignoring `{ "dryRun": true }` would delete.
 */
const NO_BODY: Route["body"] = { schema: z.strictObject({}).nullable(), optional: true };

/** Says that a body has content at `FIELD.NAME.json`, `.text` or `.base64`, such as `parts.history.text`. */
export function contentUnder(field: string): ContentAt {
  return ([first, name, form, ...rest]) =>
    first === field &&
    name !== undefined &&
    rest.length === 0 &&
    (form === "json" || form === "text" || form === "base64")
      ? { name, form }
      : undefined;
}

/**
 * Reads and validates a request's body. Anything but multipart is read as JSON, so that curl's default content type
 * works.
 */
export async function parseBody(
  { method, body = method === "get" ? undefined : NO_BODY }: Route,
  { context, request, stream, authenticator }: RequestState,
): Promise<{ body: unknown; contents: ParsedBody["contents"] }> {
  if (body === undefined || body === "stream") return { body: undefined, contents: new Map() };
  const bytes = await stream.bytes(context, async () => authenticator?.access(), PACK_WRITER_BYTES);
  const type = request.headers.get("content-type") ?? "";
  let parsed: ParsedBody = { value: {}, contents: new Map() };
  if (/^\s*multipart\//i.test(type)) {
    if (!body.form) throw new ApiError("BAD_REQUEST", "This route takes JSON, not multipart");
    parsed = body.form.parse(parseMultipart(bytes, type));
  } else if (bytes.length > 0) parsed = parseJson(bytes, "The request body", body.contentAt);
  else if (!body.optional)
    throw new ApiError("BAD_REQUEST", "The request has no body, but this route takes a JSON object");
  return {
    body: body.validated === false ? parsed.value : validate(body.schema, parsed.value, "field"),
    contents: parsed.contents,
  };
}
