import { describe, expect, test } from "vitest";
import {
  deliveriesOfItems,
  selectDeliveries,
  selectDelivery,
} from "../../src/admin/deliveries/queries.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../src/base/time.ts";
import { pointerTo } from "../../src/formats/pointer.ts";
import { selectDestinationGauges } from "../../src/monitor/sql/gauges.ts";
import { saveDeliveries } from "../../src/outbox/deliveries.ts";
import { canRepair, discarded, markedDelivered, resent } from "../../src/outbox/rules/state.ts";
import { sweepDeliveries } from "../../src/outbox/wake.ts";
import { prune } from "../../src/retention/prune.ts";
import { Clock } from "../simulation/clock.ts";
import { failing, holding, passThrough } from "../support/bindings.ts";
import { inserts, updates, writes } from "../support/calls.ts";
import { START } from "../support/harness.ts";
import { REASON, refusal } from "../support/operator.ts";
import { startOrders, status } from "../support/orders.ts";
import { DELIVERIES } from "../support/queues.ts";

const RECORD = writes("sluice_counters");
const CLAIM = (call) => updates("sluice_deliveries")(call) && !RECORD(call);

/** Starts a consumer that stops at the matching D1 call, as if it had crashed, until `resume`. */
async function stallAt(sluice, matches) {
  const { intercept, reached, release } = holding(matches);
  sluice.intercept = intercept;
  const consumer = sluice.consume();
  await reached;
  return () => {
    release();
    return consumer;
  };
}

async function counted(sluice, counter) {
  const query = "SELECT value FROM sluice_counters WHERE kind = 'destination' AND counter = ?";
  return (await sluice.sql(query, counter))[0]?.value;
}

