export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;

/** Several times what the longest run of correct code takes. */
const MAX_STEPS = 20_000;

/**
 * The scheduler. Sluice gets its `startTimer` and `sleep`, and every D1, queue and HTTP call is made
 * from one of its timers. It fires one at a time and waits until all code is blocked on a timer
 * again, so the delays that the seed draws decide the interleaving, and the machine does not.
 */
export class Clock {
  #timers = new Set<{ at: number; fire: () => unknown }>();
  #time: { now: number };

  /** Returns a function that cancels the timer. */
  startTimer = (ms: number, fire: () => unknown): (() => void) => {
    const timer = { at: this.#time.now + ms, fire };
    this.#timers.add(timer);
    return () => this.#timers.delete(timer);
  };

  /** Takes no real time. */
  sleep = (ms: number): Promise<void> => new Promise((resolve) => this.startTimer(ms, resolve));

  /** Makes a real call after a delay. The clock stands still until it has returned. */
  callAfter<Result>(ms: number, call: () => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) =>
      this.startTimer(ms, () => call().then(resolve, reject)),
    );
  }

  /** The result, or undefined if the time runs out first. The work goes on. */
  within<Result>(ms: number, work: Promise<Result>) {
    const timeout = Promise.withResolvers<undefined>();
    const cancel = this.startTimer(ms, timeout.resolve);
    return Promise.race([work, timeout.promise]).finally(cancel);
  }

  /** Moves `time.now` until `main` ends. Whatever is blocked by then never wakes. */
  async run(time: { now: number }, main: () => Promise<void>): Promise<void> {
    this.#time = time;
    let isOver = false;
    const result = main();
    const end = () => (isOver = true);
    result.then(end, end);
    for (let steps = 0; steps < MAX_STEPS; steps++) {
      // A real timer fires only once promises, streams and hashing have nothing left to do.
      await new Promise((resolve) => setTimeout(resolve, 0));
      if (isOver) return result;
      await this.#fireNext();
    }
    throw new Error(`Still busy after ${MAX_STEPS} steps.`);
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
