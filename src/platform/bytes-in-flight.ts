import { MAX_BODY_BYTES } from "../base/limits.ts";
import { MINUTE_MS, SECOND_MS } from "../base/time.ts";
import type { Platform } from "./invocation.ts";

/**
 * An isolate has 128 MB for all its requests and consumers. A payload takes two to three times its
 * size on its way to or from D1, so there is room for two of the largest.
 */
const ROOM_BYTES = 2 * MAX_BODY_BYTES;

/** A small payload has room of its own beyond that, so that large ones never shut it out. */
export const SMALL_BYTES = 64_000;
const ROOM_FOR_SMALL_BYTES = 4_000_000;

/** How long a payload waits for room, and how often it looks. */
const MAX_WAIT_MS = 5 * SECOND_MS;
const POLL_MS = 50;

/** A request that the runtime cancels releases nothing, so its reservation lapses. */
const MAX_HOLD_MS = 2 * MINUTE_MS;

/** One request's or consumer's share of the isolate's memory. It starts at none. */
export interface Reservation {
  /** Waits for room if it grows. False if none came, and it is then as it was. */
  resize(bytes: number): Promise<boolean>;
  release(): void;
}

/** Admits payloads by the bytes that one Worker's isolate holds. */
export class BytesInFlight {
  /** Oldest first. */
  readonly #holds = new Set<{ bytes: number; since: number }>();
  #total = 0;

  reserve(clock: Pick<Platform, "now" | "startTimer">): Reservation {
    const hold = { bytes: 0, since: 0 };
    const set = (bytes: number): void => {
      if (this.#holds.delete(hold)) this.#total -= hold.bytes;
      Object.assign(hold, { bytes, since: clock.now() });
      if (bytes > 0) this.#holds.add(hold);
      this.#total += bytes;
    };
    const fits = (bytes: number): boolean => {
      this.#dropOlderThan(clock.now() - MAX_HOLD_MS);
      const others = this.#total - (this.#holds.has(hold) ? hold.bytes : 0);
      const room = ROOM_BYTES + (bytes <= SMALL_BYTES ? ROOM_FOR_SMALL_BYTES : 0);
      return bytes <= hold.bytes || others === 0 || others + bytes <= room;
    };
    return {
      async resize(bytes) {
        for (let waitedMs = 0; !fits(bytes); waitedMs += POLL_MS) {
          if (waitedMs >= MAX_WAIT_MS) return false;
          // Its own timer, since the runtime cancels a request that only awaits another's promise.
          await new Promise<void>((resolve) => clock.startTimer(POLL_MS, resolve));
        }
        set(bytes);
        return true;
      },
      release: () => set(0),
    };
  }

  #dropOlderThan(time: number): void {
    for (const hold of this.#holds) {
      if (hold.since >= time) return;
      this.#holds.delete(hold);
      this.#total -= hold.bytes;
    }
  }
}