describe("crashes and races", () => {
  test("a crash between call and record repeats the call, and the late record is void", async () => {
    const { sluice, ...orders } = await startOrders();
    await orders.place();
    const resume = await stallAt(sluice, RECORD);
    await sluice.runFor(2 * MINUTE_MS);
    await resume();

    const [{ key, attempts }] = await orders.shown();
    expect(orders.calls).toMatchObject(Array(2).fill({ key, body: '{"id":"o0"}' }));
    expect(attempts).toMatchObject([{ error: expect.stringMatching(/stopped/) }, { status: 200 }]);
    expect(await counted(sluice, "delivered")).toBe(1);
  });

  test("the same crash stops for an operator where the receiver ignores keys", async () => {
    const { sluice, ...orders } = await startOrders({ ifUnknown: "stop" });
    await orders.place();
    await stallAt(sluice, RECORD);
    await sluice.runFor(DAY_MS, 8 * HOUR_MS);
    expect(await orders.statuses()).toEqual({ unknown: 1 });
    expect(orders.calls).toHaveLength(1);
  });

  test("five good calls that go unrecorded do not back off the destination", async () => {
    const { sluice, ...orders } = await startOrders();
    await orders.place(5);
    sluice.intercept = failing(RECORD, { times: Number.POSITIVE_INFINITY });
    await sluice.drain();
    sluice.intercept = passThrough;
    await sluice.runFor(MINUTE_MS);
    expect(await orders.shown()).toMatchObject(Array(5).fill({ status: "retrying", held: null }));
    await orders.place();
    await sluice.drain();
    expect(await orders.statuses()).toEqual({ retrying: 5, delivered: 1 });
  });

  test.each([
    ["claim", "before", CLAIM],
    ["claim", "after", CLAIM],
    ["record", "before", RECORD],
    ["record", "after", RECORD],
  ])("a %s that throws %s its commit still makes one call each", async (_step, when, matches) => {
    const { sluice, ...orders } = await startOrders({ ifUnknown: "stop" });
    await orders.place(8);
    sluice.intercept = failing(matches, { when });
    await orders.follow(HOUR_MS);
    expect(orders.calls).toHaveLength(8);
    expect(await counted(sluice, "delivered")).toBe(8);
  });

  test("consumers with copies of every message make each call once, within the limit", async () => {
    const orders = await startOrders({ concurrency: 2 });
    const { sluice } = orders;
    const inFlight = [];
    orders.answer = async () => {
      inFlight.push((await orders.statuses()).sending);
      return status(200);
    };
    await orders.place(12);
    const messages = sluice.queues.take();
    await Promise.all([1, 2, 3].map(() => sluice.consume(messages.toReversed())));
    await sluice.consume(messages);
    expect(inFlight).toHaveLength(12);
    expect(Math.max(...inFlight)).toBe(2);
    expect(await orders.statuses()).toEqual({ delivered: 12 });
  });

  test("a consumer that stalls before its claim calls nothing that another has delivered", async () => {
    const { sluice, ...orders } = await startOrders();
    await orders.place(2);
    const resume = await stallAt(sluice, CLAIM);
    await sluice.runFor(MINUTE_MS);
    await resume();
    expect(orders.calls).toHaveLength(2);
  });

  test("a delivery whose message comes during another's call needs no sweep", async () => {
    const { sluice, ...orders } = await startOrders({ concurrency: 1 });
    await orders.place();
    const resume = await stallAt(sluice, RECORD);
    await orders.place();
    await sluice.drain();
    expect(orders.calls).toHaveLength(1);
    await resume();
    expect(await orders.statuses()).toEqual({ delivered: 2 });
  });

  test("the sweep makes up for any number of lost messages with one a tick", async () => {
    const { sluice, ...orders } = await startOrders();
    await orders.place(40);
    sluice.queues.messages = [];
    for (let tick = 0; tick < 5; tick++) await sweepDeliveries(sluice.context());
    expect(sluice.queues.messages).toHaveLength(5);
    await sluice.drain();
    expect(orders.calls).toHaveLength(40);
  });

  test("messages that D1 fails into the DLQ cost no attempt and lose no call", async () => {
    const { sluice, ...orders } = await startOrders({ retryMinutes: [] });
    await orders.place();
    sluice.intercept = failing(CLAIM, { times: 4 });
    await orders.follow(HOUR_MS);
    expect(sluice.logs).toContainEqual(
      expect.objectContaining({ event: "delivery_messages_dead_lettered", woken: 1 }),
    );
    expect(await orders.shown()).toMatchObject([
      { status: "delivered", attempts: [{ number: 1 }] },
    ]);
  });

  test("a late DLQ copy does not kill a resent delivery, nor does a pointer to nothing", async () => {
    const orders = await startOrders({ retryMinutes: [] });
    const { sluice } = orders;
    orders.answer = () => status(orders.calls.length === 1 ? 500 : 200);
    await orders.place();
    const [{ body: copy }] = sluice.queues.messages;
    await sluice.drain();
    expect(await orders.statuses()).toEqual({ dead: 1 });

    const { db } = sluice.context();
    await db.batch(saveDeliveries([resent(await db.first(selectDelivery(copy.id)), sluice.now)]));
    sluice.queues.push(`${DELIVERIES}-dlq`, copy);
    sluice.queues.push(DELIVERIES, pointerTo("delivery", { id: "gone", generation: 0 }));
    await sluice.drain();
    expect(await orders.statuses()).toEqual({ delivered: 1 });
    expect(orders.calls.map(({ key }) => key)).toEqual([copy.id, copy.id]);
    expect(sluice.queues.messages).toEqual([]);
  });
});

