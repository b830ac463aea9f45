import { expect, test } from "vitest";
import { options as app } from "../../src/app/options.ts";
import { DAY_MS } from "../../src/base/time.ts";
import { failing, holding } from "../support/bindings.ts";
import { deletes } from "../support/calls.ts";
import { START, startSluice } from "../support/harness.ts";
import { seedHistory } from "../support/history.ts";
import { changed, created, deleted, reading } from "../support/samples.ts";

const secrets = {
  ACCOUNTING_URL: "https://accounting.test/entries",
  ACCOUNTING_SECRET: `whsec_${btoa("a secret of 24 bytes ...")}`,
};
const PAYMENT = [created("p1"), changed("p1", 2, "paid")];
const NOTHING = { payloads: 0, requests: 0, items: 0, events: 0, deliveries: 0 };

async function stored(sluice) {
  const counts = Object.keys(NOTHING).map(
    (table) => `(SELECT count(*) FROM sluice_${table}) AS ${table}`,
  );
  return (await sluice.sql(`SELECT ${counts}`))[0];
}

async function tickOnDay(sluice, day) {
  sluice.now = START + day * DAY_MS;
  await sluice.tick();
}

test("payloads go after 14 days, and receipts, event ids and deliveries after 90", async () => {
  const sluice = await startSluice(app, { secrets });
  const { requestId } = await sluice.ingest("purchases", PAYMENT);
  const all = { payloads: 1, requests: 1, items: 2, events: 2, deliveries: 1 };
  await tickOnDay(sluice, 13.9);
  expect(await stored(sluice)).toEqual(all);
  await tickOnDay(sluice, 14.1);
  expect(await stored(sluice)).toEqual({ ...all, payloads: 0 });
  await tickOnDay(sluice, 89.9);
  expect(await stored(sluice)).toEqual({ ...all, payloads: 0 });
  expect((await sluice.receipt(requestId)).counts.applied).toBe(2);
  await tickOnDay(sluice, 90.1);
  expect(await stored(sluice)).toEqual({ ...NOTHING, events: 1 });

  await sluice.tick();
  const { sources } = await sluice.admin("/v1/admin/status");
  expect(sources.find(({ name }) => name === "purchases")).toMatchObject({
    lastRequestAt: new Date(START).toISOString(),
    totals: { items: { applied: 2 } },
  });
});

test("a payment resent after every period has passed still takes effect once", async () => {
  const sluice = await startSluice(app, { secrets });
  let calls = 0;
  sluice.outbound = async () => new Response(`call ${++calls}`);
  await sluice.ingest("purchases", [...PAYMENT, created("p2"), deleted("p2", 2)]);
  await tickOnDay(sluice, 400);
  expect((await stored(sluice)).requests).toBe(0);

  const underNewId = changed("p1", 2, "paid", { eventId: "another" });
  await sluice.ingest("purchases", [...PAYMENT, underNewId, created("p2")]);
  expect(await sluice.sql("SELECT id, status FROM purchases")).toEqual([
    { id: "p1", status: "paid" },
  ]);
  expect(await sluice.sql("SELECT 1 FROM accounting_entries")).toHaveLength(1);
  expect(await sluice.sql("SELECT points FROM bonus_balances")).toEqual([{ points: 25 }]);
  expect(calls).toBe(1);
});

test("dead letters, unfinished work and the receipts of unfinished deliveries stay", async () => {
  const sluice = await startSluice(app, { secrets });
  sluice.outbound = async () => new Response("no", { status: 400 });
  const withDeadDelivery = await sluice.ingest("purchases", PAYMENT);
  sluice.env.ACCOUNTING_URL = "";
  const withHeldDelivery = await sluice.ingest("purchases", [
    created("p2"),
    changed("p2", 2, "paid"),
  ]);
  const partial = await sluice.ingest("readings", [reading(), reading(1, { value: "hot" })]);
  await sluice.ingest("readings", reading(2));
  const queued = await sluice.send("readings", reading(3));
  await tickOnDay(sluice, 400);

  const kept = await sluice.sql("SELECT id FROM sluice_requests ORDER BY seq");
  expect(kept.map(({ id }) => id)).toEqual([
    withDeadDelivery.requestId,
    withHeldDelivery.requestId,
    partial.requestId,
    queued,
  ]);
  expect(await stored(sluice)).toEqual({
    payloads: 2,
    requests: 4,
    items: 5,
    events: 4,
    deliveries: 2,
  });
});

