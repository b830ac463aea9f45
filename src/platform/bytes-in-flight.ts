import { MAX_BODY_BYTES } from "../base/limits.ts";
import { MINUTE_MS, SECOND_MS } from "../base/time.ts";
import type { Platform } from "./invocation.ts";

/** A payload must leave this share of its size free, so that large ones never shut out smaller. */
const SPARE_SHARE = 0.4;

/**
 * An isolate has 128 MB for all its requests and consumers. A payload takes two to three times its
 * size on its way to or from D1, so there is room for two of the largest.
 */
const ROOM_BYTES = (2 + SPARE_SHARE) * MAX_BODY_BYTES;

/** A body of up to this size takes no room until it has been read. */
export const SMALL_BYTES = 64_000;

/** How long a payload waits for room, and how often it looks. */
const MAX_WAIT_MS = 5 * SECOND_MS;
const POLL_MS = 50;

/** A request that the runtime cancels releases nothing, so a reservation lapses if left alone. */
const MAX_HOLD_MS = 2 * MINUTE_MS;

/** One request's or consumer's share of the isolate's memory. It starts at none. */
export interface Reservation {
  /** Renews it, and waits for room if it grows. False if none came, and it is then as it was. */
  resize(bytes: number): Promise<boolean>;
  /** The same, without the wait. */
  resizeNow(bytes: number): boolean;
  release(): void;
}

interface Hold {
  bytes: number;
  renewedAt: number;
}

/** Admits payloads by the bytes that one Worker's isolate holds. */
export class BytesInFlight {
  /** Oldest first. */
  readonly #holds = new Set<Hold>();
  /** The same, in the order in which they will lapse. */
  readonly #byRenewal = new Set<Hold>();
  #total = 0;

  reserve(clock: Pick<Platform, "now" | "startTimer">): Reservation {
    const hold = { bytes: 0, renewedAt: 0 };
    const resizeNow = (bytes: number): boolean => {
      this.#dropOlderThan(clock.now() - MAX_HOLD_MS);
      const others = this.#total - hold.bytes;
      // The oldest may always grow, or those that all need more would wait for each other.
      const [oldest = hold] = this.#holds;
      const fits = others + bytes * (1 + SPARE_SHARE) <= ROOM_BYTES;
      if (bytes > hold.bytes && hold !== oldest && !fits) return false;
      hold.renewedAt = clock.now();
      this.#set(hold, bytes);
      return true;
    };
    return {
      resizeNow,
      async resize(bytes) {
        for (let waitedMs = 0; !resizeNow(bytes); waitedMs += POLL_MS) {
          if (waitedMs >= MAX_WAIT_MS) return false;
          // Its own timer, since the runtime cancels a request that only awaits another's promise.
          await new Promise<void>((resolve) => clock.startTimer(POLL_MS, resolve));
        }
        return true;
      },
      release: () => this.#set(hold, 0),
    };
  }

  #set(hold: Hold, bytes: number): void {
    this.#total += bytes - hold.bytes;
    hold.bytes = bytes;
    this.#byRenewal.delete(hold);
    if (bytes > 0) {
      this.#holds.add(hold);
      this.#byRenewal.add(hold);
    } else {
      this.#holds.delete(hold);
    }
  }

  #dropOlderThan(time: number): void {
    for (const hold of this.#byRenewal) {
      if (hold.renewedAt >= time) return;
      this.#set(hold, 0);
    }
  }
}
