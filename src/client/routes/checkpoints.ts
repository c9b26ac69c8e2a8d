import type {
  Checkpoint,
  CheckpointDeletion,
  CheckpointPatch,
  Chunk,
  Include,
  Lease,
  LeaseRequest,
  Moment,
} from "../../protocol/checkpoints.js";
import type { Diff } from "../../protocol/diff.js";
import type { ForkRequest } from "../../protocol/fork.js";
import type { SaveRequest } from "../../protocol/save.js";
import { CALL_OPTIONS, checkNames, checkOptions } from "../base/options.js";
import { plainJson } from "../json/writer.js";
import { download, downloadBytes, type ReadOptions } from "../transport/download.js";
import {
  type DryRunOptions,
  type IdempotentOptions,
  type RepeatableOptions,
  type RequestOptions,
  Routes,
} from "../transport/http.js";
import type { List, PageParams } from "../transport/list.js";
import { openStream } from "../transport/streams.js";
import { path } from "../transport/url.js";
import { type ExportOptions, exportArchive } from "./archives.js";

export interface IncludeParams {
  /** The content to put into the answer, up to a byte budget. `cairn.content.resolve` turns `deltas` into bytes. */
  include?: Include[];
  /** The id of a checkpoint whose parts the caller already has. The server sends deltas against those. */
  have?: string;
  /** Inline only these parts. */
  part?: string[];
}

export interface CheckpointListParams extends PageParams, IncludeParams {
  session?: string;
  namespace?: string;
  key?: string;
  /** Needs `session`. */
  sequence?: number;
  /** Only lower sequences. Needs `session`. */
  beforeSequence?: number;
  idPrefix?: string;
  agent?: string;
  name?: string;
  messageId?: string;
  /** All of them must be present. */
  tag?: string | string[];
  pinned?: boolean;
  /** Whether it is the head of its namespace. */
  head?: boolean;
  since?: Date | string;
  until?: Date | string;
  /** What the metadata must contain. */
  metadata?: Record<string, unknown>;
}

export interface DiffParams {
  /** Give detail for only these parts. */
  part?: string[];
  /** The most changes to list for each part. With 0, parts are only named. */
  limit?: number;
}

export interface ExpectedHeadOptions extends IdempotentOptions {
  /** Act only if this is the head: an id, or null for none. */
  expectedHead?: string | null;
}

export interface DeleteOptions extends DryRunOptions {
  /** Delete pinned checkpoints too. Without it, a pin makes the delete throw `PINNED`, and nothing is deleted. */
  force?: boolean;
}

export const DELETE_OPTIONS = ["dryRun", "idempotencyKey", "force", ...CALL_OPTIONS];

const NAME_FILTERS = [
  "session",
  "namespace",
  "key",
  "idPrefix",
  "agent",
  "name",
  "messageId",
  "tag",
  "metadata",
] as const;

export class Checkpoints extends Routes {
  /** Sends `request` as it is. A session handle and `cairn.content.save` work out deltas. */
  async save(request: SaveRequest, options: RepeatableOptions = {}): Promise<Checkpoint> {
    return this.http.write({ method: "POST", path: "/v1/checkpoints", json: request }, options);
  }

  async get(id: string, query: IncludeParams = {}, options?: RequestOptions): Promise<Checkpoint> {
    return this.http.json({ method: "GET", path: path`/v1/checkpoints/${id}`, query }, options);
  }

  list(query: CheckpointListParams = {}, options?: RequestOptions): List<Checkpoint> {
    checkNames("checkpoints.list()", query, NAME_FILTERS);
    return this.http.list("/v1/checkpoints", query, options);
  }

  /** Nearest first, without the checkpoint itself. */
  ancestors(id: string, query: PageParams & IncludeParams = {}, options?: RequestOptions): List<Checkpoint> {
    return this.http.list(path`/v1/checkpoints/${id}/ancestors`, query, options);
  }

  children(id: string, query: PageParams & IncludeParams = {}, options?: RequestOptions): List<Checkpoint> {
    return this.http.list(path`/v1/checkpoints/${id}/children`, query, options);
  }

