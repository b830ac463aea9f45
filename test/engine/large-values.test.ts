import { sql } from "drizzle-orm";
import { describe, expect, test } from "vitest";
import { options } from "../../src/app/options.ts";
import { HOUR_MS, MINUTE_MS } from "../../src/base/time.ts";
import { each } from "../../src/platform/database.ts";
import { once, target } from "../../src/sluice.ts";
import { failing, passThrough } from "../support/bindings.ts";
import { startSluice } from "../support/harness.ts";
import { REASON, some } from "../support/operator.ts";
import { INGEST } from "../support/queues.ts";
import { changed, created, reading, readings } from "../support/samples.ts";
import { startThings, things, thingsApp } from "../support/things.ts";

const COMMIT = /INSERT INTO "readings"/;
const rows = target(things, { key: ["k"] });

describe("large stored values", () => {
  test.for([
    ["one row", () => 0, 1],
    ["many rows", (position) => position % 10, 10],
  ])("are not read whole to decide small writes to %s", async ([, minuteOf, count]) => {
    const sluice = await startSluice();
    for (const item of readings(count, { label: "x".repeat(1_200_000) })) {
      await sluice.ingest("readings", item);
    }
    let largest = 0;
    sluice.intercept = async (_call, proceed) => {
      const answer = await proceed();
      largest = Math.max(largest, JSON.stringify(answer ?? "").length);
      return answer;
    };

    const small = Array.from({ length: 499 }, (_, at) => reading(minuteOf(at), { value: at }));
    const { status, counts, attempts } = await sluice.ingest("readings", small);

    expect([status, counts.applied, attempts.length]).toEqual(["succeeded", 499, 1]);
    expect(largest).toBeLessThan(100_000);
  });

  test("still tell a change from none", async () => {
    const sluice = await startSluice();
    const label = "é".repeat(5000);
    const outcomes = [];
    for (const sent of [label, label, `${label}!`, label.slice(0, 40), label.slice(0, 40)]) {
      const { counts } = await sluice.ingest("readings", reading(0, { label: sent }));
      outcomes.push(counts.applied);
    }
    expect(outcomes).toEqual([1, 0, 1, 1, 0]);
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
    if (COMMIT.test(call.text) && ++commits % 3 === 0) throw new Error("Network connection lost.");
    return proceed();
  };
  const { requestId } = await sluice.ingest("readings", readings(200));
  await sluice.runFor(20 * MINUTE_MS);

  const { status, counts, attempts } = await sluice.receipt(requestId);
  expect([status, counts.applied]).toEqual(["succeeded", 200]);
  expect(attempts.length).toBeGreaterThan(8);
});

describe("a wait outlasts the requests that came before its deadline", () => {
  const subject = { ...REASON, kind: "source", name: "purchases" };

  test("through a pause", async () => {
    const sluice = await startSluice();
    const { requestId } = await sluice.ingest("purchases", changed("p", 2, "paid"));
    await sluice.admin("/v1/admin/pause", subject);
    await sluice.send("purchases", created("p"));
    await sluice.runFor(26 * HOUR_MS, 13 * HOUR_MS);
    await sluice.admin("/v1/admin/resume", subject);
    await sluice.drain();

    expect((await sluice.receipt(requestId)).status).toBe("succeeded");
  });

  test("through a retry, but not those that came later", async () => {
    const sluice = await startSluice();
    const { requestId } = await sluice.ingest(
      "purchases",
      ["p", "q"].map((id) => changed(id, 2, "paid")),
    );
    sluice.advance(24 * HOUR_MS - 1000);
    sluice.intercept = failing(/INSERT INTO "purchases"/, { times: 2 });
    await sluice.ingest("purchases", created("p"));
    await sluice.runFor(2 * MINUTE_MS);
    await sluice.admin("/v1/admin/pause", { ...subject, name: "readings" });
    await sluice.send("readings", reading());
    expect((await sluice.receipt(requestId)).counts.waiting).toBe(2);
    await sluice.runFor(6 * MINUTE_MS);

    const { counts, errors } = await sluice.receipt(requestId);
    expect([counts.applied, errors]).toMatchObject([1, [{ index: 1, code: "wait_expired" }]]);
  });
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

describe("keys and lists", () => {
  const app = thingsApp(({ k, key }) => (key ? once(key, []) : rows.update({ k, a: 1 })));

  test("a key past the limit is rejected, and the limit is named", async () => {
    const sluice = await startThings(app);
    const long = "é".repeat(2100);
    const { counts, errors } = await sluice.ingest("things", [
      { k: long },
      { key: long },
      { k: "x".repeat(4000) },
    ]);

    expect(some(counts)).toEqual({ received: 3, rejected: 2, waiting: 1 });
    expect(errors).toMatchObject(
      Array(2).fill({ code: "too_large", message: expect.stringContaining("4096 bytes") }),
    );
  });

  test("waiters with huge keys, which the first release stored, hold up no other", async () => {
    const sluice = await startThings(app);
    await sluice.ingest("things", [{ k: "a" }, { k: "b" }, { k: "c" }]);
    await sluice.sql(
      `UPDATE sluice_items SET waits_for = replace(waits_for, '"]]', ? || '"]]')`,
      "x".repeat(700_000),
    );
    const { requestId } = await sluice.ingest("things", { k: "small" });
    await sluice.sql("INSERT INTO things (k) VALUES ('small')");
    await sluice.runFor(6 * MINUTE_MS);

    expect((await sluice.receipt(requestId)).status).toBe("succeeded");
    expect((await sluice.fetch("/health")).status).toBe(200);
  });

  test("a list past the size of one bound value keeps its members and their positions", async () => {
    const { db } = (await startSluice()).context();
    const list = Array.from({ length: 7 }, (_, at) => [at, "é".repeat(400_000)]);

    expect(
      await db.all(sql`SELECT key, value ->> 0 AS at, length(value ->> 1) AS n FROM ${each(list)}`),
    ).toEqual(list.map(([at]) => ({ key: at, at, n: 400_000 })));
  });

  test("a burst of requests with large headers is stored", async () => {
    const sluice = await startThings(thingsApp(() => [], { headers: ["x-note"] }));
    const posts = Array.from({ length: 60 }, () =>
      sluice.post("things", {}, { "x-note": '"'.repeat(15_000) }),
    );

    expect(new Set((await Promise.all(posts)).map(({ status }) => status))).toEqual(new Set([202]));
  });
});

test("the lines for single events leave room in the log for attempts and failures", async () => {
  const sluice = await startSluice();
  const events = Array.from({ length: 2000 }, (_, at) => created(`p${at}`));
  await sluice.send("purchases", [...events, created("bad", { amountMinor: "x" })]);
  await sluice.consume();

  expect(JSON.stringify(sluice.logs).length).toBeLessThan(100_000);
  expect(sluice.logs.slice(-3)).toMatchObject([
    { event: "log_capped", omitted: "routine" },
    { event: "event", outcome: "rejected" },
    { event: "attempt", outcome: "partial" },
  ]);
});

test("while the queue is down, the sweep's writes do not grow with the backlog", async () => {
  const sluice = await startSluice();
  sluice.intercept = failing(/^sluice-ingest$/, { times: Number.POSITIVE_INFINITY });
  await Promise.all(readings(200).map((item) => sluice.send("readings", item)));

  const { rowsWritten } = await sluice.measure(() => sluice.runFor(10 * MINUTE_MS));
  sluice.intercept = passThrough;
  await sluice.runFor(MINUTE_MS);

  expect(rowsWritten).toBeLessThan(10 * 10);
  expect(await sluice.sql("SELECT count(*) n FROM readings")).toEqual([{ n: 200 }]);
});