describe("outages", () => {
  test("six hours down cost a probe every few minutes, and end with all delivered", async () => {
    // Two retries would be long gone if probes counted.
    const orders = await startOrders({ retryMinutes: [1, 1] });
    const backAt = START + 6 * HOUR_MS;
    orders.answer = ({ at }) => status(at < backAt ? 503 : 200);
    for (let hour = 0; hour < 6; hour++) {
      await orders.place(10);
      await orders.follow(HOUR_MS);
    }
    const failed = orders.calls.length;
    expect(failed).toBeLessThan(6 * 12 + 20);
    expect((await orders.shown())[0].held.detail).toContain("It answered 503.");

    await orders.follow(10 * MINUTE_MS);
    expect(await orders.statuses()).toEqual({ delivered: 60 });
    // One call a second, and one more every ten seconds: 10 + 20 + 30 calls.
    const resumed = orders.calls.slice(failed);
    expect((resumed.at(-1).at - resumed[0].at) / 1000).toBeCloseTo(30, -0.5);
  });

  test("a 401 holds the backlog until the credential is put right", async () => {
    const orders = await startOrders({ headers: { "x-api-key": "API_KEY" } });
    orders.sluice.env.API_KEY = "old";
    orders.answer = ({ headers }) => status(headers.get("x-api-key") === "new" ? 200 : 401);
    await orders.place(10);
    await orders.follow(MINUTE_MS);
    expect(orders.calls).toHaveLength(5 + 2);
    orders.sluice.env.API_KEY = "new";
    await orders.follow(2 * MINUTE_MS);
    expect(await orders.statuses()).toEqual({ delivered: 10 });
  });

  test("two consumers that each chose a probe make one call", async () => {
    const orders = await startOrders();
    const { sluice } = orders;
    orders.answer = () => status(401);
    await orders.place();
    await sluice.drain();
    await orders.place();
    sluice.advance(15_000);
    const resumeFirst = await stallAt(sluice, CLAIM);
    await orders.place();
    const resumeSecond = await stallAt(sluice, RECORD);
    await resumeFirst();
    await resumeSecond();
    expect(orders.calls.map(({ body }) => JSON.parse(body).id)).toEqual(["o0", "o2"]);
  });

  test("a run of deliveries that the receiver chokes on does not shut out a good one", async () => {
    const orders = await startOrders();
    orders.answer = ({ body }) => status(body.includes("o30") ? 200 : 500);
    await orders.place(31);
    await orders.follow(15_000);
    expect(await orders.statuses()).toMatchObject({ delivered: 1 });
  });
});

describe("refusals", () => {
  const idOf = ({ body }) => Number(body.match(/\d+/)[0]);

  test.each([403, 404, 405, 410])("%i for every call keeps the whole backlog", async (code) => {
    const orders = await startOrders();
    orders.answer = () => status(code);
    await orders.place(30);
    await orders.follow(10 * MINUTE_MS);
    expect(orders.calls.length).toBeLessThan(15);
    expect(await orders.statuses()).not.toHaveProperty("dead");
    expect((await orders.shown())[0].held.detail).toContain(`It answered ${code}.`);

    orders.answer = () => status(200);
    await orders.follow(10 * MINUTE_MS);
    expect(await orders.statuses()).toEqual({ delivered: 30 });
  });

  test("that come one by one take back the dead letters which they began with", async () => {
    const orders = await startOrders({ concurrency: 1 });
    orders.answer = () => status(404);
    await orders.place(5);
    await orders.sluice.drain();
    expect(await orders.statuses()).toEqual({ retrying: 3, queued: 2 });
  });

  test.each([
    ["one", [7]],
    ["a run of", [4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]],
  ])("of %s missing records among good ones are theirs alone", async (_what, missing) => {
    const orders = await startOrders({ concurrency: 1 });
    orders.answer = (call) => status(missing.includes(idOf(call)) ? 404 : 200);
    await orders.place(20);
    await orders.follow(2 * MINUTE_MS);
    const dead = missing.length;
    expect(await orders.statuses()).toEqual({ dead, delivered: 20 - dead });
  });

  test("three deliveries that always fail pass for an outage only until they are too old", async () => {
    const orders = await startOrders({ maxAgeHours: 2 });
    orders.answer = () => status(500);
    await orders.place(3);
    await orders.follow(7 * DAY_MS);
    expect(await orders.statuses()).toEqual({ dead: 3 });
    expect(orders.calls.length).toBeLessThan(2 * 12 + 12);

    // A resend starts its age afresh.
    const [{ key }] = await orders.shown();
    await orders.sluice.admin(`/v1/admin/deliveries/${key}/resend`, REASON);
    await orders.sluice.drain();
    expect(await orders.statuses()).toEqual({ dead: 2, retrying: 1 });
  });

  test("the time before a delivery's first attempt is no part of its age", async () => {
    const orders = await startOrders();
    orders.answer = () => status(500);
    await orders.place();
    orders.sluice.advance(7 * DAY_MS);
    await orders.sluice.drain();
    expect(await orders.statuses()).toEqual({ retrying: 1 });
  });
});

