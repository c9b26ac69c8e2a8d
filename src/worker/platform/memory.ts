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
/**
 * However much the heavy owners hold, the light ones together can have this much besides. An owner is light while all
 * its requests hold no more than this. So one owner's transfers cannot keep out another's save of a megabyte or two.
 */
const LIGHT_OWNERS_BYTES = 16 * MIB;
/** A buffer of up to this size needs no reservation, so small saves never wait behind large ones. */
const FREE_BYTES = 256 * 1024;
const MAX_WAIT = 5 * SECOND;
const POLL_INTERVAL = 25;
/**
 * A cancelled request runs no `finally`. Its signal usually says so, but in case it does not, a reservation ends after
 * this long unless it is renewed.
 */
const RESERVATION_LIFE = 2 * MINUTE;

export interface Reservation {
  renew(): void;
  release(): void;
}

/** A request or a sweep, as the budget knows it. */
export interface MemoryUser {
  /** Undefined for the admin and the sweep. */
  owner?: number;
  /** A download keeps its memory for as long as its client takes to read. */
  isDownload?: boolean;
  /** True once its caller has gone. */
  isAbandoned?: boolean;
}

const NO_RESERVATION: Reservation = { renew() {}, release() {} };

/**
 * Keeps the large buffers of all an isolate's requests within its memory. A request reserves bytes before it allocates
 * them.
 */
export class MemoryBudget {
  private readonly reservations = new Set<{ bytes: number; until: number; request: MemoryUser }>();
  private readonly platform: Platform;

  constructor(platform: Platform) {
    this.platform = platform;
  }

  /**
   * Waits a few seconds for room, and then throws a 503. The request with the oldest reservation may go over the
   * budget. Otherwise requests that each have some memory and need more could block one another for good.
   */
  async reserve(request: MemoryUser, bytes: number): Promise<Reservation> {
    if (bytes <= FREE_BYTES) return NO_RESERVATION;
    // It polls because workerd does not let one request resolve another's promise.
    for (let waited = 0; request.isAbandoned || !this.hasRoom(request, bytes); waited += POLL_INTERVAL) {
      if (request.isAbandoned) throw new ApiError("BAD_REQUEST", "The caller has gone");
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

  /** Takes back all that a request holds, and gives it no more, because it may be cancelled at any moment. */
  abandon(request: MemoryUser): void {
    request.isAbandoned = true;
    for (const reservation of this.reservations)
      if (reservation.request === request) this.reservations.delete(reservation);
  }

  private hasRoom(request: MemoryUser, bytes: number): boolean {
    let used = 0;
    let downloading = 0;
    for (const reservation of this.reservations) {
      if (reservation.until < this.platform.now()) this.reservations.delete(reservation);
      else if (reservation.request.isDownload) downloading += reservation.bytes;
      else used += reservation.bytes;
    }
    used += request.isDownload ? downloading : Math.max(0, downloading - UNCOUNTED_DOWNLOAD_BYTES);
    const [oldest] = this.reservations;
    return (
      !oldest || oldest.request === request || used + bytes <= BUDGET_BYTES || this.fitsLightOwners(request, bytes)
    );
  }

  private fitsLightOwners({ owner }: MemoryUser, bytes: number): boolean {
    let used = bytes;
    for (const [holder, reservations] of Map.groupBy(this.reservations, ({ request }) => request.owner)) {
      const held = reservations.reduce((sum, reservation) => sum + reservation.bytes, 0);
      if (holder === owner || held <= LIGHT_OWNERS_BYTES) used += held;
    }
    return owner !== undefined && used <= LIGHT_OWNERS_BYTES;
  }
}
