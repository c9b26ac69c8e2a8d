import { openAsBlob } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { extname } from "node:path";
import { buffer } from "node:stream/consumers";
import type { Checkpoint, HeldPart, PartContent } from "../../../client/index.js";
import { quote } from "../../../protocol/errors.js";
import { MIB } from "../../../protocol/limits.js";
import { hashOf } from "../../base/disk.js";
import { CliError } from "../../base/errors.js";
import type { Redactor } from "../../secrets/redact.js";
import { redactPart } from "./redact-part.js";

/** A larger file is streamed, and sent whole. */
const MAX_BUFFERED_BYTES = 256 * MIB;
const TYPES = new Map([
  [".json", "application/json"],
  [".jsonl", "application/x-ndjson"],
  [".ndjson", "application/x-ndjson"],
  [".txt", "text/plain; charset=utf-8"],
  [".log", "text/plain; charset=utf-8"],
  [".md", "text/markdown; charset=utf-8"],
]);

/**
 * Reads files as the content of parts, and redacts them. If one then starts with the whole of the base's part, as a
 * growing history does, that start is returned in `held`, so that the SDK sends only the rest.
 */
export async function readPartFiles(
  files: [name: string, path: string][],
  base: Checkpoint | undefined,
  redactor: Redactor,
): Promise<{ contents: Map<string, PartContent>; held: Map<string, HeldPart> }> {
  if (files.filter(([, path]) => path === "-").length > 1)
    throw new CliError("USAGE", "Only one part can come from standard input");
  const contents = new Map<string, PartContent>();
  const held = new Map<string, HeldPart>();
  for (const [name, path] of files) {
    const source = await redactPart(name, await readSource(name, path), redactor);
    const old = base && Object.hasOwn(base.parts, name) ? base.parts[name] : undefined;
    const contentType =
      TYPES.get(extname(path).toLowerCase()) ?? TYPES.get(extname(name)) ?? "application/octet-stream";
    contents.set(name, { source, contentType });
    const bytes = source instanceof Uint8Array && old?.sha256 ? source.subarray(0, old.size) : undefined;
    if (base && bytes && hashOf(bytes) === old?.sha256)
      held.set(name, { checkpoint: base.id, bytes, sha256: old.sha256, contentType });
  }
  return { contents, held };
}

async function readSource(name: string, path: string): Promise<Buffer | Blob> {
  if (path === "-") return buffer(process.stdin);
  try {
    return (await stat(path)).size > MAX_BUFFERED_BYTES ? await openAsBlob(path) : await readFile(path);
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const why = code === "ENOENT" ? "there is no such file" : code === "EISDIR" ? "it is a folder" : message;
    const hint = code === "EISDIR" ? "Save a folder with --workspace." : undefined;
    throw new CliError("USAGE", `The part ${quote(name)} cannot be read from ${quote(path)}: ${why}`, hint, error);
  }
}
