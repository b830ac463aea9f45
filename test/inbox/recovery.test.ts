import { describe, expect, test } from "vitest";
import { options } from "../../src/app/options.ts";
import { MINUTE_MS } from "../../src/base/time.ts";
import { failing, holding, passThrough } from "../support/bindings.ts";
import { inserts, usesQueue, writes } from "../support/calls.ts";
import { startSluice } from "../support/harness.ts";
import { INGEST } from "../support/queues.ts";
import { reading, readings } from "../support/samples.ts";

const COMMIT = writes("readings");
const DLQ = `${INGEST}-dlq`;
const inChunksOf = (chunkItems) => ({ ...options, processing: { chunkItems } });
const rowCount = async (sluice) => (await sluice.sql("SELECT count(*) n FROM readings"))[0].n;

/** Consumes one batch. If the held call is reached, the consumer dies and the batch comes back. */
async function consumeOrDie(sluice, hold) {
  const messages = sluice.queues.take();
  sluice.intercept = hold.intercept;
  const died = await Promise.race([sluice.consume(messages), hold.reached.then(() => true)]);
  if (died) for (const message of messages) sluice.queues.retry(message);
  sluice.intercept = passThrough;
}

describe("process", () => {
  test("small requests in one queue batch share a transaction", async () => {
    const sluice = await startSluice();
    for (const item of readings(20)) await sluice.send("readings", item);

    expect((await sluice.measure(() => sluice.drain())).calls).toBeLessThanOrEqual(4);
    expect(await rowCount(sluice)).toBe(20);
  });

  test("a run of new rows is not read first, and a known row among them is still seen", async () => {
    const sluice = await startSluice({ ...options, processing: { chunkItems: 10 } });
    const calls = async (items) => {
      const requestId = await sluice.send("readings", items);
      const usage = await sluice.measure(() => sluice.drain());
      return [usage.calls, (await sluice.receipt(requestId)).counts];
    };
    const items = readings(80);

    const [whenNew] = await calls(items.slice(40));
    const [whenKnown] = await calls(items.slice(40));
    const [, mixed] = await calls(items);

    expect(whenKnown - whenNew).toBe(3);
    expect(mixed).toMatchObject({ applied: 40, unchanged: 40 });
  });

  test("gives way to a burst, but not for ever", async () => {
    const sluice = await startSluice({ ...options, processing: { giveWayMs: 300 } });
    const burst = () => Promise.all(readings(40).map((item) => sluice.send("readings", item)));
    sluice.platform.sleep = async (ms) => {
      sluice.advance(ms);
      expect(await rowCount(sluice)).toBe(0);
      await burst();
    };
    const start = sluice.now;
    await burst();
    await sluice.consume();

    expect([sluice.now - start, await rowCount(sluice)]).toEqual([300, 40]);
  });

  test("a small request behind a 100,000-item one finishes first", async () => {
    const sluice = await startSluice();
    const large = await sluice.send("readings", readings(100_000));
    await sluice.consume();
    const small = await sluice.send("readings", reading(0, { deviceId: "small" }));
    await sluice.consume();

    expect((await sluice.receipt(small)).status).toBe("succeeded");
    expect((await sluice.receipt(large)).counts.pending).toBeGreaterThan(0);
    await sluice.drain();
    expect(await sluice.receipt(large)).toMatchObject({
      counts: { applied: 100_000, pending: 0 },
      attempts: [{ number: 1, outcome: "finished" }],
    });
    expect(await rowCount(sluice)).toBe(100_001);
  });

  test("a large request resumes after a crash where it left off", async () => {
    const sluice = await startSluice(inChunksOf(10));
    const requestId = await sluice.send("readings", readings(50));
    await consumeOrDie(sluice, holding(COMMIT, { skip: 2 }));
    expect((await sluice.receipt(requestId)).counts).toMatchObject({ applied: 20, pending: 30 });

    await sluice.runFor(MINUTE_MS);
    expect(await sluice.receipt(requestId)).toMatchObject({
      status: "succeeded",
      counts: { applied: 50, unchanged: 0 },
      attempts: [{ outcome: "crashed" }, { outcome: "finished" }],
    });
  });

  test("a stalled worker that wakes commits nothing", async () => {
    const sluice = await startSluice();
    // Rejected items write no row, so only the progress guard stands in the way.
    const requestId = await sluice.send("readings", [{}, {}]);
    const stall = holding(inserts("sluice_items"));
    sluice.intercept = stall.intercept;
    const stalled = sluice.consume();
    await stall.reached;
    await sluice.runFor(2 * MINUTE_MS);
    const finished = await sluice.receipt(requestId);
    stall.release();
    await stalled;

    expect(finished.status).toBe("failed");
    expect(await sluice.receipt(requestId)).toEqual(finished);
    expect(
      await sluice.sql("SELECT value FROM sluice_counters WHERE counter = 'rejected'"),
    ).toEqual([{ value: 2 }]);
  });

  test("two consumers that plan for one row end at the later request", async () => {
    const sluice = await startSluice();
    const older = await sluice.send("readings", reading(0, { value: 1 }));
    const slow = holding(COMMIT);
    sluice.intercept = slow.intercept;
    const first = sluice.consume();
    await slow.reached;
    await sluice.ingest("readings", reading(0, { value: 2 }));
    slow.release();
    await first;

    expect((await sluice.receipt(older)).counts).toMatchObject({ applied: 0, stale: 1 });
    expect(await sluice.sql("SELECT value FROM readings")).toEqual([{ value: 2 }]);
  });

  test.each([500, 2])("a commit that lands and then throws counts once (%i)", async (chunk) => {
    const sluice = await startSluice(inChunksOf(chunk));
    sluice.intercept = failing(COMMIT, { when: "after" });
    const requestId = await sluice.send("readings", readings(5));
    await sluice.runFor(2 * MINUTE_MS);

    expect(await sluice.receipt(requestId)).toMatchObject({
      status: "succeeded",
      counts: { applied: 5, unchanged: 0 },
    });
  });

  test("a pointer with no row, and a message that is no pointer, are dropped", async () => {
    const sluice = await startSluice();
    sluice.queues.push(INGEST, { v: 1, kind: "request", id: "rewound", generation: 0 });
    sluice.queues.push(INGEST, "noise");

    expect((await sluice.ingest("readings", reading())).status).toBe("succeeded");
    expect(sluice.queues.messages).toEqual([]);
  });
});

