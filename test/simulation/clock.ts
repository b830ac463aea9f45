export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;

/** Several times what the longest honest run takes. */
const MAX_STEPS = 20_000;

const { setTimeout: realSetTimeout, clearTimeout: realClearTimeout } = globalThis;

/** Takes no real time while a `Clock` runs. */
export function sleep(ms: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/**
 * The scheduler. It stands in for `setTimeout`, and every D1, queue and HTTP call is made from one
 * of its timers. It fires one at a time and waits until all code is blocked on a timer again, so
 * the delays that the seed draws decide the interleaving, and the machine has no say.
 */
export class Clock {
  #timers = new Set<{ at: number; fire: () => unknown }>();
  #time: { now: number };

  constructor(time: { now: number }) {
    this.#time = time;
  }

  /** Runs until `main` ends. Whatever is blocked by then never wakes. */
  async run(main: () => Promise<void>): Promise<void> {
    globalThis.setTimeout = (fire, ms = 0) => {
      const timer = { at: this.#time.now + ms, fire };
      this.#timers.add(timer);
      return timer;
    };
    globalThis.clearTimeout = (timer) => this.#timers.delete(timer);
    try {
      let isOver = false;
      const ending = main();
      const end = () => (isOver = true);
      ending.then(end, end);
      for (let steps = 0; steps < MAX_STEPS; steps++) {
        // A real timer fires only once promises, streams and hashing have nothing left to do.
        await new Promise((resolve) => realSetTimeout(resolve, 0));
        if (isOver) return await ending;
        await this.#fireNext();
      }
      throw new Error(`Still busy after ${MAX_STEPS} steps.`);
    } finally {
      globalThis.setTimeout = realSetTimeout;
      globalThis.clearTimeout = realClearTimeout;
    }
  }

  #fireNext(): unknown {
    if (this.#timers.size === 0) throw new Error("Everything is blocked, and no timer is set.");
    const timer = this.#timers
      .values()
      .reduce((first, next) => (next.at < first.at ? next : first));
    this.#timers.delete(timer);
    this.#time.now = timer.at;
    return timer.fire();
  }
}

/** Makes a real call after a delay. The clock stands still until it has returned. */
export function callAfter<Result>(ms: number, call: () => Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => setTimeout(() => call().then(resolve, reject), ms));
}

/** The result, or undefined if the time runs out first. The work goes on. */
export async function within<Result>(ms: number, work: Promise<Result>) {
  const timeout = Promise.withResolvers<undefined>();
  const timer = setTimeout(timeout.resolve, ms);
  return Promise.race([work, timeout.promise]).finally(() => clearTimeout(timer));
}
