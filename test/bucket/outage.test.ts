import { describe, expect, test } from "vitest";
import { Clock, MINUTE, SECOND } from "../simulation/clock.ts";
import { inserts, usesBucket, usesDatabase } from "../support/calls.ts";
import { ADMIN_TOKEN, INGEST_TOKEN, startSluice } from "../support/harness.ts";
import { changed, created, reading, readings } from "../support/samples.ts";

const never = () => new Promise(() => {});
const lost = () => Promise.reject(new Error("D1_ERROR: Network connection lost."));

/**
 * Runs a story in simulated time, where a call to D1 takes 30 ms and one to the bucket 300.
 * `faults.database` and `faults.bucket` run ahead of each call, and may throw or hold it.
 */
async function inSimulatedTime(story) {
  const clock = new Clock();
  const { sleep, startTimer } = clock;
  const sluice = await startSluice(undefined, { hasBucket: true, platform: { sleep, startTimer } });
  const faults = { database: undefined, bucket: undefined };
  const calls = [];
  sluice.intercept = async (call, proceed) => {
    calls.push({ ...call, at: sluice.now });
    if (usesDatabase(call)) await faults.database?.(call);
    if (call.bucket) await faults.bucket?.(call);
    return clock.callAfter(call.bucket ? 300 : 30, proceed);
  };
  for (const name of ["sql", "objects"]) {
    const direct = sluice[name].bind(sluice);
    sluice[name] = (...input) => clock.callAfter(0, () => direct(...input));
  }

  /** As a sender sees it: the answer does not wait for what the Worker does afterwards. */
  async function post(body, { source = "readings", ...headers } = {}) {
    const startedAt = sluice.now;
    const request = new Request(`https://sluice.test/v1/ingest/${source}`, {
      method: "POST",
      headers: { authorization: `Bearer ${INGEST_TOKEN}`, ...headers },
      body: JSON.stringify(body),
    });
    const response = await sluice.worker.fetch(request, sluice.env, { waitUntil() {} });
    return { ...(await response.json()), status: response.status, tookMs: sluice.now - startedAt };
  }

  /** Lets messages come, with no cron. */
  async function runQueues(seconds) {
    for (let passed = 0; passed < seconds; passed++) {
      await sleep(SECOND);
      await sluice.drain();
    }
  }
  const values = async () =>
    (await sluice.sql("SELECT value FROM readings ORDER BY at")).map((row) => row.value);
  await clock.run(sluice, () => story({ sluice, faults, calls, post, sleep, runQueues, values }));
}

