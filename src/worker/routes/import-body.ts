import { ARCHIVE_TYPE, ImportRequest } from "../../protocol/archives.js";
import { concatBytes } from "../../protocol/delta.js";
import { ApiError } from "../../protocol/errors.js";
import { describeBytes, LIMITS } from "../../protocol/limits.js";
import type { RequestBody } from "../http/body.js";
import { SMALL_BODY_BYTES } from "../http/body.js";
import { parseJson } from "../model/json-body.js";
import { validate } from "../platform/validate.js";

/**
 * The body of an import is the archive itself, or JSON that names its uploads. The API reads JSON whatever its content
 * type, and curl sends both under the same default type. So the first bytes decide, unless the type says "bytes".
 */
export async function readImportBody(
  request: Request,
  stream: RequestBody,
): Promise<{ archive: AsyncIterable<Uint8Array> } | { uploads: string[] }> {
  const rest = stream.chunks(LIMITS.uploadBytes, "The archive");
  const { value: first = new Uint8Array() } = await rest.next();
  async function* chunks(): AsyncGenerator<Uint8Array, void> {
    yield first;
    yield* rest;
  }
  const type = request.headers.get("content-type")?.toLowerCase() ?? "";
  const declaredAsBytes = type.startsWith(ARCHIVE_TYPE) || type.startsWith("application/octet-stream");
  const startsLikeJson = first.length > 0 && /^\s*(\{|$)/.test(new TextDecoder().decode(first.subarray(0, 64)));
  return startsLikeJson && !declaredAsBytes ? { uploads: await readUploads(chunks()) } : { archive: chunks() };
}

async function readUploads(chunks: AsyncIterable<Uint8Array>): Promise<string[]> {
  const pieces: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > SMALL_BODY_BYTES)
      throw new ApiError(
        "TOO_LARGE",
        `The list of uploads is larger than the limit of ${describeBytes(SMALL_BODY_BYTES)}`,
      );
    pieces.push(chunk);
  }
  return validate(ImportRequest, parseJson(concatBytes(pieces), "The request body").value, "field").uploads;
}