describe("try now", () => {
  const TRY_NOW = "/v1/admin/try-now";

  test("ends a back-off, and brings retrying deliveries forward", async () => {
    const orders = await startOrders();
    const { sluice } = orders;
    const shop = { ...REASON, kind: "destination", name: "shop" };
    orders.answer = () => status(429, { "retry-after": "3600" });
    await orders.place(12);
    await sluice.drain();
    orders.answer = () => status(200);

    expect(await sluice.admin(TRY_NOW, shop)).toMatchObject({ broughtForward: 5, hasMore: false });
    await sluice.drain();
    expect(await orders.statuses()).toEqual({ delivered: 12 });
    expect(sluice.now).toBe(START);
    expect((await sluice.admin("/v1/admin/audit")).entries).toMatchObject([{ action: "try_now" }]);

    expect(await refusal(sluice, TRY_NOW, { ...shop, name: "shpo" })).toBe("404 not_found");
    await sluice.admin("/v1/admin/pause", shop);
    expect(await refusal(sluice, TRY_NOW, shop)).toBe("409 conflict");
  });

  test("brings retrying requests forward, and their old messages do nothing", async () => {
    const { sluice, ...orders } = await startOrders();
    sluice.intercept = failing(inserts("sluice_events"));
    const requestId = await orders.place();
    expect(await sluice.receipt(requestId)).toMatchObject({ status: "retrying" });

    const tried = await sluice.admin(TRY_NOW, { ...REASON, kind: "source", name: "orders" });
    await sluice.drain();
    expect(tried.broughtForward).toBe(1);
    expect(await sluice.receipt(requestId)).toMatchObject({ status: "succeeded" });
    await orders.follow(HOUR_MS);
    expect((await sluice.receipt(requestId)).attempts).toHaveLength(2);
  });
});

