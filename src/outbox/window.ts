import type { Context } from "../engine/context.ts";
import type { Backlog } from "./backlog.ts";
import { callDestination, type Endpoint } from "./call.ts";
import type { DeliveryWithBody } from "./deliveries.ts";
import { type Call, recordable } from "./record-calls.ts";
import { limitsOf } from "./rules/limits.ts";

/** One consumer's calls to one destination, from their claim until their answer is taken. */
export class CallWindow {
  readonly #context: Context;
  readonly #endpoint: Endpoint;
  readonly #open = new Set<Promise<void>>();
  readonly #answered: Call[] = [];
  #lastStart: Promise<void> = Promise.resolve();
  #lastStartAt = Number.NEGATIVE_INFINITY;

  constructor(context: Context, endpoint: Endpoint) {
    this.#context = context;
    this.#endpoint = endpoint;
  }

  /** Calls that wait for their start time, are in flight, or have an answer that is not yet taken. */
  get size(): number {
    return this.#open.size + this.#answered.length;
  }

  get hasAnswers(): boolean {
    return this.#answered.length > 0;
  }

  /** As many as one transaction can record. The rest keep their places. */
  takeAnswers(): Call[] {
    return this.#answered.splice(0, recordable(this.#answered).length);
  }

  /** Resolves when one of the open calls ends. */
  nextAnswer(): Promise<void> {
    return Promise.race(this.#open);
  }

  /** Makes each call at the time that its claim booked. `backlog` was read with that claim. */
  start(claimed: readonly DeliveryWithBody[], { breaker, nextCallAt }: Backlog): void {
    const { gapMs } = limitsOf(this.#endpoint.destination, breaker, this.#context.now());
    for (const [position, delivery] of claimed.entries()) {
      const bookedAt = gapMs > 0 ? (nextCallAt ?? 0) - (claimed.length - position) * gapMs : 0;
      const call: Promise<void> = this.#waitUntil(bookedAt, gapMs)
        .then(() => this.#call(delivery, breaker.downSince !== null))
        .finally(() => this.#open.delete(call));
      this.#open.add(call);
    }
  }

  /** Keeps the gap even if a slow claim has let several booked times pass. */
  #waitUntil(bookedAt: number, gapMs: number): Promise<void> {
    const context = this.#context;
    const startAt = Math.max(bookedAt, this.#lastStartAt + gapMs, context.now());
    this.#lastStartAt = startAt;
    this.#lastStart = this.#lastStart.then(async () => {
      if (startAt > context.now()) await context.sleep(startAt - context.now());
    });
    return this.#lastStart;
  }

  async #call(delivery: DeliveryWithBody, isProbe: boolean): Promise<void> {
    // After a stall, the call could outlast its lease and so land behind a later one of its order
    // key. It is not made, and the end of the lease brings it back.
    const endsBy = this.#context.now() + this.#endpoint.destination.timeoutMs;
    if (endsBy >= (delivery.notBefore ?? 0)) return;
    const answer = await callDestination(this.#context, this.#endpoint, delivery);
    this.#answered.push({ delivery, ...answer, isProbe });
  }
}

/** Whether `work` is still under way after this long. It returns as soon as the work ends. */
export function isPendingAfter(
  context: Context,
  work: Promise<unknown>,
  ms: number,
): Promise<boolean> {
  const { promise, resolve } = Promise.withResolvers<boolean>();
  const cancelTimer = context.startTimer(ms, () => resolve(true));
  const settled = (): void => resolve(false);
  work.then(settled, settled);
  return promise.finally(cancelTimer);
}
