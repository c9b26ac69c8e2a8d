import { ApiError, quote } from "../../protocol/errors.js";
import { describeBytes, LIMITS, MIB } from "../../protocol/limits.js";
import { withoutByteOrderMark } from "../platform/bytes.js";
import { parseExact, USER_JSON_BYTES } from "../platform/json.js";
import { compactJson, decodeBase64, decodeText } from "../platform/json-content.js";
import { QUOTE, scanJson } from "../platform/json-scan.js";

/** A request's body: its fields, and apart from them the content of each part or attachment, by name. */
export interface ParsedBody {
  value: unknown;
  contents: Map<string, Uint8Array>;
}

/**
 * Says whether the value at `path` is the content of a part or an attachment, and if so under which name and in which
 * form. Content is taken out as bytes, and "" is left in its place, or null for the form `json`.
 */
export type ContentAt = (
  path: string[],
  isString: boolean,
) => { name: string; form: "json" | "text" | "base64" } | undefined;

/** Whether the value at `path` is a user's own JSON, in which numbers must keep their exact digits. */
const isUserJson = (path: string[]): boolean =>
  path.length === 1 ? path[0] === "metadata" || path[0] === "vars" : path.length === 2 && path[0] === "patch";
/** The limit on everything in a body that is neither content nor a user's own JSON. */
const FIELDS_BYTES = 4 * MIB;

/**
 * Parses a request's body, or a record of an archive. `what` names it in errors.
 *
 * Content and users' own JSON are cut out first, and only the small rest goes through `JSON.parse`. Content is decoded
 * in place, so this overwrites `body`, and `contents` are views of it.
 */
export function parseJson(body: Uint8Array, what: string, contentAt: ContentAt = () => undefined): ParsedBody {
  const bytes = withoutByteOrderMark(body);
  const unparsed = scanJson(
    bytes,
    what,
    (path, isString) => isUserJson(path) || contentAt(path, isString) !== undefined,
  );
  if (unparsed.reduce((size, { start, end }) => size - (end - start), bytes.length) > FIELDS_BYTES) {
    throw new ApiError(
      "TOO_LARGE",
      `${what} has more than the limit of ${describeBytes(FIELDS_BYTES)} outside its parts`,
    );
  }
  const decoder = new TextDecoder("utf-8", { ignoreBOM: true, fatal: false });
  const contents = new Map<string, Uint8Array>();
  const exact: [path: string[], value: unknown][] = [];
  let fields = "";
  let copiedTo = 0;
  let userJsonBytes = 0;
  for (const { path, start, end } of unparsed) {
    const source = bytes.subarray(start, end);
    const content = contentAt(path, source[0] === QUOTE);
    fields += decoder.decode(bytes.subarray(copiedTo, start)) + (content && content.form !== "json" ? '""' : "null");
    copiedTo = end;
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
  const value: unknown = JSON.parse(fields + decoder.decode(bytes.subarray(copiedTo)));
  for (const [path, item] of exact) {
    // Each key is already an own property, so even `__proto__` is read and set as an ordinary one.
    const parent = path.slice(0, -1).reduce((object, key) => (object as Record<string, unknown>)[key], value);
    (parent as Record<string, unknown>)[path.at(-1) as string] = item;
  }
  return { value, contents };
}