describe("retries", () => {
  test("come after 1, 5 and 30 minutes, and then the DLQ marks the request dead", async () => {
    const sluice = await startSluice();
    sluice.intercept = failing(COMMIT, { times: 99 });
    const { requestId, nextAttemptAt } = await sluice.ingest("readings", reading());
    const start = sluice.now;
    expect(Date.parse(nextAttemptAt) - start).toBe(MINUTE_MS);
    await sluice.runFor(36 * MINUTE_MS);

    const { status, attempts, counts } = await sluice.receipt(requestId);
    expect([status, counts.pending]).toEqual(["dead", 1]);
    expect(attempts.map(({ at }) => (Date.parse(at) - start) / MINUTE_MS)).toEqual([0, 1, 6, 36]);
    expect(attempts[3].error).toMatch(/Network connection lost/);
    expect(await sluice.sql("SELECT part FROM sluice_payloads")).toHaveLength(1);
  });

  test("a payload that kills the consumer does not drag its batch-mates along", async () => {
    const sluice = await startSluice();
    const killer = await sluice.send("readings", reading(0, { label: "killer" }));
    const mates = [];
    for (const minute of [1, 2]) mates.push(await sluice.send("readings", reading(minute)));
    const inHand = "SELECT 1 FROM sluice_requests WHERE id = ? AND status = 'processing'";

    for (let minute = 0; minute < 45; minute++) {
      while (sluice.queues.ready().length > 0) {
        const death = holding(COMMIT);
        const intercept = async (call, proceed) =>
          (await sluice.sql(inHand, killer)).length ? death.intercept(call, proceed) : proceed();
        await consumeOrDie(sluice, { ...death, intercept });
      }
      sluice.advance(MINUTE_MS);
      await sluice.tick();
    }

    const { status, attempts } = await sluice.receipt(killer);
    expect(status).toBe("dead");
    expect(attempts.map(({ outcome }) => outcome)).toEqual(Array(4).fill("crashed"));
    for (const mate of mates) {
      expect((await sluice.receipt(mate)).attempts).toMatchObject([
        { outcome: "crashed" },
        { outcome: "finished" },
      ]);
    }
  });

  test("a copy in the DLQ does not kill a request that has attempts left", async () => {
    const sluice = await startSluice();
    const requestId = await sluice.send("readings", reading());
    sluice.queues.push(DLQ, sluice.queues.take()[0].body);
    await sluice.drain();

    expect((await sluice.receipt(requestId)).status).toBe("succeeded");
  });
});

