import type { Checkpoint } from "../../protocol/checkpoints.js";
import type { SaveRequest } from "../../protocol/save.js";
import { isCairnError } from "../base/errors.js";
import type { Checkpoints } from "../routes/checkpoints.js";
import type { RequestOptions } from "../transport/http.js";
import { isTransient } from "../transport/retry.js";

const MAX_UNCONFIRMED_SAVES = 8;

/** The head that a writer expects. It keeps a replaced writer out, without letting a lost answer lock a writer out. */
export class HeadTracker {
  /** An id, null for none, or undefined before the writer has looked. */
  head: string | null | undefined;
  private readonly checkpoints: Checkpoints;
  /** Saves on `head` that ended without a clear answer. One of them may have moved it. */
  private unconfirmedSaves: { request: SaveRequest; idempotencyKey: string }[] = [];
  /** The checkpoint of the last restore that ended so. */
  private unconfirmedRestore: string | undefined;

  constructor(checkpoints: Checkpoints) {
    this.checkpoints = checkpoints;
  }

  setHead(head: string | null): void {
    this.head = head;
    this.unconfirmedSaves = [];
    this.unconfirmedRestore = undefined;
  }

  /** Saves on the head last seen, or on the one that this writer has since made without hearing of it. */
  async save(fields: SaveRequest, idempotencyKey: string, options: RequestOptions): Promise<Checkpoint> {
    const request = { ...fields, expectedHead: this.head };
    try {
      return await this.checkpoints.save(request, { ...options, idempotencyKey });
    } catch (error) {
      if (isCairnError(error, "HEAD_MOVED") && (await this.acceptOwnHead(error.details.head, options))) {
        return this.save(fields, idempotencyKey, options);
      }
      if (mayHaveBeenApplied(error, options) && this.head !== undefined && request.moveHead !== false) {
        // In an outage the first saves are the likeliest to have got through.
        this.unconfirmedSaves = [
          ...this.unconfirmedSaves.slice(0, MAX_UNCONFIRMED_SAVES - 1),
          { request, idempotencyKey },
        ];
      }
      throw error;
    }
  }

  /**
   * Moves the head to `id` from the one last seen, or from where this writer has since put it without hearing of it.
   * Only a restore takes up a restore in doubt: a save would put the state from before it on the restored checkpoint.
   */
  async restore(id: string, options: RequestOptions, expectedHead = this.head): Promise<Checkpoint> {
    try {
      return await this.checkpoints.restore(id, { ...options, expectedHead });
    } catch (error) {
      const head = isCairnError(error, "HEAD_MOVED") ? error.details.head : undefined;
      const isOwn =
        typeof head === "string" &&
        head !== expectedHead &&
        (head === this.unconfirmedRestore || (await this.acceptOwnHead(head, options)));
      if (isOwn) return this.restore(id, options, head);
      if (mayHaveBeenApplied(error, options)) this.unconfirmedRestore = id;
      throw error;
    }
  }

  /**
   * Takes `head` for the expected one if a save in doubt made it. Once the head has moved, sending such a save again is
   * harmless: it is replayed if it landed, and refused for its `expectedHead` if not.
   */
  async acceptOwnHead(head: unknown, options: RequestOptions): Promise<boolean> {
    if (typeof head !== "string" || head === this.head) return false;
    for (const { request, idempotencyKey } of this.unconfirmedSaves) {
      try {
        if ((await this.checkpoints.save(request, { ...options, idempotencyKey })).id !== head) continue;
        this.setHead(head);
        return true;
      } catch (error) {
        if (!isCairnError(error) || isTransient(error)) throw error;
      }
    }
    return false;
  }
}

function mayHaveBeenApplied(error: unknown, { signal }: RequestOptions): boolean {
  return isTransient(error) || signal?.aborted === true;
}
