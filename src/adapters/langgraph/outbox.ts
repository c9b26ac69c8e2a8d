import { type AttachmentContent, isCairnError } from "../../client/index.js";
import { isTransient } from "../../client/transport/retry.js";
import { LIMITS, MIB } from "../../protocol/limits.js";
import { type Address, type Place, placeIdOf } from "./names.js";
import { realSetTimeout } from "./under-way.js";

/** The most bytes of attachments that one request carries. JSON escaping at most doubles them. */
export const REQUEST_BYTES = 6 * MIB;
/** Bounds the names in one request too, since each has at most 2 KiB. */
const REQUEST_ATTACHMENTS = 256;
/** Writes wait no longer than this for a request that is under way. */
const MAX_WAIT_MS = 1000;

/** True if it changes nothing to send these attachments a second time, however late. */
export function areRepeatable(attachments: readonly AttachmentContent[]): boolean {
  return attachments.every(({ keep, status }) => keep === "first" && status === undefined);
}

/** The attachments of one call, which are stored all at once or not at all. */
interface Delivery {
  address: Address;
  attachments: AttachmentContent[];
  resolve(): void;
  reject(error: unknown): void;
}

interface Queue {
  waiting: Delivery[];
  requestsUnderWay: number;
}

/**
 * Sends pending writes in as few requests as it can. LangGraph hands over a step's writes and then, without waiting for
 * them, the checkpoint that follows. So writes wait for a moment, and for any request of their namespace that is under
 * way, and then travel with that checkpoint if it has come. A write's promise resolves only once the server has it.
 */
export class Outbox {
  private readonly attach: (address: Address, attachments: AttachmentContent[]) => Promise<unknown>;
  private readonly queues = new Map<string, Queue>();

  constructor(attach: Outbox["attach"]) {
    this.attach = attach;
  }

  /** `attachments` must fit in one request, and all have the key of `address`. */
  send(address: Address, attachments: AttachmentContent[]): Promise<void> {
    return new Promise((resolve, reject) => {
      const queue = this.queueOf(address);
      const delivery = { address, attachments, resolve, reject };
      queue.waiting.push(delivery);
      this.flushSoon(address, queue);
      const overdue = realSetTimeout(() => queue.waiting.includes(delivery) && this.flush(address, queue), MAX_WAIT_MS);
      delivery.resolve = () => resolve(clearTimeout(overdue));
    });
  }

  /** Runs a save, and gives it the attachments that are waiting in its namespace. */
  async withWaiting<Result>(
    place: Place,
    save: (attachments: AttachmentContent[]) => Promise<Result>,
  ): Promise<Result> {
    const queue = this.queueOf(place);
    queue.requestsUnderWay++;
    // The writes that were handed over just before the checkpoint may still be being serialised.
    await new Promise((resolve) => realSetTimeout(resolve, 0));
    queue.requestsUnderWay--;
    const taken = take(queue, LIMITS.attachmentKeysPerSave);
    return this.carry(place, queue, taken, save, true).catch((error) => {
      // It may be one of the writes that the server refuses, and not the checkpoint.
      if (taken.length > 0 && isCairnError(error, "BAD_REQUEST", "TOO_LARGE")) return save([]);
      throw error;
    });
  }

  private queueOf(place: Place): Queue {
    const queue = this.queues.get(placeIdOf(place)) ?? { waiting: [], requestsUnderWay: 0 };
    this.queues.set(placeIdOf(place), queue);
    return queue;
  }

  private flushSoon(place: Place, queue: Queue): void {
    realSetTimeout(() => queue.requestsUnderWay === 0 && this.flush(place, queue), 0);
  }

  private flush(place: Place, queue: Queue): void {
    const taken = take(queue, 1);
    const [first] = taken;
    if (!first) return;
    const attach = (attachments: AttachmentContent[]): Promise<unknown> => this.attach(first.address, attachments);
    // The failure reaches the callers through their own promises.
    this.carry(place, queue, taken, attach, taken.length > 1).catch(() => undefined);
  }

  /**
   * Sends deliveries in one request. If that is refused and was `shared`, the fault may lie with another delivery or
   * with the checkpoint, so each is sent again alone.
   */
  private async carry<Result>(
    place: Place,
    queue: Queue,
    deliveries: Delivery[],
    request: (attachments: AttachmentContent[]) => Promise<Result>,
    shared: boolean,
  ): Promise<Result> {
    queue.requestsUnderWay++;
    try {
      const result = await request(deliveries.flatMap(({ attachments }) => attachments));
      for (const { resolve } of deliveries) resolve();
      return result;
    } catch (error) {
      for (const { address, attachments, resolve, reject } of deliveries) {
        if (shared && !isTransient(error)) await this.attach(address, attachments).then(resolve, reject);
        else reject(error);
      }
      throw error;
    } finally {
      queue.requestsUnderWay--;
      if (queue.waiting.length > 0) this.flushSoon(place, queue);
      else if (queue.requestsUnderWay === 0) this.queues.delete(placeIdOf(place));
    }
  }
}

/** Takes the oldest deliveries, as many as fit in a request that names at most `maxKeys` checkpoints, and no name twice. */
function take({ waiting }: Queue, maxKeys: number): Delivery[] {
  const [keys, names] = [new Set<string>(), new Set<string>()];
  let [bytes, count] = [0, 0];
  const firstLeft = waiting.findIndex(({ address, attachments }, index) => {
    keys.add(address.key);
    for (const attachment of attachments) {
      names.add(`${address.key}\n${attachment.name}`);
      bytes += attachment.bytes.length;
      count++;
    }
    const fits = keys.size <= maxKeys && bytes <= REQUEST_BYTES && count <= REQUEST_ATTACHMENTS && names.size === count;
    return index > 0 && !fits;
  });
  return waiting.splice(0, firstLeft < 0 ? waiting.length : firstLeft);
}
