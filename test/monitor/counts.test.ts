import { expect, test } from "vitest";
import { MINUTE_MS, SECOND_MS } from "../../src/base/time.ts";
import { series } from "../../src/monitor/series.ts";
import { START, startSluice } from "../support/harness.ts";
import { REASON, replay, some } from "../support/operator.ts";
import { changed, created, reading } from "../support/samples.ts";

const BAD_READING = reading(0, { value: "hot" });

async function sourceIn(sluice, name) {
  return (await sluice.admin("/v1/admin/status")).sources.find((one) => one.name === name);
}

/** The steps of the last hour that show anything, by their minute after START. */
async function chart(sluice, pick = ({ items }) => some(items)) {
  const { points } = await series(sluice.context(), { span: "hour" });
  expect(points.flatMap(({ items }) => Object.values(items)).filter((n) => n < 0)).toEqual([]);
  const steps = points.map((point) => [(Date.parse(point.at) - START) / MINUTE_MS, pick(point)]);
  return Object.fromEntries(steps.filter(([, shown]) => Object.keys(shown).length > 0));
}

async function itemMetrics(sluice, source) {
  const lines = (await (await sluice.adminFetch("/metrics")).text()).split("\n");
  return lines.filter((line) => line.includes(source) && /(items|reruns).* [1-9]/.test(line));
}

test("an item shows as waiting only while it waits, and then counts once", async () => {
  const sluice = await startSluice();
  await sluice.ingest("purchases", [changed("p1", 2, "closed"), changed("p2", 2, "closed")]);
  await sluice.runFor(2 * MINUTE_MS);
  expect(await chart(sluice)).toEqual({ 0: { waiting: 2 } });
  expect(some((await sourceIn(sluice, "purchases")).totals.items)).toEqual({ waiting: 2 });
  expect(await itemMetrics(sluice, "purchases")).toEqual([
    'sluice_source_waiting_items{source="purchases"} 2',
    'sluice_source_items_total{source="purchases",outcome="waiting"} 2',
  ]);

  await sluice.ingest("purchases", [created("p1"), created("p2")]);

  expect(await chart(sluice)).toEqual({ 2: { applied: 4 } });
  expect(some((await sourceIn(sluice, "purchases")).totals.items)).toEqual({ applied: 4 });
  expect(await itemMetrics(sluice, "purchases")).toEqual([
    'sluice_source_items_total{source="purchases",outcome="applied"} 4',
    // Dashboards of release 1.0.0 read this, and a counter never falls.
    'sluice_source_items_total{source="purchases",outcome="waiting"} 2',
  ]);
});

test("a retry counts no item again, and leaves the error share as it was", async () => {
  const sluice = await startSluice();
  await sluice.ingest("readings", [BAD_READING, reading(1), reading(2), reading(3)]);
  await sluice.runFor(MINUTE_MS);
  await replay(sluice, { mode: "retry", source: "readings" });

  expect(await chart(sluice)).toEqual({ 0: { applied: 3, rejected: 1 } });
  expect((await sourceIn(sluice, "readings")).shares.error).toBe(0.25);
  expect(await itemMetrics(sluice, "readings")).toEqual([
    'sluice_source_items_total{source="readings",outcome="applied"} 3',
    'sluice_source_items_total{source="readings",outcome="rejected"} 1',
    'sluice_source_reruns_total{source="readings"} 1',
  ]);
});

test("a retried item that waits before it ends again is still counted once", async () => {
  const sluice = await startSluice();
  await sluice.ingest("purchases", changed("p1", 2, "closed"));
  await sluice.runFor(25 * 60 * MINUTE_MS, 25 * 60 * MINUTE_MS);
  await replay(sluice, { mode: "retry", source: "purchases" });
  await sluice.ingest("purchases", created("p1"));

  const { totals, backlog } = await sourceIn(sluice, "purchases");
  expect([some(totals.items), totals.reruns, backlog]).toEqual([{ applied: 1, rejected: 1 }, 2, 0]);
});

test("a retry that has not ended its attempt is still progress", async () => {
  const sluice = await startSluice();
  const { requestId } = await sluice.ingest("purchases", [{}, changed("p1", 2, "closed")]);
  const workDone = async () => {
    await sluice.tick();
    const [{ marks }] = await sluice.sql("SELECT marks FROM sluice_monitor");
    return JSON.parse(marks).find(({ name }) => name === "purchases").workDone;
  };
  expect(await workDone()).toBe(2);
  await sluice.admin(`/v1/admin/requests/${requestId}/items/0/resubmit`, REASON);
  await sluice.drain();
  expect(await workDone()).toBe(3);
});

test.each([1, 37, 59])(
  "a cron that ticks at second %i draws each minute's own work",
  async (second) => {
    const sluice = await startSluice();
    const at = (minute, seconds) => {
      sluice.now = START + minute * MINUTE_MS + seconds * SECOND_MS;
    };
    const expected = {};
    for (const minute of [0, 1, 3]) {
      at(minute, second - 0.5);
      await sluice.ingest("readings", reading(minute));
      expect(await chart(sluice)).toEqual({ ...expected, [minute]: { applied: 1 } });
      at(minute, second);
      await sluice.tick();
      at(minute, second + 0.5);
      await sluice.ingest("readings", [BAD_READING, BAD_READING]);
      expected[minute] = { applied: 1, rejected: 2 };
      if (minute !== 1) continue;
      at(2, second);
      await sluice.tick();
    }
    expect(await chart(sluice)).toEqual(expected);

    at(4, second - 1);
    await sluice.send("readings", reading(9));
    at(4, second);
    await sluice.tick();
    expect(await chart(sluice, ({ lagSeconds }) => some({ lagSeconds }))).toEqual({
      4: { lagSeconds: 1 },
    });
  },
);
