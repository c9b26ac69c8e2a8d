import { ApiError } from "../../protocol/errors.js";
import { MIB } from "../../protocol/limits.js";
import { MINUTE, type Platform, SECOND } from "./platform.js";

/** Of the 128 MB that an isolate's requests share. The rest is for code, small requests and garbage. */
const BUDGET_BYTES = 64 * MIB;
/** A download lasts as long as its client takes. So that slow ones cannot stop saves, other work may overlook this much of them. */
const RESERVE_BYTES = 24 * MIB;
/** Less than this is not worth counting, so small saves never queue behind large ones. */
const FREE_BYTES = 256 * 1024;
const PATIENCE = 5 * SECOND;
const POLL = 25;
/** A cancelled request runs no `finally`, so a lease that is not renewed lapses. */
const LEASE_LIFE = 2 * MINUTE;

export interface Lease {
  renew(): void;
  release(): void;
}

const NO_LEASE: Lease = { renew() {}, release() {} };

/** Admits large buffers, across all the requests of an isolate. */
export class MemoryBudget {
  private readonly leases = new Set<{ bytes: number; until: number; holder: object }>();
  private readonly downloads = new WeakSet<object>();
  private readonly platform: Platform;

  constructor(platform: Platform) {
    this.platform = platform;
  }

  /**
   * Waits a little for room, then answers 503. The oldest holder may go over the budget, so that
   * requests which each hold some and need more cannot block one another for good.
   */
  async lease(holder: object, bytes: number): Promise<Lease> {
    if (bytes <= FREE_BYTES) return NO_LEASE;
    // It polls because workerd does not let one request resolve another's promise.
    for (let waited = 0; !this.hasRoom(holder, bytes); waited += POLL) {
      if (waited >= PATIENCE) {
        throw new ApiError("UNAVAILABLE", "The server's memory budget for large bodies is in use", {
          hint: "Try again.",
        });
      }
      await this.platform.sleep(POLL);
    }
    const lease = { bytes, holder, until: this.platform.now() + LEASE_LIFE };
    this.leases.add(lease);
    return {
      renew: () => {
        lease.until = this.platform.now() + LEASE_LIFE;
      },
      release: () => void this.leases.delete(lease),
    };
  }

  markDownload(holder: object): void {
    this.downloads.add(holder);
  }

  private hasRoom(holder: object, bytes: number): boolean {
    let used = 0;
    let downloading = 0;
    for (const lease of this.leases) {
      if (lease.until < this.platform.now()) this.leases.delete(lease);
      else if (this.downloads.has(lease.holder)) downloading += lease.bytes;
      else used += lease.bytes;
    }
    used += this.downloads.has(holder) ? downloading : Math.max(0, downloading - RESERVE_BYTES);
    const [oldest] = this.leases;
    return !oldest || oldest.holder === holder || used + bytes <= BUDGET_BYTES;
  }
}