test("an event id goes with the request that applied it, not with a duplicate", async () => {
  const sluice = await startSluice();
  await sluice.ingest("purchases", [created("p1"), created("p2", { amountMinor: "?" })]);
  await sluice.ingest("purchases", created("p1"));
  await tickOnDay(sluice, 400);
  expect(await stored(sluice)).toMatchObject({ requests: 1, events: 1 });
});

test.each([
  ["payload", 20, deletes("sluice_payloads")],
  ["receipt", 400, deletes("sluice_items")],
])("a request that is reopened while its %s is being pruned keeps it", async (_, day, matches) => {
  const sluice = await startSluice();
  await sluice.ingest("purchases", created("p1"));
  const pass = holding(matches);
  sluice.intercept = pass.intercept;
  const tick = tickOnDay(sluice, day);
  await pass.reached;
  await sluice.sql("UPDATE sluice_requests SET status = 'queued', settled_at = NULL");
  const before = await stored(sluice);
  pass.release();
  await tick;
  expect(await stored(sluice)).toEqual(before);
  expect(sluice.logs.filter(({ event }) => event === "cron_failed")).toEqual([]);
});

test("pruning a payload fails any change that was prepared while it was there", async () => {
  const sluice = await startSluice();
  await sluice.ingest("readings", reading());
  const [{ revision }] = await sluice.sql("SELECT revision FROM sluice_requests");
  await tickOnDay(sluice, 20);
  expect(await sluice.sql("SELECT revision FROM sluice_requests")).toEqual([
    { revision: revision + 1 },
  ]);
});

test("one tick clears a large history in bounded transactions, and survives a failure", async () => {
  const sluice = await startSluice();
  await seedHistory(sluice, 24_000);
  // Half of the items become those of one large request, and some payloads the largest there are.
  await sluice.sql(
    "UPDATE sluice_items SET item_index = request_seq, request_seq = 1 WHERE request_seq <= 12000",
  );
  await sluice.sql(`
    UPDATE sluice_events
    SET item_index = (SELECT seq FROM sluice_requests WHERE id = request_id),
        request_id = (SELECT id FROM sluice_requests WHERE seq = 1)
    WHERE request_id IN (SELECT id FROM sluice_requests WHERE seq <= 12000)`);
  await sluice.sql("UPDATE sluice_requests SET size_bytes = 10485760 WHERE seq <= 10");

  const statements = [];
  const failOnce = failing(deletes("sluice_items"), { when: "after" });
  sluice.intercept = (call, proceed) =>
    failOnce(call, async () => {
      const results = await proceed();
      for (const [at, effect] of call.statements.entries()) {
        statements.push({ ...effect, ...results[at].meta });
      }
      return results;
    });
  await tickOnDay(sluice, 100);
  expect(await stored(sluice)).toMatchObject({ payloads: 0, items: 19_000, events: 19_000 });
  await sluice.tick();
  expect(await stored(sluice)).toEqual(NOTHING);

  expect(Math.max(...statements.map(({ rows_read }) => rows_read))).toBeLessThan(60_000);
  expect(Math.max(...statements.map(({ changes }) => changes))).toBe(5000);
  const firstPayloadPass = statements.find(({ table }) => table === "sluice_payloads");
  expect(firstPayloadPass.changes).toBe(4);
});

test("the periods can be changed, or be for good", async () => {
  const sluice = await startSluice({
    ...app,
    retention: { payloadDays: 1, historyDays: Infinity },
  });
  await sluice.ingest("purchases", created("p1"));
  await tickOnDay(sluice, 2);
  expect((await stored(sluice)).payloads).toBe(0);
  await tickOnDay(sluice, 4000);
  expect(await stored(sluice)).toEqual({ ...NOTHING, requests: 1, items: 1, events: 1 });
});

test.each([
  [{ historyDays: 7 }, /ids would expire while their payloads can still be replayed/],
  [{ payloadDays: 0 }, /retention.payloadDays is 0/],
])("the retention %o fails the deploy", async (retention, message) => {
  await expect(startSluice({ ...app, retention })).rejects.toThrow(message);
});
