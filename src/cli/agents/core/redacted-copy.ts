// Searching a long transcript for secrets would take most of a hook's time. So one that has only grown is searched from
// where the last copy ended, unless a secret has become known since, which the earlier lines may hold too.
import { createHash, type Hash } from "node:crypto";
import { hashOfStart } from "../../base/disk.js";
import type { Redactor } from "../../secrets/redact.js";
import type { Copies, Copy } from "../queue/copies.js";
import { wholeLines } from "./lines.js";

export interface RedactedCopy extends Copy {
  /** What it was made from. Absent if that ended within a line, where the rest of a secret may yet follow. */
  source?: { size: number; sha256: string; redactor: string };
}

type Read = () => Iterable<Buffer>;

/** Stores the bytes that `read` gives without their secrets, as `Copies.add` would. */
export function addRedacted(copies: Copies, read: Read, redactor: Redactor, previous?: RedactedCopy): RedactedCopy {
  let source: RedactedCopy["source"];
  /** Redacts what follows the first `size` bytes, which `hash` has been given already. */
  function* redactAfter(size: number, hash: Hash): Generator<Buffer, void> {
    let endsLine = true;
    for (const lines of wholeLines(bytesAfter(read(), size))) {
      hash.update(lines);
      size += lines.length;
      endsLine = lines.at(-1) === "\n".charCodeAt(0);
      yield redactor.bytes(lines);
    }
    source = endsLine ? { size, sha256: hash.digest("hex"), redactor: redactor.digest } : undefined;
  }

  let copy: Copy | undefined;
  if (previous?.source?.redactor === redactor.digest) {
    const { size, sha256 } = previous.source;
    const hash = hashOfStart(read(), size);
    if (hash.copy().digest("hex") === sha256) copy = copies.append(previous, redactAfter(size, hash));
  }
  copy ??= copies.add(() => redactAfter(0, createHash("sha256")), previous);
  return { ...copy, source };
}

function* bytesAfter(chunks: Iterable<Buffer>, size: number): Generator<Buffer, void> {
  let left = size;
  for (const chunk of chunks) {
    if (chunk.length > left) yield chunk.subarray(left);
    left = Math.max(0, left - chunk.length);
  }
}
