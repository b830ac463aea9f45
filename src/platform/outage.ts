import { SECOND_MS } from "../base/time.ts";

/** How long D1 has to answer where the bucket can stand in. Slack waits three seconds in all. */
export const DATABASE_PATIENCE_MS = 1500;

/** How long a failure is believed with no news. A quiet Worker then tries D1 as usual. */
const KNOWN_FOR_MS = 10 * SECOND_MS;

/** The pause between a failure and the next probe. */
const PROBE_PAUSE_MS = 3 * SECOND_MS;

/** How long a probe may be silent before it counts as lost. `waitUntil` lasts twice as long. */
export const PROBE_TIMEOUT_MS = 15 * SECOND_MS;

/** A circuit breaker: whether this isolate knows D1 to be down. One probe at a time may end that. */
export class Outage {
  #knownUntil = 0;
  #nextProbeAt = 0;

  isKnown(now: number): boolean {
    return now < this.#knownUntil;
  }

  noteFailure(now: number): void {
    this.#knownUntil = now + KNOWN_FOR_MS;
    this.#nextProbeAt = now + PROBE_PAUSE_MS;
  }

  /** Whether the caller is to probe now. It must then note a failure, or end the outage. */
  claimProbe(now: number): boolean {
    if (now < this.#nextProbeAt) return false;
    this.#nextProbeAt = now + PROBE_TIMEOUT_MS;
    this.#knownUntil = this.#nextProbeAt + KNOWN_FOR_MS;
    return true;
  }

  end(): void {
    this.#knownUntil = 0;
  }
}
