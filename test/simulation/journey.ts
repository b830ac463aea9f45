import type { Call } from "../support/calls.ts";
import { sweep } from "./actors.ts";
import { check } from "./check.ts";
import { checkBucket } from "./check-bucket.ts";
import { SECOND } from "./clock.ts";
import { settle } from "./converge.ts";
import { type Fault, NO_FAULTS } from "./faults.ts";
import { Random } from "./random.ts";
import { send } from "./senders.ts";
import { World } from "./world.ts";

const purchase = { schemaVersion: 2, purchaseId: "p", customerId: "ann", amountMinor: 500 };
const created = { ...purchase, eventId: "e1", sequence: 1, type: "purchase.created" };
const paid = {
  ...created,
  eventId: "e2",
  sequence: 2,
  type: "purchase.status_changed",
  status: "paid",
};

/**
 * A payment comes ahead of its purchase, waits through a sweep, is woken, booked and delivered.
 * One call on the way has a fault, and Sluice must get over it with no help from an operator.
 */
export async function runJourney(faulty?: { call: number; fault: Fault }) {
  const world = new World(new Random(0), {});
  const calls: Call[] = [];
  const outcome = await world.run(async () => {
    world.faults = {
      ...NO_FAULTS,
      ofCall: (call) => (calls.push(call) - 1 === faulty?.call ? faulty.fault : undefined),
    };
    world.spawn(0, () => send(world, { source: "purchases", items: [paid] }));
    world.spawn(1 * SECOND, () => sweep(world));
    world.spawn(2 * SECOND, () => send(world, { source: "purchases", items: [created] }));
    await world.clock.sleep(10 * SECOND);
    world.faults = NO_FAULTS;
    await settle(world);
    await check(world);
  });
  return { ...outcome, calls };
}

/** A request is spooled while D1 refuses it, and drained. No other call has a fault. */
export function runSpooledJourney() {
  const world = new World(new Random(0), {}, { hasBucket: true });
  return world.run(async () => {
    world.spells.begin({ part: "database", kind: "refuses", until: world.sluice.now + 2 * SECOND });
    await send(world, { source: "purchases", items: [created], isLarge: true });
    await settle(world);
    await check(world);
    await checkBucket(world);
  });
}
