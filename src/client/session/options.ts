import type { Checkpoint, NoHeadReason } from "../../protocol/checkpoints.js";
import type { SaveRequest } from "../../protocol/save.js";
import type { Guards } from "../routes/sessions.js";
import type { IdempotentOptions, RequestOptions } from "../transport/http.js";
import type { ProgressOptions } from "../transport/streams.js";

/** Parts by name. A value is plain data, which may hold built-ins such as `Map` and `Date`, or bytes, a `Blob` or a stream of bytes. */
export type Parts = Record<string, unknown>;

/** A part that is left out is kept from the parent. Null or undefined drops it. */
export type PartChanges<Shape> = { [Name in keyof Shape]?: Shape[Name] | null };

export interface SessionOptions {
  /** A session has one head in each namespace. */
  namespace?: string;
  /** Used if a save creates the session. */
  parentSession?: string;
  /** False lets the handle save on top of whatever others have saved. */
  expectedHead?: false;
}

export interface HeadOptions extends RequestOptions {
  /** The default is the last head that the handle saw, if it has looked. Null expects none. False accepts any. */
  expectedHead?: string | null | false;
}

export interface ClearOptions extends HeadOptions {
  /** Delete the session even if it has pinned checkpoints, or checkpoints in other namespaces than the handle's. */
  force?: boolean;
}

export type SaveFields = Omit<
  SaveRequest,
  "session" | "parentSession" | "namespace" | "parts" | "attachments" | "sources" | "expectedHead"
>;

/** An append always continues the head, and keeps its other parts. */
export type AppendOptions = Omit<SaveFields, "parent" | "parentKey" | "replace" | "moveHead"> & RequestOptions;

export interface SaveOptions extends SaveFields, HeadOptions, IdempotentOptions, ProgressOptions {
  /** Content types by part name, in place of those that the values imply. `load` decodes by them. */
  contentTypes?: Record<string, string>;
}

/** Why `load` gave null. */
export interface FreshStart {
  reason: NoHeadReason | "trace_mismatch" | "version_mismatch" | "stale";
  message: string;
  /** The head that did not match. It has not been deleted. */
  head: string | null;
}

export interface ReadPartsOptions<Name extends string = string> extends RequestOptions, ProgressOptions {
  /** Load only these parts. Others, such as a large one, can be read with `stream`. */
  parts?: readonly Name[];
}

/** Later saves of the handle carry this `traceId` and `stateVersion`, unless they give their own. */
export interface LoadOptions<Shape = Parts, Name extends string = keyof Shape & string>
  extends Guards,
    ReadPartsOptions<Name> {
  /**
   * Turns the parts of an older `stateVersion` into those of the current one, or returns null to start afresh. The next
   * save stores what it returned. A checkpoint with a higher version is never passed to it. It must not wait for
   * another call of the same handle, because that call is queued behind this `load`.
   */
  migrate?: (parts: Parts, from: Checkpoint["stateVersion"]) => Shape | null | Promise<Shape | null>;
  /** Called with the reason when `load` returns null. */
  onFresh?: (why: FreshStart) => void;
}

export interface Loaded<Shape = Parts> {
  checkpoint: Checkpoint;
  parts: Shape;
}
