import { describe, expect, test } from "vitest";
import { target } from "../../src/sluice.ts";
import { holding } from "../support/bindings.ts";
import { writes } from "../support/calls.ts";
import { seedHistory } from "../support/history.ts";
import { startThings, things, thingsApp } from "../support/things.ts";

const thingRows = target(things, { key: ["k"] });

describe("time", () => {
  const upsert = (item) => thingRows.upsert(item);
  const batch = (name, length) => Array.from({ length }, (_, n) => ({ k: `${name}${n}` }));

  test("a slow turn ends before the leases of the requests that wait in it", async () => {
    const processing = { chunkItems: 1, pauseMs: 5000 };
    const sluice = await startThings(thingsApp(upsert, {}, { processing }));
    await sluice.send("things", batch("a", 15));
    const last = await sluice.send("things", batch("b", 1));
    const startedAt = sluice.now;
    await sluice.consume();
    expect(sluice.now - startedAt).toBeLessThan(60_000);
    await sluice.drain();
    expect(await sluice.receipt(last)).toMatchObject({
      status: "succeeded",
      attempts: [{ outcome: "finished" }],
    });
  });

  test("a lease that ends while the batch is being read still counts as a crash", async () => {
    const sluice = await startThings(thingsApp(upsert));
    const crash = async (name) => {
      const id = await sluice.send("things", batch(name, 1));
      const messages = sluice.queues.take();
      const hold = holding(writes("things"));
      sluice.intercept = hold.intercept;
      sluice.consume(messages);
      await hold.reached;
      return { id, messages };
    };
    const first = await crash("a");
    sluice.advance(10);
    const second = await crash("b");
    sluice.advance(59_995);
    sluice.intercept = (call, proceed) => {
      if (writes("sluice_requests")(call)) sluice.advance(20);
      return proceed();
    };
    await sluice.consume([...first.messages, ...second.messages]);
    await sluice.drain();
    expect((await sluice.receipt(second.id)).attempts).toMatchObject([
      { outcome: "crashed" },
      { outcome: "finished" },
    ]);
  });

  test("giving way to a flood that is barely a burst takes few calls", async () => {
    const sluice = await startThings(thingsApp(upsert, {}, { processing: { giveWayMs: 30_000 } }));
    await seedHistory(sluice, 40);
    const id = await sluice.send("things", batch("a", 1));
    const sentAt = sluice.now;
    // However long it waits, the other requests came 190 ms ago.
    const flood = "UPDATE sluice_requests SET received_at = ? WHERE id != ?";
    sluice.intercept = async (_call, proceed) => {
      await sluice.sql(flood, sluice.now - 190, id);
      return proceed();
    };
    const { calls } = await sluice.measure(() => sluice.drain());
    expect(sluice.now - sentAt).toBe(30_000);
    expect(calls).toBeLessThan(400);
    expect((await sluice.receipt(id)).status).toBe("succeeded");
  });
});
