import { ApiError } from "../../protocol/errors.js";
import { MIB } from "../../protocol/limits.js";
import { MINUTE, type Platform, SECOND } from "./platform.js";

/**
 * How much can be reserved, of the 128 MB that an isolate's requests share. The rest is for code, small requests and
 * garbage.
 */
const BUDGET_BYTES = 64 * MIB;
/**
 * A download keeps its memory for as long as its client takes. So that slow downloads cannot block saves, this much of
 * their memory is not counted when other work asks for some.
 */
const UNCOUNTED_DOWNLOAD_BYTES = 24 * MIB;
/** A buffer of up to this size needs no reservation, so small saves never wait behind large ones. */
const FREE_BYTES = 256 * 1024;
const MAX_WAIT = 5 * SECOND;
const POLL_INTERVAL = 25;
/**
 * A cancelled request runs no `finally`, and so never releases its memory. A reservation therefore ends after this long
 * unless it is renewed.
 */
const RESERVATION_LIFE = 2 * MINUTE;

export interface Reservation {
  renew(): void;
  release(): void;
}

const NO_RESERVATION: Reservation = { renew() {}, release() {} };

/**
 * Keeps the large buffers of all an isolate's requests within its memory. A request reserves bytes before it allocates
 * them.
 */
export class MemoryBudget {
  private readonly reservations = new Set<{ bytes: number; until: number; request: object }>();
  private readonly downloads = new WeakSet<object>();
  private readonly platform: Platform;

  constructor(platform: Platform) {
    this.platform = platform;
  }

  /**
   * Waits a few seconds for room, and then throws a 503. The request with the oldest reservation may go over the
   * budget. Otherwise requests that each have some memory and need more could block one another for good.
   */
  async reserve(request: object, bytes: number): Promise<Reservation> {
    if (bytes <= FREE_BYTES) return NO_RESERVATION;
    // It polls because workerd does not let one request resolve another's promise.
    for (let waited = 0; !this.hasRoom(request, bytes); waited += POLL_INTERVAL) {
      if (waited >= MAX_WAIT) {
        throw new ApiError("UNAVAILABLE", "The server's memory budget for large bodies is in use", {
          hint: "Try again.",
        });
      }
      await this.platform.sleep(POLL_INTERVAL);
    }
    const reservation = { bytes, request, until: this.platform.now() + RESERVATION_LIFE };
    this.reservations.add(reservation);
    return {
      renew: () => {
        reservation.until = this.platform.now() + RESERVATION_LIFE;
      },
      release: () => void this.reservations.delete(reservation),
    };
  }

  markDownload(request: object): void {
    this.downloads.add(request);
  }

  private hasRoom(request: object, bytes: number): boolean {
    let used = 0;
    let downloading = 0;
    for (const reservation of this.reservations) {
      if (reservation.until < this.platform.now()) this.reservations.delete(reservation);
      else if (this.downloads.has(reservation.request)) downloading += reservation.bytes;
      else used += reservation.bytes;
    }
    used += this.downloads.has(request) ? downloading : Math.max(0, downloading - UNCOUNTED_DOWNLOAD_BYTES);
    const [oldest] = this.reservations;
    return !oldest || oldest.request === request || used + bytes <= BUDGET_BYTES;
  }
}
