import { expect, test } from "vitest";
import { options as exampleApp } from "../../src/app/options.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../src/base/time.ts";
import { prune } from "../../src/retention/prune.ts";
import { Random } from "../simulation/random.ts";
import { START } from "../support/harness.ts";
import { deadLetterGroups, REASON, replay, sendToDie } from "../support/operator.ts";
import { startOrders, status } from "../support/orders.ts";
import { reading } from "../support/samples.ts";

const BAD = reading(1, { value: "n/a" });

/** With `count` dead letters of each kind, stored as by a release that kept no count of them. */
async function startWith(count: number) {
  const orders = await startOrders({ ifUnknown: "stop" });
  const { sluice } = orders;
  const sources = { ...sluice.options.sources, readings: exampleApp.sources.readings };
  sluice.deploy({ ...sluice.options, sources });
  sluice.advance(HOUR_MS);
  await sluice.sql(`
    WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${count})
    INSERT INTO sluice_requests (id, source, received_at, item_count, size_bytes, layout, headers, status)
    SELECT 'seed' || n, 'readings', ${START}, 2, 2, '{}', '{}', 'dead' FROM numbers`);
  await sluice.sql(`
    INSERT INTO sluice_items (request_seq, item_index, source, outcome, processed_at, attempt, cause)
    SELECT seq, 0, source, 'rejected', ${START}, 1, 'seed' FROM sluice_requests`);
  await sluice.sql(`
    INSERT INTO sluice_deliveries (key, destination, created_at, status, body)
    SELECT sluice_requests.id || value, 'shop', ${START}, value, '{}'
    FROM sluice_requests, json_each('["dead", "unknown"]')`);
  return orders;
}

async function shown(sluice) {
  const { sources, destinations } = await sluice.admin("/v1/admin/status");
  const { rejectedItems, deadRequests } = sources.find(({ name }) => name === "readings");
  return { rejectedItems, deadRequests, deliveries: destinations[0].deadLetters };
}

async function real(sluice) {
  const [counts] = await sluice.sql(`SELECT
    (SELECT count(*) FROM sluice_items WHERE outcome = 'rejected' AND discarded_at IS NULL)
      AS rejectedItems,
    (SELECT count(*) FROM sluice_requests WHERE status = 'dead' AND settled_at IS NULL)
      AS deadRequests,
    (SELECT count(*) FROM sluice_deliveries WHERE status IN ('dead', 'unknown')) AS deliveries`);
  return counts;
}

const stored = (sluice) => sluice.sql("SELECT 1 FROM sluice_counters WHERE kind = 'dead_letters'");

test("many dead letters cost a tick and a scrape few rows, and are counted exactly", async () => {
  const { sluice } = await startWith(20_000);
  const exact = { rejectedItems: 20_000, deadRequests: 20_000, deliveries: 40_000 };
  expect(await shown(sluice)).toEqual(exact);
  const series = async () => (await (await sluice.adminFetch("/metrics")).text()).match(/^\w+/gm);
  const before = new Set(await series());
  await sluice.runFor(MINUTE_MS);

  expect(await shown(sluice)).toEqual(exact);
  expect((await sluice.measure(() => sluice.runFor(MINUTE_MS))).rowsRead).toBeLessThan(10_000);
  expect((await sluice.measure(() => shown(sluice))).rowsRead).toBeLessThan(500);
  expect((await sluice.measure(series)).rowsRead).toBeLessThan(500);
  expect(await sluice.sql("SELECT 1 FROM sluice_samples")).toEqual([]);
  expect((await series()).filter((name) => /dead/.test(name) && !before.has(name))).toEqual([]);

  const discard = () => sluice.admin("/v1/admin/deliveries/seed1dead/discard", REASON);
  expect((await sluice.measure(discard)).rowsRead).toBeLessThan(100);
});

