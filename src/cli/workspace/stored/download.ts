import type { Cairn } from "../../../client/index.js";
import { packsPartOf, workspacePartNames } from "../../../formats/workspace/parts.js";
import type { WorkspaceFile } from "../../../formats/workspace/types.js";
import { quote } from "../../../protocol/errors.js";
import { KIB } from "../../../protocol/limits.js";
import type { Progress } from "../../base/reporter.js";
import type { LocalStore, StoredObject } from "../local/store.js";
import { tarHeader } from "./tar.js";
import { damagedError, type StoredVolume } from "./volume.js";

/**
 * Files at most this far apart in the tar are downloaded in one request. The gap is widened until there are at most
 * `MOST_REQUESTS`.
 */
const GAP_BYTES = 64 * KIB;
const MOST_REQUESTS = 64;

interface RangeRequest {
  start: number;
  end: number;
  files: WorkspaceFile[];
}

/** Downloads those of `files` that the store lacks, and checks each against the index. */
export async function downloadFiles(
  cairn: Cairn,
  volume: StoredVolume,
  files: WorkspaceFile[],
  store: LocalStore,
  progress?: Progress,
): Promise<void> {
  const distinct = new Map(files.filter(({ target }) => target === undefined).map((file) => [file.sha256, file]));
  const missing = [...distinct.values()].filter((file) => !store.has(file)).sort((a, b) => a.start - b.start);
  const runs = groupIntoRequests(missing, GAP_BYTES);
  const total = runs.reduce((sum, { start, end }) => sum + end - start, 0);
  let done = 0;
  for (const { start, end, files } of runs) {
    const part = workspacePartNames(volume.name).tar;
    const stream = await cairn.checkpoints.streamPart(volume.checkpoint.id, part, {
      offset: start,
      length: end - start,
    });
    const reader = new Reader(stream, start);
    try {
      for (const file of files) {
        const header: Uint8Array[] = [];
        await reader.readTo(file.start, () => {});
        await reader.readTo(file.offset, (chunk) => header.push(chunk));
        const { sha256 } = await store.putAsync((write) => reader.readTo(file.offset + file.size, write));
        if (sha256 !== file.sha256 || !tarHeader(file).equals(Buffer.concat(header))) {
          throw damagedError(`Its archive does not match its index at ${quote(file.path)}`);
        }
        progress?.(done + file.offset + file.size - start, total);
      }
    } finally {
      await reader.close();
    }
    done += end - start;
  }
}

/** Downloads those of a volume's git packs that the store lacks. */
export async function downloadPacks(
  cairn: Cairn,
  { checkpoint, name, index }: StoredVolume,
  store: LocalStore,
  progress?: Progress,
): Promise<void> {
  let offset = 0;
  for (const { sha256, size } of packsPartOf(index)) {
    await downloadPart(cairn, checkpoint.id, workspacePartNames(name).packs, { sha256, size, offset }, store, progress);
    offset += size;
  }
}

/**
 * Downloads a part, or `size` bytes of it from `offset`, into the store. Nothing is downloaded if the store has that
 * hash.
 */
export async function downloadPart(
  cairn: Cairn,
  id: string,
  part: string,
  expected: { sha256?: string; size: number; offset?: number },
  store: LocalStore,
  progress?: Progress,
): Promise<StoredObject> {
  const { sha256, size, offset } = expected;
  if (sha256 && store.has({ sha256, size })) return { sha256, size };
  const object = await store.putAsync(async (write) => {
    for await (const chunk of await cairn.checkpoints.streamPart(id, part, {
      offset,
      length: offset === undefined ? undefined : size,
      onProgress: ({ bytes }) => progress?.(bytes, size),
    }))
      write(chunk);
  });
  if (object.size !== size || object.sha256 !== (sha256 ?? object.sha256))
    throw damagedError(`The part ${quote(part)} does not match its hash`);
  return object;
}

function groupIntoRequests(files: WorkspaceFile[], gap: number): RangeRequest[] {
  const runs: RangeRequest[] = [];
  for (const file of files) {
    const last = runs.at(-1);
    const end = file.offset + file.size;
    if (last && file.start - last.end <= gap) {
      last.end = end;
      last.files.push(file);
    } else runs.push({ start: file.start, end, files: [file] });
  }
  return runs.length > MOST_REQUESTS ? groupIntoRequests(files, 4 * gap) : runs;
}

/** Reads a stream in steps, each up to a given offset in the tar. */
class Reader {
  private readonly source: ReadableStreamDefaultReader<Uint8Array>;
  private position: number;
  private rest: Uint8Array = new Uint8Array();

  constructor(stream: ReadableStream<Uint8Array>, position: number) {
    this.source = stream.getReader();
    this.position = position;
  }

  async readTo(end: number, take: (chunk: Uint8Array) => void): Promise<void> {
    while (this.position < end) {
      if (this.rest.length === 0) {
        const { value } = await this.source.read();
        if (!value) throw damagedError("Its archive ends early");
        this.rest = value;
      }
      const chunk = this.rest.subarray(0, end - this.position);
      this.rest = this.rest.subarray(chunk.length);
      this.position += chunk.length;
      take(chunk);
    }
  }

  async close(): Promise<void> {
    // An error here is ignored, because a stream that failed has already thrown it from `readTo`.
    await this.source.cancel().catch(() => {});
  }
}
