import { describe, expect, test } from "vitest";
import { inserts } from "../support/calls.ts";
import { check } from "./check.ts";
import { SECOND } from "./clock.ts";
import { settle } from "./converge.ts";
import { NO_FAULTS } from "./faults.ts";
import { runJourney } from "./journey.ts";
import { Random } from "./random.ts";
import { send } from "./senders.ts";
import { World } from "./world.ts";

describe.for(["before", "after"] as const)("%s it takes effect", (when) => {
  test.for(["throw", "crash"] as const)("any one call of a journey may %s", async (kind) => {
    const clean = await runJourney();
    expect(clean.failure).toBeNull();
    expect(clean.calls.length).toBeGreaterThan(20);
    for (const [call, { queue, statements }] of clean.calls.entries()) {
      // A read has no effect, so a fault after it is the same as one before.
      if (when === "after" && !queue && statements.every(({ verb }) => verb === "select")) continue;
      const { failure, tally, trace } = await runJourney({ call, fault: { kind, when } });
      expect(failure, trace.join("\n")).toBeNull();
      expect(tally[`calls that ${kind}`]).toBe(1);
    }
  });

  // The first write is that of one request. The other four arrive during it, and share the second.
  test.for([0, 1])("the leader of write %i may die, and only its sender retries", async (write) => {
    const world = new World(new Random(0), {});
    let writes = 0;
    const { failure, trace } = await world.run(async () => {
      world.faults = {
        ...NO_FAULTS,
        ofCall: (call) =>
          inserts("sluice_requests")(call) && writes++ === write
            ? { kind: "crash", when }
            : undefined,
      };
      for (const amount of [1, 2, 3, 4, 5]) {
        const items = [{ eventId: `c${amount}`, kind: "plain", wallet: "w", amount }];
        world.spawn(0, () =>
          send(world, { source: "credits", items, idempotencyKey: `${amount}` }),
        );
      }
      await world.clock.sleep(3 * SECOND);
      expect(world.posts.filter(({ answer }) => answer)).toHaveLength(4);
      await settle(world);
      await check(world);
    });
    expect(failure, trace.join("\n")).toBeNull();
    expect(world.tally).toMatchObject({ "group commit leaders killed": 1, requests: 5 });
  });
});
