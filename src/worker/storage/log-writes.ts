import type { UploadedBytes } from "./adopt-uploads.js";
import type { RevisionDraft } from "./insert-revisions.js";
import type { LogTarget } from "./log-targets.js";
import { NEW_BYTES, type Recipe, sizeOf } from "./recipes.js";
import type { RevisionRef } from "./revisions.js";

/** A revision that is stored already, or one that a write will add, whose number only the batch knows. */
export type PlannedRevision = RevisionRef | { write: LogWrite; index: number };

/** What one batch adds to one log. */
export class LogWrite {
  readonly log: LogTarget;
  readonly lane: number;
  /** The bytes for the end of the log, in order: in memory, or in uploads that are already stored. */
  readonly newBytes: (Uint8Array | UploadedBytes)[] = [];
  readonly revisions: RevisionDraft[] = [];
  /** How many bytes `newBytes` has. */
  length = 0;

  constructor(log: LogTarget, lane: number) {
    this.log = log;
    this.lane = lane;
  }

  /**
   * Adds bytes. The log pieces of `recipe` count from the first of them, and the result is the same recipe with the
   * addresses that a draft must use.
   */
  addBytes(bytes: Uint8Array | UploadedBytes, recipe: Recipe): Recipe {
    const start = NEW_BYTES + this.length;
    this.newBytes.push(bytes);
    this.length += bytes instanceof Uint8Array ? bytes.length : sizeOf(bytes.uploads);
    return recipe.map((piece) => (piece.fromBase ? piece : { ...piece, start: start + piece.start }));
  }

  addRevision(draft: RevisionDraft): PlannedRevision {
    return { write: this, index: this.revisions.push(draft) - 1 };
  }
}

/** What one batch adds to all its logs. Values that go to the same log share one `LogWrite`, and so one tail. */
export class LogWrites {
  private readonly byLog = new Map<number, LogWrite>();
  private readonly lane: number;

  /** `lane` is the id of the session that writes. Its bytes are packed apart from those of other lanes. */
  constructor(lane: number) {
    this.lane = lane;
  }

  to(log: LogTarget): LogWrite {
    const write = this.byLog.get(log.id) ?? new LogWrite(log, this.lane);
    this.byLog.set(log.id, write);
    return write;
  }

  all(): LogWrite[] {
    return [...this.byLog.values()].filter((write) => write.revisions.length > 0);
  }
}

/**
 * The columns by which a statement finds a planned revision, once the write's own statements have run:
 * `coalesce(revision, l.last_revision - fromLast)`.
 */
export function revisionColumns(planned: PlannedRevision): { log: number; revision: number | null; fromLast: number } {
  if (!("write" in planned)) return { log: planned.log, revision: planned.revision, fromLast: 0 };
  return { log: planned.write.log.id, revision: null, fromLast: planned.write.revisions.length - 1 - planned.index };
}