describe("while D1 is away", () => {
  test("a hang of 60 s in a burst gets 202s within 2.5 s, and the tables end as without it", () =>
    inSimulatedTime(async ({ sluice, faults, calls, post, sleep, runQueues, values }) => {
      const [from, to] = [sluice.now + 2 * SECOND, sluice.now + 62 * SECOND];
      // The writes that hang all land when it ends, the newest first.
      faults.database = () =>
        sluice.now >= from && sluice.now < to && sleep(to - sluice.now + (to - sluice.now) / 50);
      const posts = [];
      for (let number = 0; number < 100; number++) {
        posts.push(post([reading(number % 7, { value: number }), reading(100 + number)]));
        await sleep(number < 20 ? 150 : 900);
      }
      const answers = await Promise.all(posts);
      expect(answers.map(({ status }) => status)).toEqual(Array(100).fill(202));
      expect(Math.max(...answers.map(({ tookMs }) => tookMs))).toBeLessThan(2500);
      // Once it is known, nobody waits for D1, and it gets a probe only now and then.
      expect(new Set(answers.slice(25, 80).map(({ tookMs }) => tookMs))).toEqual(new Set([300]));
      const isDuring = ({ at }) => at > from + 3 * SECOND && at < to;
      expect(calls.filter(usesDatabase).filter(isDuring).length).toBeLessThan(5);
      expect(answers.at(-1).tookMs).toBe(30);

      await runQueues(5);
      const own = Array.from({ length: 100 }, (_, number) => 100 + number);
      expect(await values()).toEqual([98, 99, 93, 94, 95, 96, 97, ...own]);
      const stored = await sluice.sql("SELECT id, status FROM sluice_requests ORDER BY seq");
      expect(stored.map(({ id }) => id).slice(20)).toEqual(
        answers.slice(20).map(({ requestId }) => requestId),
      );
      expect(stored.map(({ status }) => status)).toEqual(Array(100).fill("succeeded"));
      expect(await sluice.objects()).toEqual([]);
    }));

  test("a drained request overwrites those before it and none after it, whatever their stamps' form", () =>
    inSimulatedTime(async ({ sluice, faults, post, sleep, runQueues, values }) => {
      const { PAYLOADS } = sluice.env;
      sluice.env.PAYLOADS = undefined;
      await post([reading(0, { value: -1 })]);
      sluice.env.PAYLOADS = PAYLOADS;
      await post([reading(1, { value: -1 })]);
      await runQueues(1);
      faults.database = lost;
      const spooled = await post(readings(4, { value: 1 }));
      faults.database = undefined;
      await sleep(MINUTE);
      sluice.queues.messages = [];
      await post([reading(2, { value: 2 })]);
      // Nor does a Worker that has lost its bucket fall behind.
      sluice.env.PAYLOADS = undefined;
      await post([reading(3, { value: 3 })]);
      sluice.env.PAYLOADS = PAYLOADS;
      await runQueues(1);
      const { latest } = await sluice.admin("/v1/admin/requests");

      await sluice.tick();
      await sluice.drain();
      expect(await values()).toEqual([1, 1, 2, 3]);
      expect((await sluice.receipt(spooled.requestId)).counts).toMatchObject({
        applied: 2,
        stale: 2,
      });
      // A follower of new requests sees it once, though it sorts among the old.
      const news = await sluice.admin(`/v1/admin/requests?since=${latest}`);
      expect(news.requests.map(({ requestId }) => requestId)).toEqual([spooled.requestId]);
      expect((await sluice.admin(`/v1/admin/requests?since=${news.latest}`)).requests).toEqual([]);
    }));

  test.each(["before", "after"])(
    "a write that lands %s the drain makes one request, in its place",
    (when) =>
      inSimulatedTime(async ({ sluice, faults, post, sleep, runQueues, values }) => {
        const landing = Promise.withResolvers();
        faults.database = () => landing.promise;
        await post([reading(0, { value: 1 })]);
        faults.database = undefined;
        await sleep(20 * SECOND);
        await post([reading(0, { value: 2 })]);
        if (when === "after") await runQueues(1);
        landing.resolve();
        await runQueues(2);
        expect(await values()).toEqual([2]);
        expect(await sluice.sql("SELECT status FROM sluice_requests")).toEqual(
          Array(2).fill({ status: "succeeded" }),
        );
      }),
  );

  test.each([
    ["in D1", readings(1)],
    ["in the bucket", readings(1000)],
  ])("a drain that comes again does not bring back a payload %s that was pruned", (_, body) =>
    inSimulatedTime(async ({ sluice, faults, post, runQueues }) => {
      sluice.deploy({ ...sluice.options, retention: { payloadDays: 1 } });
      faults.database = lost;
      await post(body);
      Object.assign(faults, {
        database: undefined,
        bucket: (call) => usesBucket("delete", "spool")(call) && lost(),
      });
      await runQueues(4);
      sluice.advance(2 * 24 * 60 * MINUTE);
      await sluice.tick();
      faults.bucket = undefined;
      await sluice.tick();
      expect(await sluice.objects()).toEqual([]);
      expect(await sluice.sql("SELECT request_seq FROM sluice_payloads")).toEqual([]);
    }),
  );

  test("a sender whose next request meets a slower clock still has the last word", () =>
    inSimulatedTime(async ({ sluice, post, runQueues, values }) => {
      await post([reading(0, { value: 1 })]);
      sluice.advance(-400);
      await post([reading(0, { value: 2 })]);
      await runQueues(1);
      expect(await values()).toEqual([2]);
    }));

  test.each([
    ["fails", lost],
    ["hangs", never],
  ])("if the bucket %s too, the answer is 503", (_, fault) =>
    inSimulatedTime(async ({ faults, post }) => {
      Object.assign(faults, { database: fault, bucket: fault });
      expect(await post([reading()])).toMatchObject({ status: 503, code: "unavailable" });
    }),
  );

  test("a receipt is there at once, for its own token only, and can be waited on", () =>
    inSimulatedTime(async ({ sluice, faults, post, sleep, runQueues }) => {
      faults.database = never;
      const { requestId } = await post(readings(3));
      const get = (token, headers = {}) =>
        sluice.fetch(`/v1/requests/${requestId}`, {
          headers: { authorization: `Bearer ${token}`, ...headers },
        });
      const held = {
        requestId,
        source: "readings",
        status: "queued",
        isSpooled: true,
        counts: { received: 3, pending: 3 },
      };
      expect(await (await get(INGEST_TOKEN)).json()).toMatchObject(held);
      expect((await get("wrong")).status).toBe(401);
      // An isolate that does not know of the outage waits for D1 only so long.
      sluice.deploy(sluice.options);
      expect(await (await get(ADMIN_TOKEN)).json()).toMatchObject(held);

      faults.database = undefined;
      const waiting = get(INGEST_TOKEN, { prefer: "wait=20" });
      await sleep(SECOND);
      await runQueues(1);
      const receipt = await (await waiting).json();
      expect(receipt).toMatchObject({ requestId, status: "succeeded" });
      expect(receipt).not.toHaveProperty("isSpooled");
    }));

  test("a drain that fails reads no request, and comes again by itself", () =>
    inSimulatedTime(async ({ sluice, faults, calls, post, runQueues, values }) => {
      faults.database = lost;
      await post([reading(0)]);
      await Promise.all(readings(120).map((one) => post([one])));
      calls.length = 0;
      await runQueues(20);
      expect(calls.filter(usesDatabase).length).toBeLessThan(7);
      expect(calls.filter(usesBucket("get"))).toEqual([]);
      faults.database = undefined;
      await runQueues(7);
      expect(await values()).toHaveLength(120);
      expect(await sluice.objects()).toEqual([]);
    }));

  test("with the bucket down, one slow write costs no request its 202", () =>
    inSimulatedTime(async ({ sluice, faults, post, sleep, runQueues, values }) => {
      const slowUntil = sluice.now + 4 * SECOND;
      faults.bucket = lost;
      faults.database = () => sluice.now < slowUntil && sleep(slowUntil - sluice.now);
      const slow = post([reading(1)]);
      await sleep(2 * SECOND);
      const answers = [await post([reading(2)]), await slow, await post([reading(3)])];
      expect(answers.map(({ status }) => status)).toEqual([202, 202, 202]);
      expect(answers[2].tookMs).toBe(30);
      await runQueues(1);
      expect(await values()).toEqual([1, 2, 3]);
      expect(await sluice.sql("SELECT id FROM sluice_requests")).toHaveLength(3);
    }));

  test("with the bucket down too, D1 gets a bounded number of writes", () =>
    inSimulatedTime(async ({ faults, calls, post, sleep }) => {
      Object.assign(faults, { database: never, bucket: lost });
      const posts = [];
      for (let number = 0; number < 100; number++) {
        posts.push(post([reading(number)]));
        await sleep(200);
      }
      await Promise.all(posts);
      expect(calls.filter(inserts("sluice_requests")).length).toBeLessThan(35);
    }));

  test("a request from while the binding was removed stays newer than one that was spooled", () =>
    inSimulatedTime(async ({ sluice, faults, post, sleep, runQueues, values }) => {
      await post([reading(0, { value: 1 })]);
      await sleep(SECOND);
      faults.database = lost;
      await post([reading(0, { value: 2 })]);
      faults.database = undefined;
      const { PAYLOADS } = sluice.env;
      sluice.env.PAYLOADS = undefined;
      await post([reading(0, { value: 3 })]);
      sluice.env.PAYLOADS = PAYLOADS;
      await runQueues(5);
      expect([await values(), await sluice.objects()]).toEqual([[3], []]);
    }));

  test("a damaged object becomes a dead letter that keeps its payload, and holds up no other", () =>
    inSimulatedTime(async ({ sluice, faults, post, runQueues, values }) => {
      faults.database = lost;
      const { requestId } = await post(readings(1000));
      await post([reading(2)]);
      const [payload, spooled] = await sluice.objects();
      const { customMetadata } = await sluice.bucket.head(spooled);
      await sluice.bucket.put(spooled, '{"v":1,"id', { customMetadata });
      await sluice.bucket.put("sluice/spool/0-stray", "");
      faults.database = undefined;
      await runQueues(5);
      expect(await values()).toEqual([2]);
      expect(await sluice.receipt(requestId)).toMatchObject({
        source: "readings",
        status: "failed",
        errors: [{ message: expect.stringContaining("is damaged") }],
      });
      sluice.advance(4 * 60 * MINUTE);
      await sluice.tick();
      expect(await sluice.objects()).toEqual([payload]);
    }));

  test("an object that the bucket fails to give holds up no other, and comes later", () =>
    inSimulatedTime(async ({ faults, post, runQueues, values }) => {
      faults.database = lost;
      const { requestId } = await post([reading(1)]);
      await post([reading(2)]);
      faults.database = undefined;
      faults.bucket = (call) => usesBucket("get", requestId)(call) && lost();
      await runQueues(5);
      expect(await values()).toEqual([2]);
      faults.bucket = undefined;
      await runQueues(6);
      expect(await values()).toEqual([1, 2]);
    }));

  test("drains that overlap read each request once, and one that dies is taken over", () =>
    inSimulatedTime(async ({ sluice, faults, calls, post, sleep, runQueues, values }) => {
      faults.database = lost;
      await Promise.all(readings(5).map((one) => post([one])));
      faults.database = undefined;
      await Promise.all([sluice.tick(), sluice.tick(), sluice.tick()]);
      expect(calls.filter(usesBucket("get"))).toHaveLength(5);

      faults.database = lost;
      await post([reading(5)]);
      faults.database = (call) => inserts("sluice_requests")(call) && never();
      void sluice.tick();
      await sleep(2 * SECOND);
      faults.database = undefined;
      await runQueues(35);
      expect(await values()).toHaveLength(6);
    }));

  test("a receipt that only D1 has gets 503 in time, and needs no bucket once D1 is back", () =>
    inSimulatedTime(async ({ sluice, faults, post }) => {
      const { requestId } = await post([reading(1)]);
      const statusOf = async (id) => (await sluice.adminFetch(`/v1/requests/${id}`)).status;
      faults.database = never;
      expect(await statusOf(requestId)).toBe(503);
      const spooled = await post([reading(2)]);
      Object.assign(faults, { database: undefined, bucket: lost });
      expect([await statusOf(requestId), await statusOf(spooled.requestId)]).toEqual([200, 503]);
    }));

  test("a wait outlasts a spooled request that may bring its row", () =>
    inSimulatedTime(async ({ sluice, faults, post, runQueues }) => {
      const waiter = await post(changed("p1", 2, "paid"), { source: "purchases" });
      await runQueues(1);
      faults.database = lost;
      await post(created("p1"), { source: "purchases" });
      Object.assign(faults, {
        database: undefined,
        bucket: (call) => usesBucket("get")(call) && lost(),
      });
      sluice.advance(3 * 24 * 60 * MINUTE);
      await sluice.tick();
      await sluice.drain();
      faults.bucket = undefined;
      await runQueues(6);
      expect(await sluice.receipt(waiter.requestId)).toMatchObject({ status: "succeeded" });
    }));
});

