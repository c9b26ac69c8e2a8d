import { ApiError } from "../../protocol/errors.js";
import { LIMITS } from "../../protocol/limits.js";

export interface FormField {
  name: string;
  isFile: boolean;
  contentType: string | undefined;
  /** A view of the body. */
  bytes: Uint8Array;
}

const MAX_FIELDS = LIMITS.parts + LIMITS.tags + 64;
const MAX_HEADER_BYTES = 16_384;

function malformed(why: string): ApiError {
  return new ApiError("BAD_REQUEST", `The multipart body is malformed: ${why}`);
}

/**
 * Splits multipart/form-data into views of the body. It is ours because the platform's `formData()` would hold a large
 * body three times over.
 */
export function parseMultipart(bytes: Uint8Array, contentType: string): FormField[] {
  const boundary = parameters(contentType).get("boundary");
  if (!boundary) throw malformed("its Content-Type has no boundary");
  const body = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const delimiter = Buffer.from(`\r\n--${boundary}`);
  /** Finds the next delimiter. A line of content may start like one, so what follows it is checked too. */
  const find = (sought: Buffer, from: number): number => {
    for (let at = body.indexOf(sought, from); at >= 0; at = body.indexOf(sought, at + 1)) {
      if (/^(--|[ \t]*\r\n)/.test(body.toString("latin1", at + sought.length, at + sought.length + 16))) return at;
    }
    throw malformed(from === 0 ? "its boundary is not in it" : "it ends before its closing boundary");
  };

  const fields: FormField[] = [];
  for (let at = find(delimiter.subarray(2), 0) + delimiter.length - 2; body.toString("latin1", at, at + 2) !== "--"; ) {
    if (fields.length === MAX_FIELDS) {
      throw new ApiError("BAD_REQUEST", `The multipart body has too many fields: the limit is ${LIMITS.parts} parts`);
    }
    const end = find(delimiter, at);
    const headersEnd = body.indexOf("\r\n\r\n", at);
    if (headersEnd < 0 || headersEnd > end || headersEnd - at > MAX_HEADER_BYTES)
      throw malformed("a field's headers do not end");
    const headers = body.toString("utf8", at, headersEnd);
    const disposition = parameters(/\r\ncontent-disposition:([^\r]*)/i.exec(headers)?.[1] ?? "");
    const name = disposition.get("name");
    if (name === undefined) throw malformed("a field has no name");
    fields.push({
      // Browsers and curl write a quote in a name as %22.
      name: name.replaceAll("%22", '"'),
      isFile: disposition.has("filename") || disposition.has("filename*"),
      contentType: /\r\ncontent-type:([^\r]*)/i.exec(headers)?.[1]?.trim() || undefined,
      bytes: body.subarray(Math.min(headersEnd + 4, end), end),
    });
    at = end + delimiter.length;
  }
  return fields;
}

function parameters(header: string): Map<string, string> {
  const found = header.matchAll(/;\s*([\w*-]+)\s*=\s*(?:"((?:\\"(?!\s*(?:;|$))|[^"])*)"|([^;\s]*))/g);
  return new Map(
    Array.from(found, ([, name = "", quoted, bare = ""]) => [
      name.toLowerCase(),
      quoted?.replaceAll('\\"', '"') ?? bare,
    ]),
  );
}
