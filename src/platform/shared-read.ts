import { SECOND_MS } from "../base/time.ts";
import { TIMED_OUT, within } from "./deadline.ts";
import type { Platform } from "./invocation.ts";

/** A read that has failed stands for this long, so that a failure brings no more reads. */
const FAILURE_MS = SECOND_MS;

/** Lets an isolate's requests share a read of D1. Each waits under a timer of its own. */
export class SharedRead {
  #current: { reading: Promise<void>; endsAt: number } | undefined;

  /** Joins the read that is under way, or starts `read`. Throws if that fails or takes too long. */
  async join(
    clock: Pick<Platform, "now" | "startTimer">,
    patienceMs: number,
    read: () => Promise<void>,
  ): Promise<void> {
    // One that is silent for longer may have been cancelled with the request that started it.
    if (!this.#current || clock.now() >= this.#current.endsAt) {
      const started = { reading: read(), endsAt: clock.now() + patienceMs };
      const endAfter = (ms: number) => (): void => {
        started.endsAt = clock.now() + ms;
      };
      started.reading.then(endAfter(0), endAfter(FAILURE_MS));
      this.#current = started;
    }
    if ((await within(clock, patienceMs, this.#current.reading)) === TIMED_OUT) {
      throw new Error("The database did not answer in time.");
    }
  }
}