describe("an Idempotency-Key that could not be checked", () => {
  const key = { "idempotency-key": "k" };

  test("makes one request of a repeat, and every id leads to its receipt", () =>
    inSimulatedTime(async ({ sluice, faults, post, runQueues }) => {
      const large = readings(1000);
      faults.database = lost;
      const answers = [await post(large, key), await post(large, key), await post(large, key)];
      faults.database = undefined;
      await runQueues(5);
      for (const { requestId } of answers) {
        expect(await sluice.receipt(requestId)).toMatchObject({
          requestId: answers[0].requestId,
          counts: { applied: 1000 },
        });
      }
      expect(await sluice.objects()).toHaveLength(1);

      sluice.advance(100 * 24 * 60 * MINUTE);
      await sluice.tick();
      expect(
        await sluice.sql("SELECT id FROM sluice_aliases UNION SELECT id FROM sluice_requests"),
      ).toEqual([]);
    }));

  test("makes one dead letter of another body, however often it is drained, which a retry runs", () =>
    inSimulatedTime(async ({ sluice, faults, post, runQueues, values }) => {
      await post([reading(1)], key);
      faults.database = lost;
      const { requestId } = await post([reading(2)], key);
      Object.assign(faults, {
        database: undefined,
        bucket: (call) => usesBucket("delete")(call) && lost(),
      });
      await runQueues(10);
      faults.bucket = undefined;
      await runQueues(6);
      expect(await sluice.objects()).toEqual([]);
      expect(await values()).toEqual([1]);
      expect((await sluice.receipt(requestId)).status).toBe("dead");
      expect((await sluice.admin("/v1/admin/dead-letters")).groups).toMatchObject([
        {
          kind: "request",
          count: 1,
          cause: expect.stringContaining("Idempotency-Key was used with another body"),
        },
      ]);

      await sluice.admin("/v1/admin/replays", { mode: "retry", reason: "It was meant." });
      await runQueues(3);
      expect(await values()).toEqual([1, 2]);
    }));
});
