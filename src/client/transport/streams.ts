import { concatBytes } from "../../protocol/delta.js";
import { localError } from "../base/errors.js";
import { abortable } from "./retry.js";

/** Bytes that need not fit in memory. A Node stream is an async iterable. */
export type ByteSource = Uint8Array | Blob | ReadableStream<Uint8Array> | AsyncIterable<Uint8Array>;

export interface Progress {
  /** The name of the part that is being uploaded or downloaded. An archive has none. */
  part?: string;
  bytes: number;
  /** Unknown while a stream is uploaded. */
  total?: number;
}

export interface ProgressOptions {
  onProgress?: (progress: Progress) => void;
}

export function sizeOf(source: ByteSource): number | undefined {
  if (source instanceof Uint8Array) return source.length;
  return source instanceof Blob ? source.size : undefined;
}

async function* chunksOf(source: ByteSource): AsyncGenerator<Uint8Array, void> {
  if (source instanceof Uint8Array) yield source;
  else if (source instanceof Blob) yield* chunksOf(source.stream());
  else if ("getReader" in source) {
    // Not every browser can iterate a stream.
    const reader = source.getReader();
    try {
      for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
    } finally {
      await reader.cancel().catch(() => {});
    }
  } else yield* source;
}

const alreadyRead = new WeakSet<object>();

/**
 * Refuses a stream that has been read before. It would give only its remaining bytes, or none, and those would be saved
 * as if they were the whole part.
 */
function requireUnread(source: ByteSource): void {
  if (!("getReader" in source || "next" in source || "pipe" in source)) return;
  const { locked, readableEnded } = source as { locked?: boolean; readableEnded?: boolean };
  if (alreadyRead.has(source) || locked || readableEnded) {
    throw localError("BAD_REQUEST", "The stream has already been read", {
      hint: "Open a new stream for each attempt, or give a Blob, which can be read again.",
    });
  }
  alreadyRead.add(source);
}

function bytesOf(chunk: unknown): Uint8Array {
  if (ArrayBuffer.isView(chunk)) return new Uint8Array(chunk.buffer, chunk.byteOffset, chunk.byteLength);
  throw localError("BAD_REQUEST", `A stream must give bytes, but gave a value of type ${typeof chunk}`);
}

/**
 * Cuts a source into pieces of `size` bytes, of which the last may be shorter. An empty source gives one empty piece.
 */
export async function* piecesOf(source: ByteSource, size: number): AsyncGenerator<Uint8Array, void> {
  requireUnread(source);
  let waiting: Uint8Array[] = [];
  let filled = 0;
  for await (const given of chunksOf(source)) {
    const chunk = bytesOf(given);
    for (let at = 0; at < chunk.length; ) {
      if (filled === size) {
        yield concatBytes(waiting);
        waiting = [];
        filled = 0;
      }
      // The bytes are copied, because the stream's producer may reuse its buffer for the next chunk.
      const taken = new Uint8Array(chunk.subarray(at, at + size - filled));
      waiting.push(taken);
      filled += taken.length;
      at += taken.length;
    }
  }
  yield concatBytes(waiting);
}

/** Iterates until `signal` aborts, even if `items` is stuck waiting. */
export function untilAborted<Item>(items: AsyncGenerator<Item, void>, signal?: AbortSignal): AsyncIterable<Item> {
  const next = (): Promise<IteratorResult<Item>> =>
    abortable(items.next(), signal).catch((error) => {
      items.return().catch(() => {});
      throw error;
    });
  return { [Symbol.asyncIterator]: () => ({ next, return: () => items.return() }) };
}

export async function collect(source: ByteSource): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of chunksOf(source)) chunks.push(chunk);
  return concatBytes(chunks);
}

/**
 * Turns `chunks` into a stream. It waits for the first chunk, so that an error such as a 404 rejects this call, and not
 * the stream's first read.
 */
export async function openStream(chunks: AsyncGenerator<Uint8Array, void>): Promise<ReadableStream<Uint8Array>> {
  const first = await chunks.next();
  const deliver = (next: IteratorResult<Uint8Array, void>, to: ReadableStreamDefaultController<Uint8Array>): void =>
    next.done ? to.close() : to.enqueue(next.value);
  return new ReadableStream<Uint8Array>(
    {
      start: (controller) => deliver(first, controller),
      pull: async (controller) => deliver(await chunks.next(), controller),
      cancel: async () => void (await chunks.return()),
    },
    { highWaterMark: 0 },
  );
}