test("a count that a change by hand made wrong is put right", async () => {
  const { sluice } = await startWith(1500);
  await sluice.runFor(MINUTE_MS);
  await sluice.sql("DELETE FROM sluice_items WHERE request_seq > 10");
  await sluice.sql("UPDATE sluice_counters SET value = 0 WHERE counter = 'dead_requests'");
  await sluice.runFor(MINUTE_MS);
  expect(await shown(sluice)).toEqual(await real(sluice));
  expect(await stored(sluice)).toHaveLength(3);

  await sluice.sql("DELETE FROM sluice_deliveries WHERE seq <= 100");
  sluice.now = START + DAY_MS;
  await sluice.tick();
  expect(await shown(sluice)).toEqual(await real(sluice));
});

test.each([1, 2])("the counts stay exact through any mix of changes: seed %i", async (seed) => {
  const orders = await startWith(1000);
  const { sluice } = orders;
  const random = new Random(seed);
  // The only tick, since a later one could mend a count.
  await sluice.tick();
  expect(await stored(sluice)).toHaveLength(4);
  orders.answer = () =>
    random.pick([status(200), status(400), null]) ?? Promise.reject(Error("lost"));

  const post = async (path, body = {}) => {
    const response = await sluice.adminFetch(`/v1/admin/${path}`, { ...REASON, ...body });
    expect(response.status).toBeLessThan(500);
  };
  const any = async (query) => random.pick(await sluice.sql(query))?.id ?? "none";
  const requests = "FROM sluice_requests WHERE source = 'readings' AND seq > 1000";
  const item = async () => `requests/${await any(`SELECT id ${requests}`)}/items/0`;
  const dead = () => any(`SELECT id ${requests} AND status = 'dead'`);
  const delivery = async () =>
    `deliveries/${await any("SELECT key AS id FROM sluice_deliveries WHERE seq > 1990")}`;
  const changeGroup = async (kind, action) => {
    const groups = await deadLetterGroups(sluice, `?kind=${kind}&from=2026-03-02T00:30:00Z`);
    const { name, cause } = random.pick(groups) ?? {};
    if (name) await post(`dead-letters/${action}`, { kind, name, cause });
  };
  let minute = 10;
  const changes = {
    reject: () => sluice.send("readings", [BAD, BAD, reading()]),
    die: async () => {
      await sluice.drain();
      await sendToDie(sluice, "readings", [BAD, reading(minute++)]);
    },
    dieAfterRejecting: async () => {
      const { requestId } = await sluice.ingest("readings", [BAD, BAD]);
      await post(`requests/${requestId}/items/0/resubmit`);
      await sluice.sql("UPDATE sluice_requests SET failures = 4 WHERE id = ?", requestId);
      await sluice.drain();
      if (random.chance(0.5)) await post(`requests/${requestId}/items/1/resubmit`);
      else await post(`requests/${requestId}/discard`);
    },
    call: () => orders.place(3),
    retry: async () => {
      const ids = await sluice.sql(`SELECT id ${requests} AND NOT payload_pruned`);
      const requestIds = ids.map(({ id }) => id);
      if (ids.length > 0) await replay(sluice, { mode: "retry", requestIds });
    },
    resubmit: async () => post(`${await item()}/resubmit`),
    mend: async () => post(`${await item()}/resubmit`, { edit: JSON.stringify(reading(2)) }),
    discardItem: async () => post(`${await item()}/discard`),
    discardAndResubmit: async () => {
      const path = await item();
      await post(`${path}/discard`);
      await post(`${path}/resubmit`);
    },
    discardRequest: async () => post(`requests/${await dead()}/discard`),
    discardGroup: () => changeGroup(random.pick(["item", "request", "delivery"]), "discard"),
    resendGroup: () => changeGroup("delivery", "resend"),
    resend: async () => post(`${await delivery()}/resend`),
    markDelivered: async () => post(`${await delivery()}/mark-delivered`),
    discardDelivery: async () => post(`${await delivery()}/discard`),
    prune: async () => {
      await sluice.drain();
      sluice.advance(100 * DAY_MS);
      await prune(sluice.context());
    },
  };

  const names = Object.keys(changes);
  for (const name of [...names, ...random.shuffled(names), ...random.shuffled(names)]) {
    await changes[name]();
    if (random.chance(0.7)) await sluice.drain();
    expect(await shown(sluice), `after ${name}`).toEqual(await real(sluice));
  }
});
