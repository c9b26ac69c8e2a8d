import type { Checkpoint } from "../../protocol/checkpoints.js";
import type { SaveRequest } from "../../protocol/save.js";
import { isCairnError } from "../base/errors.js";
import type { Checkpoints } from "../routes/checkpoints.js";
import type { RequestOptions } from "../transport/http.js";
import { isTransient } from "../transport/retry.js";

const MAX_UNCONFIRMED_SAVES = 8;

/**
 * Tracks the head that this writer last saw, and sends it as `expectedHead`, so a replaced worker's save is refused. If
 * an answer was lost, the head may have been moved by this writer's own save: that case is checked before failing.
 */
export class HeadTracker {
  /** The head's id, null if the session has none, or undefined before the writer has looked. */
  head: string | null | undefined;
  private readonly checkpoints: Checkpoints;
  /**
   * The saves on `head` whose outcome is unknown, after a timeout for instance. One of them may have moved the head.
   */
  private unconfirmedSaves: { request: SaveRequest; idempotencyKey: string }[] = [];
  /** The target of the last restore whose outcome is unknown. */
  private unconfirmedRestore: string | undefined;

  constructor(checkpoints: Checkpoints) {
    this.checkpoints = checkpoints;
  }

  setHead(head: string | null): void {
    this.head = head;
    this.unconfirmedSaves = [];
    this.unconfirmedRestore = undefined;
  }

  /**
   * Saves on the tracked head. If an unconfirmed save of this writer has moved the head, it saves on top of that one.
   */
  async save(fields: SaveRequest, idempotencyKey: string, options: RequestOptions): Promise<Checkpoint> {
    const request = { ...fields, expectedHead: this.head };
    try {
      return await this.checkpoints.save(request, { ...options, idempotencyKey });
    } catch (error) {
      if (isCairnError(error, "HEAD_MOVED") && (await this.acceptOwnHead(error.details.head, options))) {
        return this.save(fields, idempotencyKey, options);
      }
      if (mayHaveBeenApplied(error, options) && this.head !== undefined && request.moveHead !== false) {
        // When the list is full, keep the oldest saves and the newest. In an outage, the first ones most likely
        // arrived.
        this.unconfirmedSaves = [
          ...this.unconfirmedSaves.slice(0, MAX_UNCONFIRMED_SAVES - 1),
          { request, idempotencyKey },
        ];
      }
      throw error;
    }
  }

  /**
   * Moves the head to `id`, provided that it is still the tracked one, or was moved only by this writer's unconfirmed
   * save or restore.
   *
   * Unlike this method, `save` does not accept the result of an unconfirmed restore. The caller was told that the
   * restore failed and still has the state from before it, which must not be saved on top of the restored checkpoint.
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
   * If one of the unconfirmed saves created `head`, tracks that head and returns true.
   *
   * It finds out by sending each save again with its idempotency key. That cannot create a checkpoint: if the save was
   * applied, the server replays its answer, and if not, the server refuses it because the head has moved.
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
