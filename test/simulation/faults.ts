import { type Call, deletes, writes, writesUserTable } from "../support/calls.ts";
import { MINUTE, SECOND } from "./clock.ts";
import { commitsErasure } from "./erasures.ts";
import type { Random } from "./random.ts";

/** A call throws, or never returns as its isolate is gone, or is overtaken while it waits. */
export interface Fault {
  kind: "throw" | "crash" | "stall";
  /** Whether the call has taken effect by then. */
  when: "before" | "after";
}

const BAD_ANSWERS = ["down", "refuse", "throttle", "act, then fail", "act, then hang"] as const;

/** What goes wrong. The world asks at each call, message and delivery. */
export interface Faults {
  ofCall(call: Call): Fault | undefined;
  /** The extra delay of each copy of a message. An empty list loses it. */
  ofMessage(): number[];
  ofAnswer(): (typeof BAD_ANSWERS)[number] | undefined;
}

export const NO_FAULTS: Faults = {
  ofCall: () => undefined,
  ofMessage: () => [0],
  ofAnswer: () => undefined,
};

/**
 * Each seed has its own mix, with some faults left out. With all of them on at once, the loudest
 * would keep every run from the states that only the others reach.
 */
export function stormOf(random: Random, { hasBucket }): Faults {
  const rate = (most: number) => random.pick([0, most / 4, most]);
  const mix = () => Object.entries({ throw: rate(0.15), crash: rate(0.06), stall: rate(0.1) });
  const callRates = mix();
  const bucketRates = hasBucket && random.chance(0.6) ? mix() : [];
  const [loss, repeat, delay, badAnswer] = [rate(0.4), rate(0.5), rate(0.4), rate(0.8)];
  // A commit that is slow to arrive gives another consumer time to change what it has read.
  const slowCommit = rate(0.5);
  // An erasure takes few commits, so the other rates would seldom interrupt one.
  const erasureCrash = rate(0.4);
  // Chance alone seldom fails one request four times, which it takes to make a dead letter.
  const brokenTable =
    random.chance(0.3) &&
    random.pick(["readings", "purchases", "wallets", "lines", "carts", "stock", "dues"]);
  const brokenKind = random.pick(["throw", "crash"] as const);

  return {
    ofCall(call) {
      if (brokenTable && writes(brokenTable)(call)) {
        return { kind: brokenKind, when: "before" };
      }
      if (commitsErasure(call) && random.chance(erasureCrash)) {
        return { kind: "crash", when: random.pick(["before", "after"]) };
      }
      // A snapshot deletes in few commits, so most of those are slow.
      if (writesUserTable(call) && random.chance(deletes("stock")(call) ? 0.7 : slowCommit)) {
        return { kind: "stall", when: "before" };
      }
      const rates = call.bucket ? bucketRates : callRates;
      const [kind] = rates.find(([, rate]) => random.chance(rate)) ?? [];
      return kind && { kind, when: random.pick(["before", "after"]) };
    },
    ofMessage() {
      if (random.chance(loss)) return [];
      return random.some(1, random.chance(repeat) ? 3 : 1, () =>
        random.chance(delay) ? random.int(0, random.pick([SECOND, 2 * MINUTE, 20 * MINUTE])) : 0,
      );
    },
    ofAnswer: () => (random.chance(badAnswer) ? random.pick(BAD_ANSWERS) : undefined),
  };
}