describe("sweep", () => {
  test("a failed send still answers 202, and is picked up within two minutes", async () => {
    const sluice = await startSluice();
    sluice.intercept = failing(usesQueue(INGEST));
    const requestId = await sluice.send("readings", reading());
    expect(sluice.queues.messages).toEqual([]);
    await sluice.runFor(2 * MINUTE_MS, MINUTE_MS / 2);

    expect((await sluice.receipt(requestId)).status).toBe("succeeded");
  });

  test("a queue outage does not push a request's turn back", async () => {
    const sluice = await startSluice();
    sluice.intercept = failing(usesQueue(INGEST), { times: Number.POSITIVE_INFINITY });
    const requestId = await sluice.send("readings", reading());
    await sluice.runFor(10 * MINUTE_MS);
    sluice.intercept = passThrough;
    await sluice.runFor(MINUTE_MS);

    expect((await sluice.receipt(requestId)).status).toBe("succeeded");
  });

  test("overlapping sweeps send each request once", async () => {
    const sluice = await startSluice();
    for (const item of readings(5)) await sluice.send("readings", item);
    sluice.queues.take();
    sluice.advance(MINUTE_MS);
    await Promise.all([sluice.tick(), sluice.tick(), sluice.tick()]);

    expect(sluice.queues.ready(INGEST)).toHaveLength(5);
  });

  test("a backlog of 1,000 is re-sent at growing ages and uses up no attempt", async () => {
    const sluice = await startSluice();
    await Promise.all(readings(1000).map((item) => sluice.send("readings", item)));
    for (let tick = 0; tick < 60; tick++) {
      sluice.advance(MINUTE_MS);
      await sluice.tick();
    }

    expect(sluice.queues.ready(INGEST).length).toBeLessThanOrEqual(4000);
    await sluice.drain();
    expect(
      await sluice.sql(
        "SELECT DISTINCT status, json_array_length(attempts) n FROM sluice_requests",
      ),
    ).toEqual([{ status: "succeeded", n: 1 }]);
  });
});

describe.for([
  "D1 DB exceeded its CPU time limit and was reset.",
  "D1 DB's isolate exceeded its memory limit and was reset.",
  "D1 DB storage operation exceeded timeout which caused object to be reset.",
  "Serialized RPC arguments or return values are limited to 32MiB",
])("D1 says: %s", (error) => {
  test("the chunk shrinks, and no attempt is lost", async () => {
    const sluice = await startSluice();
    sluice.intercept = failing(COMMIT, { times: 2, error });
    const { status, attempts } = await sluice.ingest("readings", readings(300));

    expect([status, attempts.length]).toEqual(["succeeded", 1]);
  });

  test("no item is blamed if one alone fails", async () => {
    const sluice = await startSluice();
    sluice.intercept = failing(COMMIT, { times: 99, error });
    const { status, counts } = await sluice.ingest("readings", readings(30));

    expect([status, counts.rejected]).toEqual(["retrying", 0]);
  });
});

test("a request that makes progress outlives any number of failures", async () => {
  const sluice = await startSluice({ ...options, processing: { chunkItems: 10 } });
  let commits = 0;
  sluice.intercept = async (call, proceed) => {
    if (COMMIT(call) && ++commits % 3 === 0) throw new Error("Network connection lost.");
    return proceed();
  };
  const { requestId } = await sluice.ingest("readings", readings(200));
  await sluice.runFor(20 * MINUTE_MS);

  const { status, counts, attempts } = await sluice.receipt(requestId);
  expect([status, counts.applied]).toEqual(["succeeded", 200]);
  expect(attempts.length).toBeGreaterThan(8);
});

test.for(["failures", null])("a request becomes dead if its DLQ is named %s", async (name) => {
  const sluice = await startSluice();
  const retry = sluice.queues.retry.bind(sluice.queues);
  sluice.queues.retry = (message, delaySeconds) => {
    if (message.attempts <= 3) retry(message, delaySeconds);
    else if (name && message.queue === INGEST) sluice.queues.push(name, message.body);
  };
  sluice.intercept = failing(COMMIT, { times: 4 });
  const { requestId } = await sluice.ingest("readings", reading());
  await sluice.runFor(38 * MINUTE_MS);

  expect((await sluice.receipt(requestId)).status).toBe("dead");
  expect(sluice.queues.messages).toEqual([]);
});

test("while the queue is down, the sweep's writes do not grow with the backlog", async () => {
  const sluice = await startSluice();
  sluice.intercept = failing(usesQueue(INGEST), { times: Number.POSITIVE_INFINITY });
  await Promise.all(readings(200).map((item) => sluice.send("readings", item)));

  const { rowsWritten } = await sluice.measure(() => sluice.runFor(10 * MINUTE_MS));
  sluice.intercept = passThrough;
  await sluice.runFor(MINUTE_MS);

  expect(rowsWritten).toBeLessThan(10 * 10);
  expect(await sluice.sql("SELECT count(*) n FROM readings")).toEqual([{ n: 200 }]);
});
