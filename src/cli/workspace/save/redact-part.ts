import { quote } from "../../../protocol/errors.js";
import { MIB } from "../../../protocol/limits.js";
import { CliError } from "../../base/errors.js";
import type { Redactor } from "../../secrets/redact.js";

const CHUNK_BYTES = 32 * MIB;
/** Like git, this takes a file for binary if it has a zero byte near its start. */
const SNIFFED_BYTES = 8000;

/** Redacts a part. A binary one that holds a secret is refused, because a placeholder would damage it. */
export async function redactPart(name: string, source: Buffer | Blob, redactor: Redactor): Promise<Buffer | Blob> {
  if (redactor.isOff) return source;
  const start = source instanceof Blob ? await bytesOf(source.slice(0, SNIFFED_BYTES)) : source;
  const isBinary = start.subarray(0, SNIFFED_BYTES).includes(0);
  const redact = (bytes: Buffer): Buffer => {
    if (!isBinary) return redactor.bytes(bytes);
    const secret = redactor.findSure(bytes);
    if (!secret) return bytes;
    const message = `The part ${quote(name)} holds a secret (${secret}), and is not text, so it cannot be redacted`;
    throw new CliError("USAGE", message, "Nothing was saved. --no-redact saves it as it is.");
  };
  if (!(source instanceof Blob)) return redact(source);

  // Only the chunks that change are held in memory. The others are read from the file again when they are sent.
  const pieces: (Buffer | Blob)[] = [];
  for (let at = 0; at < source.size; ) {
    const chunk = await bytesOf(source.slice(at, at + CHUNK_BYTES));
    const isLast = at + chunk.length === source.size;
    const lines = isLast ? chunk : chunk.subarray(0, chunk.lastIndexOf("\n") + 1 || chunk.length);
    const redacted = redact(lines);
    pieces.push(redacted === lines ? source.slice(at, at + lines.length) : redacted);
    at += lines.length;
  }
  return pieces.every((piece) => piece instanceof Blob) ? source : new Blob(pieces as BlobPart[]);
}

const bytesOf = async (blob: Blob): Promise<Buffer> => Buffer.from(await blob.arrayBuffer());
