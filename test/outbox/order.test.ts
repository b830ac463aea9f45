import { describe, expect, inject, test } from "vitest";
import { z } from "zod";
import { purchases } from "../../src/app/tables.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../src/base/time.ts";
import { prune } from "../../src/retention/prune.ts";
import { bearer, destination, once, source, target } from "../../src/sluice.ts";
import { Random } from "../simulation/random.ts";
import { failing, holding, passThrough } from "../support/bindings.ts";
import { updates } from "../support/calls.ts";
import { START, startSluice } from "../support/harness.ts";
import { deadLetterGroups, REASON, refusal } from "../support/operator.ts";
import { hang, status } from "../support/orders.ts";

const STEP = updates("sluice_deliveries");

const rows = target(purchases, { key: ["id"], version: "integer" });
const rowOf = (id, status) => ({ id, status, customerId: "c", amountMinor: 1 });

/** Writes an order's status, and sends it with the options that `optionsOf` gives. */
const sendingStatus =
  (optionsOf) =>
  ({ id, version, status }, crm) => [
    rows.upsert(rowOf(id, status), { version }),
    crm.send(status, optionsOf(id)),
  ];

const ORDERED = sendingStatus((id) => ({ orderKey: id }));
const DROPPING = sendingStatus(() => ({ ifStale: "drop" }));
const BOTH = sendingStatus((id) => ({ orderKey: id, ifStale: "drop" }));

/** A running app whose receiver answers each body with the next of its `answers`, or else 200. */
async function startCrm(handle, answers = {}, options = {}) {
  const crm = destination({ url: "CRM_URL", unsigned: true, ...options });
  const orders = source({
    auth: bearer("INGEST_TOKEN"),
    schema: z.object({ id: z.string(), version: z.int(), status: z.string() }),
    event: { id: ({ id, version }) => `${id}.${version}` },
    handle: (event) => handle(event, crm),
  });
  const app = { sources: { orders }, destinations: { crm } };
  const sluice = await startSluice(app, { secrets: { CRM_URL: "https://crm.test" } });
  const calls = [];
  sluice.outbound = async (request) => {
    const body = await request.json();
    calls.push(body);
    const answer = answers[body]?.shift() ?? 200;
    return typeof answer === "number" ? status(answer) : answer(request);
  };
  /** "a1" is version 1 of order a, and also its status. */
  const eventOf = (word) => ({ id: word[0], version: Number(word.slice(1)), status: word });
  const deliveryOf = async (word) => {
    const [{ key }] = await sluice.sql(
      "SELECT key FROM sluice_deliveries WHERE body = ?",
      `"${word}"`,
    );
    return sluice.admin(`/v1/admin/deliveries/${key}`);
  };
  return {
    sluice,
    calls,
    deliveryOf,
    ingest: (...words) => sluice.ingest("orders", words.map(eventOf)),
    /** Commits the events, and leaves the messages of their deliveries in the queue. */
    async commit(...words) {
      await sluice.send("orders", words.map(eventOf));
      await sluice.consume(sluice.queues.take("sluice-ingest"));
    },
    async repair(word, repair) {
      const { key } = await deliveryOf(word);
      const { status } = await sluice.adminFetch(`/v1/admin/deliveries/${key}/${repair}`, REASON);
      await sluice.drain();
      return status;
    },
    shown: async () => (await sluice.admin("/v1/admin/status")).destinations[0],
  };
}