describe("the window", () => {
  /**
   * Runs a backlog on a clock that moves only when all code waits, with a consumer for each message
   * and 30 ms for each call to D1. Returns the calls' start times, and the most that were in flight.
   */
  async function runBacklog(options, count, delayMsOf) {
    const orders = await startOrders(options);
    const { sluice } = orders;
    await orders.place(count);
    const clock = new Clock();
    Object.assign(sluice.platform, { sleep: clock.sleep, startTimer: clock.startTimer });
    sluice.deploy(sluice.options);
    sluice.intercept = (_call, proceed) => clock.callAfter(30, proceed);
    let [open, mostOpen, answered] = [0, 0, 0];
    orders.answer = async () => {
      mostOpen = Math.max(mostOpen, ++open);
      await clock.sleep(delayMsOf(orders.calls.length));
      [open, answered] = [open - 1, answered + 1];
      return status(200);
    };
    await clock.run(sluice, async () => {
      const consumers = [];
      while (answered < count) {
        consumers.push(sluice.consume());
        await clock.sleep(100);
      }
      await Promise.all(consumers);
    });
    expect(await orders.statuses()).toEqual({ delivered: count });
    return { starts: orders.calls.map(({ at }) => at - START), mostOpen };
  }

  test("slides past a slow call", async () => {
    const { starts, mostOpen } = await runBacklog({}, 30, (call) => (call === 1 ? 3000 : 200));
    expect(mostOpen).toBe(5);
    expect(starts.at(-1)).toBeLessThan(3000);
  });

  test("goes on in a new turn while a call of the last one hangs", async () => {
    const delayMsOf = (call) => (call === 20 ? 30_000 : 4000);
    const { starts } = await runBacklog({ timeoutSeconds: 60 }, 32, delayMsOf);
    expect(starts.at(-1)).toBeLessThan(starts[19] + 30_000);
  });

  test("takes as many consumers as its concurrency needs, and never exceeds that", async () => {
    const { starts, mostOpen } = await runBacklog({ concurrency: 18 }, 70, () => 1000);
    expect(mostOpen).toBe(18);
    expect(starts).toHaveLength(70);
  });

  test.each([
    [20, 60],
    [0.5, 3],
  ])("keeps to %f calls a second across consumers", async (callsPerSecond, count) => {
    const { starts } = await runBacklog({ concurrency: 20, callsPerSecond }, count, () => 400);
    const gapMs = 1000 / callsPerSecond;
    // A call may start late by as long as its claim took, and never early.
    for (const [n, at] of starts.entries()) expect(at - starts[0]).toBeGreaterThan(n * gapMs - 100);
    expect(starts.at(-1) - starts[0]).toBeLessThan(1.3 * count * gapMs);
  });
});

describe("isolation", () => {
  test("a hanging destination delays no other in its batch", async () => {
    const orders = await startOrders({}, { others: ["mail"] });
    const mailed = Promise.withResolvers();
    const callsTo = (name) => orders.calls.filter(({ url }) => url.includes(name)).length;
    orders.answer = async ({ url }) => {
      if (url.includes("shop")) await mailed.promise;
      else if (callsTo("mail") === 12) mailed.resolve(callsTo("shop"));
      return status(200);
    };
    await orders.place(12, ["shop", "mail"]);
    await orders.sluice.consume();
    expect(await mailed.promise).toBe(2);
    expect(await orders.statuses()).toEqual({ delivered: 24 });
  });

  test("a hanging destination delays no other, even with a single consumer", async () => {
    const orders = await startOrders({}, { others: ["mail"] });
    const mailed = Promise.withResolvers();
    orders.answer = async ({ url }) => {
      if (url.includes("mail")) mailed.resolve();
      else await orders.place(1, ["mail"]).then(() => mailed.promise);
      return status(200);
    };
    await orders.place();
    await orders.sluice.consume();
    expect(await orders.statuses()).toEqual({ delivered: 2 });
    await orders.sluice.drain();
    expect(orders.calls).toHaveLength(2);
  });

  test("a slow destination's backlog takes one turn ahead of another's delivery", async () => {
    const orders = await startOrders({}, { others: ["mail"] });
    orders.answer = () => {
      orders.sluice.advance(1000);
      return status(200);
    };
    await orders.place(400);
    await orders.place(1, ["mail"]);
    for (let batch = 0; batch < 5; batch++) await orders.sluice.consume();
    const position = orders.calls.findIndex(({ url }) => url.includes("mail"));
    // A turn lasts 20 seconds.
    expect(position).toBeGreaterThanOrEqual(20);
    expect(position).toBeLessThanOrEqual(20 + 5);
  });

  test("the fullest batch stays within the D1 calls of an invocation", async () => {
    const others = ["a", "b", "c", "d", "e"];
    const { sluice, ...orders } = await startOrders({}, { others });
    await orders.place(30, ["shop", ...others]);
    const { calls } = await sluice.measure(() => sluice.consume());
    expect(orders.calls.length).toBeLessThan(180);
    expect(calls).toBeLessThan(500);
    await sluice.drain();
    expect(await orders.statuses()).toEqual({ delivered: 180 });
  });
});

