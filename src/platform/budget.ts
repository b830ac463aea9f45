import { MAX_BODY_BYTES } from "../base/limits.ts";
import { SECOND_MS } from "../base/time.ts";
import type { Invocation } from "./invocation.ts";

/** Payload text that one piece of work holds at a time, unless a single payload is larger. */
export const MAX_HELD_BYTES = 2_000_000;

/** What reading a payload holds. One that is larger than any body in memory is read by range. */
export function heldBytesOf({ sizeBytes }: { sizeBytes: number }): number {
  return sizeBytes > MAX_BODY_BYTES ? MAX_HELD_BYTES : sizeBytes;
}

/** The first requests whose payloads may be held together, and never fewer than one. */
export function firstThatFit<Request>(
  requests: readonly Request[],
  bytesOf: (request: Request) => number,
): Request[] {
  let total = 0;
  const over = requests.findIndex((request) => {
    total += bytesOf(request);
    return total > MAX_HELD_BYTES;
  });
  return requests.slice(0, over < 0 ? requests.length : Math.max(over, 1));
}

/** About a second's work, and the longest that a small request waits behind large ones. */
export const MAX_ITEMS_PER_INVOCATION = 20_000;

/** D1 allows an invocation 1,000 calls. Work stops earlier, so that it can still hand back. */
const MAX_CALLS = 800;

/** Half a lease, so that the requests which wait within a slow turn are not assumed to have crashed. */
const MAX_MS = 30 * SECOND_MS;

/**
 * What each kind of work may do in one invocation. `calls` counts all of the invocation's calls to
 * D1 and the bucket, whoever made them. A step is the unit in which the work reports its progress.
 */
const ALLOWANCES = {
  /** A step is an item. */
  requests: { calls: 600, ms: MAX_MS, steps: MAX_ITEMS_PER_INVOCATION },
  /** A step is an item. Replays run after the requests of their queue batch, on the calls left. */
  replays: { calls: MAX_CALLS, ms: MAX_MS, steps: 10_000 },
  /** A step is a call to a destination. Connections idle between turns, so turns are long. */
  deliveries: { calls: MAX_CALLS, ms: 20 * SECOND_MS, steps: 500 },
  /** A turn for a destination that the batch does not name. The next such one waits for it. */
  otherDestinations: { calls: MAX_CALLS, ms: 5 * SECOND_MS, steps: 25 },
  /** A step is a transaction, for each kind of row that is pruned. */
  retention: { calls: MAX_CALLS, ms: Infinity, steps: 100 },
  /** A step is an item or a row that is looked at. */
  erasures: { calls: 700, ms: MAX_MS, steps: 50_000 },
  /** The same for its preview, within the free plan's 50 calls. */
  erasurePreview: { calls: 40, ms: 10 * SECOND_MS, steps: 200_000 },
  /** A step is a request that goes from the bucket to D1. */
  spool: { calls: MAX_CALLS, ms: 20 * SECOND_MS, steps: 300 },
  /** An operator's change to a group of dead letters, within the free plan's 50 calls. */
  repairs: { calls: 40, ms: MAX_MS, steps: Infinity },
};

/** Tells work when to stop and leave the rest to a later invocation. */
export class Budget {
  readonly #context: Invocation;
  readonly #allowance: (typeof ALLOWANCES)[keyof typeof ALLOWANCES];
  readonly #startedAt: number;
  #steps = 0;

  constructor(context: Invocation, work: keyof typeof ALLOWANCES) {
    this.#context = context;
    this.#allowance = ALLOWANCES[work];
    this.#startedAt = context.now();
  }

  spend(steps: number): void {
    this.#steps += steps;
  }

  get stepsLeft(): number {
    return this.#allowance.steps - this.#steps;
  }

  isSpent(): boolean {
    const { calls, ms } = this.#allowance;
    // However slow D1 is, there is time for one step.
    const { db, now, callsMade } = this.#context;
    const isLate = this.#steps > 0 && (db.isAbandoned || now() - this.#startedAt >= ms);
    return isLate || this.stepsLeft <= 0 || callsMade() >= calls;
  }
}