describe("against a receiver on loopback that fails, hangs and resets", () => {
  const { origin } = inject("receiver");

  test("calls that are never dropped arrive in the order of their commits", async () => {
    const handle = sendingStatus((id) => ({ method: "PUT", path: [id], orderKey: id }));
    const { sluice } = await startCrm(handle, {}, { timeoutSeconds: 0.1, concurrency: 15 });
    sluice.env.CRM_URL = `${origin}/flaky/kept`;
    sluice.outbound = (request) => fetch(request);
    const random = new Random(17);
    // D1 fails some claims and records too, before or after they commit.
    sluice.intercept = (call, proceed) => {
      const when = random.pick(["before", "after"]);
      return (random.chance(0.15) ? failing(STEP, { when }) : passThrough)(call, proceed);
    };
    const ids = Array.from({ length: 25 }, (_, n) => `o${n}`);
    const events = random.shuffled(
      ids.flatMap((id) => [1, 2, 3, 4].map((version) => ({ id, version, status: `${version}` }))),
    );
    const owed = () => sluice.sql("SELECT 1 FROM sluice_deliveries WHERE finished_at IS NULL");
    const unsent = [...events];
    while ((unsent.length > 0 || (await owed()).length > 0) && sluice.now < START + 2 * DAY_MS) {
      if (unsent.length > 0) await sluice.send("orders", unsent.splice(0, 40));
      await sluice.consume(sluice.queues.take("sluice-ingest"));
      const batches = [1, 2, 3].map(() => sluice.queues.take(undefined, 15));
      await Promise.all(batches.map((batch) => sluice.consume(batch)));
      await sluice.runFor(1, unsent.length > 0 ? MINUTE_MS / 2 : HOUR_MS);
    }

    const calls = await (await fetch(`${origin}/calls/kept`)).json();
    expect(await owed()).toEqual([]);
    expect(new Set(calls.map(({ fate }) => fate)).size).toBe(4);
    for (const id of ids) {
      const own = calls.filter(({ url }) => url.endsWith(`/${id}`));
      // With repeats of one call left out.
      const arrived = own
        .map(({ body }) => JSON.parse(body))
        .filter((v, n, all) => v !== all[n - 1]);
      const committed = events.filter((event) => event.id === id).map(({ status }) => status);
      expect(arrived).toEqual(committed);
      expect(own.at(-1)).toMatchObject({ method: "PUT", fate: "accept" });
    }
  });
});

describe("an order key", () => {
  test("holds later calls behind a retry, and no other key's", async () => {
    const crm = await startCrm(ORDERED, { a2: [500] });
    await crm.ingest("a2", "a1", "b1");
    await crm.ingest("a3", "b2");
    expect(crm.calls).toEqual(["a2", "b1", "b2"]);
    await crm.sluice.runFor(MINUTE_MS);
    expect(crm.calls.slice(3)).toEqual(["a2", "a1", "a3"]);
  });

  test.each([
    ["resend", ["a1", "a1", "a2", "a3"]],
    ["discard", ["a1", "a2", "a3"]],
    ["mark-delivered", ["a1", "a2", "a3"]],
  ])("is blocked by a dead call, visibly, until a %s", async (repair, expected) => {
    const crm = await startCrm(ORDERED, { a1: [422] });
    await crm.ingest("a1", "a2", "a3");
    await crm.sluice.runFor(HOUR_MS, HOUR_MS / 3);
    const { key } = await crm.deliveryOf("a1");
    const blockedBy = { key, status: "dead" };
    expect(await crm.deliveryOf("a3")).toMatchObject({
      status: "queued",
      orderKey: "a",
      blockedBy,
    });
    expect(await crm.shown()).toMatchObject({ backlog: 2, blocked: 2, deadLetters: 1 });
    const listed = await crm.sluice.admin("/v1/admin/deliveries?status=queued");
    expect(listed.deliveries).toHaveLength(2);
    const { alerts } = await crm.sluice.admin("/v1/admin/status");
    expect(alerts.map(({ rule }) => rule).sort()).toEqual(["dead_letters", "lag"]);
    for (const { summary } of alerts) expect(summary).toContain("Order keys block 2 calls.");

    await crm.repair("a1", repair);
    expect(crm.calls).toEqual(expected);
  });

  test("goes on at once when its dead call is discarded with a group", async () => {
    const crm = await startCrm(ORDERED, { a1: [422] });
    await crm.ingest("a1", "a2");
    const [{ kind, name, cause }] = await deadLetterGroups(crm.sluice);
    await crm.sluice.admin("/v1/admin/dead-letters/discard", { ...REASON, kind, name, cause });
    await crm.sluice.drain();
    expect(crm.calls).toEqual(["a1", "a2"]);
  });

  test("lets no call be marked delivered ahead of an earlier one", async () => {
    const { ingest, repair } = await startCrm(ORDERED, { a1: [400] });
    await ingest("a1", "a2");
    expect(await repair("a2", "mark-delivered")).toBe(409);
  });

  test("loses no call to a rate limit, even with no retries", async () => {
    const { sluice, ingest, calls } = await startCrm(ORDERED, { a1: [429] }, { retryMinutes: [] });
    await ingest("a1", "a2");
    await sluice.runFor(3 * MINUTE_MS);
    expect(calls).toEqual(["a1", "a1", "a2"]);
  });

  test("lets only its last finished call be resent, and that in its turn", async () => {
    const crm = await startCrm(ORDERED, { a2: [500] });
    await crm.ingest("a1", "a2", "a3");
    const { key } = await crm.deliveryOf("a1");
    const resend = `/v1/admin/deliveries/${key}/resend`;
    expect(await refusal(crm.sluice, resend, REASON)).toBe("409 conflict");
    expect([await crm.repair("a3", "discard"), await crm.repair("a3", "resend")]).toEqual([
      200, 200,
    ]);
    expect(crm.calls).toEqual(["a1", "a2"]);
    await crm.sluice.runFor(MINUTE_MS);
    expect(crm.calls).toEqual(["a1", "a2", "a2", "a3"]);
  });

  test("is kept by a consumer that stalls past its lease before it calls", async () => {
    const crm = await startCrm(ORDERED);
    await crm.commit("a1", "a2");
    const stall = holding(STEP);
    crm.sluice.intercept = async (call, proceed) => {
      const result = await proceed();
      return stall.intercept(call, async () => result);
    };
    const stalled = crm.sluice.consume();
    await stall.reached;
    await crm.sluice.runFor(2 * MINUTE_MS);
    stall.release();
    await stalled;
    expect(crm.calls).toEqual(["a1", "a2"]);
  });

  test("is not blocked by a call whose key was already known", async () => {
    const crm = await startCrm(ORDERED);
    await crm.ingest("a1");
    await crm.sluice.sql("DELETE FROM sluice_events");
    await crm.ingest("a1", "a2");
    expect(crm.calls).toEqual(["a1", "a2"]);
  });

  test("costs no more rows with 100,000 calls blocked", async () => {
    const crm = await startCrm(BOTH, { a1: [422] });
    await crm.ingest("a1", "b1");
    const rowsRead = async (...words) => {
      const work = async () => {
        await crm.ingest(...words);
        await crm.sluice.admin("/v1/admin/deliveries?limit=1");
        await prune(crm.sluice.context());
      };
      return (await crm.sluice.measure(work)).rowsRead;
    };
    await rowsRead("a2", "b2");
    const few = await rowsRead("a3", "b3");
    await crm.sluice.sql(`
      WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)
      INSERT INTO sluice_deliveries (key, destination, body, created_at, order_key, blocked)
      SELECT 'k' || i, 'crm', '{}', ${START - 1}, 'a', 1 FROM n`);
    expect(await rowsRead("a4", "b4")).toBeLessThan(few + 30);
    expect(crm.calls).toEqual(["a1", "b1", "b2", "b3", "b4"]);
  });
});

