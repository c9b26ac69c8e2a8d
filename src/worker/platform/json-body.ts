import { ApiError, quote } from "../../protocol/errors.js";
import { describeBytes, LIMITS, MIB } from "../../protocol/limits.js";
import { parseExact } from "./json.js";
import { compactJson, decodeBase64, decodeText } from "./json-content.js";
import { scanJson, withoutByteOrderMark } from "./json-scan.js";

/** A request's body: its fields, and apart from them the content of each part or attachment, by name. */
export interface ParsedBody {
  value: unknown;
  contents: Map<string, Uint8Array>;
}

/** Where a route's body has content. Its place in the fields is taken by "", or by null for `json`. */
export type ContentAt = (
  path: string[],
  isString: boolean,
) => { name: string; form: "json" | "text" | "base64" } | undefined;

/** For bodies that have content at `FIELD.NAME.json`, `.text` or `.base64`. */
export function contentUnder(field: string): ContentAt {
  return ([first, name, form, ...rest]) =>
    first === field &&
    name !== undefined &&
    rest.length === 0 &&
    (form === "json" || form === "text" || form === "base64")
      ? { name, form }
      : undefined;
}

/** Users' own JSON, whose numbers keep their digits. */
const isUserJson = (path: string[]): boolean =>
  path.length === 1 ? path[0] === "metadata" || path[0] === "vars" : path.length === 2 && path[0] === "patch";
/** Such JSON is built as objects, which can take twenty times its size. */
const USER_JSON_BYTES = MIB;
const FIELDS_BYTES = 4 * MIB;

/** Parses JSON. It overwrites `body`, and the contents are views of it. */
export function parseJson(body: Uint8Array, what: string, contentAt: ContentAt = () => undefined): ParsedBody {
  if ((body[0] === 0xff && body[1] === 0xfe) || (body[0] === 0xfe && body[1] === 0xff)) {
    throw new ApiError("BAD_REQUEST", `${what} is UTF-16, but JSON must be UTF-8`);
  }
  const bytes = withoutByteOrderMark(body);
  const lifted = scanJson(bytes, what, (path, isString) => isUserJson(path) || contentAt(path, isString) !== undefined);
  if (lifted.reduce((size, { start, end }) => size - (end - start), bytes.length) > FIELDS_BYTES) {
    throw new ApiError(
      "TOO_LARGE",
      `${what} has more than the limit of ${describeBytes(FIELDS_BYTES)} outside its parts`,
    );
  }
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true, fatal: false });
  const contents = new Map<string, Uint8Array>();
  const exact: [path: string[], value: unknown][] = [];
  let fields = "";
  let done = 0;
  let userJsonBytes = 0;
  for (const { path, start, end } of lifted) {
    const source = bytes.subarray(start, end);
    const content = contentAt(path, source[0] === 34);
    fields += decoder.decode(bytes.subarray(done, start)) + (content && content.form !== "json" ? '""' : "null");
    done = end;
    const field = quote(path.join("."));
    if (content) {
      const decode = { json: compactJson, text: decodeText, base64: decodeBase64 }[content.form];
      contents.set(content.name, decode(source, field));
      continue;
    }
    userJsonBytes += source.length;
    if (userJsonBytes > USER_JSON_BYTES) {
      const limit = path[0] === "patch" ? USER_JSON_BYTES : LIMITS.fieldBytes;
      throw new ApiError("TOO_LARGE", `${field} is larger than the limit of ${describeBytes(limit)}`);
    }
    exact.push([path, parseExact(decoder.decode(source))]);
  }
  const value: unknown = JSON.parse(fields + decoder.decode(bytes.subarray(done)));
  for (const [path, item] of exact) {
    // Each key is already an own property, so even `__proto__` is read and set as an ordinary one.
    const holder = path.slice(0, -1).reduce((object, key) => (object as Record<string, unknown>)[key], value);
    (holder as Record<string, unknown>)[path.at(-1) as string] = item;
  }
  return { value, contents };
}

/** A JSON value from a query parameter or a multipart field, with its digits kept. */
export function parseJsonText(text: string, what: string): unknown {
  if (text.length > USER_JSON_BYTES) {
    throw new ApiError("TOO_LARGE", `${what} is larger than the limit of ${describeBytes(LIMITS.fieldBytes)}`);
  }
  scanJson(Buffer.from(text), what, () => true);
  return parseExact(text);
}