describe("operations", () => {
  /** Finished deliveries, one a millisecond up to `START`, at two destinations in turn. */
  function addHistory(sluice, from, count) {
    return sluice.sql(`
      WITH RECURSIVE n (i) AS (
        SELECT ${from} UNION ALL SELECT i + 1 FROM n WHERE i < ${from + count - 1}
      )
      INSERT INTO sluice_deliveries (key, destination, body, status, created_at, finished_at)
      SELECT 'k' || i, iif(i % 2, 'shop', 'retired'), '{}', 'delivered', ${START} - i, ${START} - i
      FROM n`);
  }

  test("nothing reads more rows as history grows", async () => {
    const { sluice, ...orders } = await startOrders();
    const { db } = sluice.context();
    const rowsRead = async () => {
      await orders.place();
      const { rowsRead } = await sluice.measure(async () => {
        await sweepDeliveries(sluice.context());
        await sluice.drain();
        await deliveriesOfItems(sluice.context(), [{ requestSeq: 1, itemIndex: 0 }]);
        await db.all(selectDestinationGauges(["shop"]));
        await db.all(selectDeliveries({ limit: 20 }));
        await db.all(selectDeliveries({ destination: "shop", statuses: ["dead"], limit: 20 }));
        await prune(sluice.context());
      });
      return rowsRead;
    };
    await addHistory(sluice, 1, 1000);
    await rowsRead();
    const few = await rowsRead();
    await addHistory(sluice, 1001, 20_000);
    expect(await rowsRead()).toBeLessThanOrEqual(few);
  });

  test("pages hold each delivery once, newest first, and filter by time", async () => {
    const { sluice, ...orders } = await startOrders();
    const { db } = sluice.context();
    await addHistory(sluice, 1, 5);
    await orders.place(7);
    const seen = [];
    for (let page = 0; page < 5; page++) {
      seen.push(...(await db.all(selectDeliveries({ limit: 3, after: seen.at(-1) }))));
    }
    expect(seen.map(({ seq }) => seq)).toEqual([12, 11, 10, 9, 8, 7, 6, 1, 2, 3, 4, 5]);
    const range = await db.all(selectDeliveries({ from: START - 3, to: START - 1, limit: 9 }));
    expect(range.map(({ key }) => key)).toEqual(["k2", "k3"]);
  });

  test("repairs change only what they may, and pruning spares all that is owed", async () => {
    const orders = await startOrders();
    const { db } = orders.sluice.context();
    orders.answer = () => status(422);
    await orders.place(3);
    await orders.sluice.drain();
    await orders.place();
    const [first, second] = await db.all(selectDeliveries({ statuses: ["dead"], limit: 2 }));
    await db.batch(saveDeliveries([markedDelivered(first, START + 5)]));
    expect(canRepair("discard", (await db.first(selectDelivery(first.key))).status)).toBe(false);
    const both = saveDeliveries([discarded(second, START), discarded(first, START)]);
    await expect(db.batch(both)).rejects.toThrow("sluice_lost_race");
    await db.batch(saveDeliveries([discarded(second, START)]));

    orders.sluice.now = START + 90 * DAY_MS + 1;
    await prune(orders.sluice.context());
    expect(await orders.statuses()).toEqual({ dead: 1, queued: 1, delivered: 1 });
    orders.sluice.advance(DAY_MS);
    await prune(orders.sluice.context());
    expect(await orders.statuses()).toEqual({ dead: 1, queued: 1 });
    expect(await db.all(selectDestinationGauges(["idle"]))).toMatchObject([
      { name: "idle", backlog: 0, oldestOpenAt: null, lastAttemptAt: null },
      { name: "shop", backlog: 1, oldestOpenAt: START, dead: 1, unknown: 0, lastAttemptAt: START },
    ]);
  });
});