describe.each([
  ["with an order key", BOTH],
  ["with no order key", DROPPING],
])("a waiting call that may be dropped, %s,", (_how, handle) => {
  test("gives way to a newer one at once, and says so", async () => {
    const crm = await startCrm(handle, { a1: [500], b1: [500] });
    await crm.ingest("a1", "b1");
    await crm.ingest("a2");
    expect(crm.calls).toEqual(["a1", "b1", "a2"]);
    await crm.sluice.runFor(MINUTE_MS);
    expect(crm.calls.slice(3)).toEqual(["b1"]);
    const replacedBy = (await crm.deliveryOf("a2")).key;
    expect(await crm.deliveryOf("a1")).toMatchObject({ status: "discarded", replacedBy });
    expect((await crm.shown()).totals).toMatchObject({ delivered: 2, dropped: 1 });
    expect(await crm.repair("a1", "resend")).toBe(409);

    crm.sluice.advance(91 * DAY_MS);
    await prune(crm.sluice.context());
    expect(await crm.sluice.sql("SELECT key FROM sluice_deliveries")).toEqual([]);
  });

  test("is dropped even if every message is lost", async () => {
    const crm = await startCrm(handle);
    await crm.commit("a1", "a2");
    await crm.commit("a3");
    crm.sluice.queues.messages = [];
    await crm.sluice.runFor(MINUTE_MS);
    expect(crm.calls).toEqual(["a3"]);
  });

  test("holds the newer one while it is in flight, and is dropped when it fails", async () => {
    const slowFailure = async () => {
      await crm.ingest("a2");
      expect(crm.calls).toEqual(["a1"]);
      return status(500);
    };
    const crm = await startCrm(handle, { a1: [slowFailure] });
    await crm.ingest("a1");
    expect(crm.calls).toEqual(["a1", "a2"]);
    expect(await crm.deliveryOf("a1")).toMatchObject({ attempts: [{ status: 500 }] });
  });

  test.each([hang, 504, 409])("is first settled if it may yet take effect: %o", async (answer) => {
    const crm = await startCrm(handle, { a1: [answer] }, { timeoutSeconds: 0.02 });
    await crm.ingest("a1");
    await crm.ingest("a2", "a3");
    await crm.sluice.runFor(MINUTE_MS);
    expect(crm.calls).toEqual(["a1", "a1", "a3"]);
  });
});