  /** The checkpoints that a fork, a restore, a share or an export of this one takes together. */
  async moment(id: string, options?: RequestOptions): Promise<Moment> {
    return this.http.json({ method: "GET", path: path`/v1/checkpoints/${id}/moment` }, options);
  }

  /** Takes, extends or ends the lease of a head. Fails with `HEAD_MOVED` if another run has it, or has had it meanwhile. */
  async lease(id: string, request: LeaseRequest, options?: RequestOptions): Promise<Lease> {
    return this.http.write({ method: "PUT", path: path`/v1/checkpoints/${id}/lease`, json: request }, options);
  }

  /** Unpinning a checkpoint that only its pin has kept deletes it, so that takes `force`. */
  async update(id: string, patch: CheckpointPatch, options: DeleteOptions = {}): Promise<Checkpoint> {
    const query = { dryRun: options.dryRun, force: options.force };
    return this.http.write({ method: "PATCH", path: path`/v1/checkpoints/${id}`, json: patch, query }, options);
  }

  async delete(id: string, options: DeleteOptions & ExpectedHeadOptions = {}): Promise<CheckpointDeletion> {
    checkOptions("checkpoints.delete()", options, [...DELETE_OPTIONS, "expectedHead"]);
    const query = { dryRun: options.dryRun, force: options.force, expectedHead: options.expectedHead };
    return this.http.write({ method: "DELETE", path: path`/v1/checkpoints/${id}`, query }, options);
  }

  /** Moves the head to this checkpoint, or to a copy if it is a main that its session has left. Returns the new head. */
  async restore(id: string, options: ExpectedHeadOptions = {}): Promise<Checkpoint> {
    const json = { expectedHead: options.expectedHead };
    const route = path`/v1/checkpoints/${id}/restore`;
    return this.http.write({ method: "POST", path: route, json }, options);
  }

  /** Starts a new session from this checkpoint, and returns its first one. No bytes are copied. */
  async fork(id: string, request: ForkRequest, options: IdempotentOptions = {}): Promise<Checkpoint> {
    // An undefined member would be left out of the patch, and the fork would keep the old value. Null removes one.
    if (request.patch) plainJson(request.patch, "patch", { omitsUndefined: false });
    return this.http.write({ method: "POST", path: path`/v1/checkpoints/${id}/fork`, json: request }, options);
  }

  /** The changes from one checkpoint to another. The two may be in different sessions. */
  async diff(before: string, after: string, query: DiffParams = {}, options?: RequestOptions): Promise<Diff> {
    return this.http.json({ method: "GET", path: path`/v1/checkpoints/${before}/diff/${after}`, query }, options);
  }

  /** An archive of this checkpoint, for `cairn.import`. */
  async export(id: string, options: ExportOptions = {}): Promise<ReadableStream<Uint8Array>> {
    return exportArchive(this.http, path`/v1/checkpoints/${id}/export`, options);
  }

  /** A part's exact bytes, or a range of them. */
  async readPart(id: string, name: string, options: ReadOptions = {}): Promise<Uint8Array> {
    return downloadBytes(this.http, path`/v1/checkpoints/${id}/parts/${name}`, name, options);
  }

  /** Like `readPart`, in bounded memory. */
  async streamPart(id: string, name: string, options: ReadOptions = {}): Promise<ReadableStream<Uint8Array>> {
    return openStream(download(this.http, path`/v1/checkpoints/${id}/parts/${name}`, name, options));
  }

  /** The sizes and hashes of a part's chunks, by which a save finds a delta against a part that it does not hold. */
  chunks(id: string, name: string, options?: RequestOptions): List<Chunk> {
    return this.http.list(path`/v1/checkpoints/${id}/chunks/${name}`, {}, options);
  }

  async readAttachment(id: string, name: string, options: ReadOptions = {}): Promise<Uint8Array> {
    return downloadBytes(this.http, path`/v1/checkpoints/${id}/attachments/${name}`, name, options);
  }
}