describe("what is dropped", () => {
  test("is no call that an earlier attempt may still deliver", async () => {
    const { sluice, ingest, calls } = await startCrm(BOTH, { a1: [504, 500] });
    await ingest("a1");
    await ingest("a2");
    await sluice.runFor(10 * MINUTE_MS);
    expect(calls).toEqual(["a1", "a1", "a1", "a2"]);
  });

  test("is no call on which one of another kind follows", async () => {
    const handle = (event, crm) => (event.version === 2 ? ORDERED : BOTH)(event, crm);
    const { ingest, calls } = await startCrm(handle);
    await ingest("a1", "a2", "a3");
    expect(calls).toEqual(["a1", "a2", "a3"]);
  });

  test("keeps the order of calls to one path, whichever row each item writes first", async () => {
    const handle = ({ id, version, status }, crm) => [
      version === 1 && rows.upsert(rowOf("other", status), { version }),
      rows.upsert(rowOf(id, status), { version }),
      crm.send(status, { method: "PUT", path: [id], ifStale: "drop" }),
    ];
    const { sluice, ingest, calls } = await startCrm(handle, { a1: [500] });
    await ingest("a1");
    await ingest("a2");
    await sluice.runFor(3 * MINUTE_MS);
    expect(calls).toEqual(["a1", "a1", "a2"]);
  });

  test("includes a dead call only where it has no order key of its own", async () => {
    for (const [handle, calls, deadLetters] of [
      [DROPPING, ["a1", "a2"], 0],
      [BOTH, ["a1"], 1],
    ]) {
      const crm = await startCrm(handle, { a1: [422] });
      await crm.ingest("a1");
      await crm.ingest("a2");
      expect(crm.calls).toEqual(calls);
      expect(await crm.shown()).toMatchObject({ deadLetters });
    }
  });

  const drop = { orderKey: "one", ifStale: "drop" };
  const write = (id, version) => rows.upsert(rowOf(id, "x"), { version });

  test.each([
    ["owes no call", () => write("a", 2)],
    [
      "wrote another column",
      (crm) => [rows.update({ id: "a", amountMinor: 2 }, { version: 2 }), crm.send("a2", drop)],
    ],
    ["wrote another row", (crm) => [write("b", 2), crm.send("a2", drop)]],
    ["names its call otherwise", (crm) => [write("a", 2), crm.send("a2", { ...drop, name: "x" })]],
    ["calls another path", (crm) => [write("a", 2), crm.send("a2", { ...drop, path: ["x"] })]],
    ["skipped its write", (crm) => [once("k", write("a", 2)), crm.send("a2", drop)]],
  ])("is never a call whose newer event %s", async (_what, newer) => {
    const first = (crm) => [write("a", 1), once("k", []), crm.send("a1", drop)];
    const handle = ({ version }, crm) => (version === 1 ? first(crm) : newer(crm));
    const crm = await startCrm(handle, { a1: [500] });
    await crm.ingest("a1");
    await crm.ingest("a2");
    await crm.sluice.runFor(MINUTE_MS);
    expect(crm.calls.slice(0, 2)).toEqual(["a1", "a1"]);
  });

  test("is decided by the one write that a send is about", async () => {
    const handle = ({ id, version, status }, crm) => {
      const own = write(id, version);
      const about = status === "c9" ? write(id, version) : own;
      return [write("shared", version), own, crm.send(status, { ifStale: "drop", about })];
    };
    const crm = await startCrm(handle);
    const { errors } = await crm.ingest("a5", "b2", "b1", "b3", "c9");
    expect(crm.calls).toEqual(["a5", "b3"]);
    expect(errors).toMatchObject([{ index: 4, code: "invalid_action" }]);
  });
});
