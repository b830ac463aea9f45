import { describe, expect, test } from "vitest";
import { options as app } from "../../src/app/options.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../src/base/time.ts";
import { series } from "../../src/monitor/series.ts";
import { statusSchema } from "../../src/monitor/status-schema.ts";
import { deletePause, insertPause } from "../../src/platform/pauses.ts";
import { failing, holding, passThrough } from "../support/bindings.ts";
import { inserts, updates, usesDatabase, writes } from "../support/calls.ts";
import { INGEST_TOKEN, START, startSluice } from "../support/harness.ts";
import { seedHistory } from "../support/history.ts";
import { changed, created, reading, readings } from "../support/samples.ts";

const ALERTS_URL = "https://hooks.test/alerts";
const ACCOUNTING = {
  ACCOUNTING_URL: "https://accounting.test/entries",
  ACCOUNTING_SECRET: `whsec_${btoa("a secret of 24 bytes ...")}`,
};
const READINGS = { kind: "source", name: "readings" };
const BAD_READING = reading(0, { value: "hot" });
const WRITE_READINGS = writes("readings");

/** The example app, with the alerts that reach its destination in `calls`. */
async function start(options = app, secrets = {}) {
  const sluice = await startSluice(options, { secrets: { ALERTS_URL, ...ACCOUNTING, ...secrets } });
  const calls = [];
  sluice.outbound = async (request) => {
    if (request.url === ALERTS_URL) calls.push(await request.json());
    return new Response("ok");
  };
  const heard = () => calls.map(({ alert }) => `${alert.state} ${alert.rule}`);
  return { sluice, calls, heard };
}

async function statusOf(sluice) {
  const status = statusSchema.parse(await sluice.admin("/v1/admin/status"));
  const all = [...status.sources, ...status.destinations];
  const firing = status.alerts.map(({ rule }) => rule);
  return { ...status, firing, ...Object.fromEntries(all.map((one) => [one.name, one])) };
}

async function healthOf(sluice) {
  const response = await sluice.fetch("/health");
  return [response.status, ...(await response.json()).problems];
}

/** Time passes and the cron runs, but no consumer does. */
async function tickFor(sluice, minutes, step = 1) {
  for (let passed = 0; passed < minutes; passed += step) {
    sluice.advance(step * MINUTE_MS);
    await sluice.tick();
  }
}

function refuse(sluice, source = "readings") {
  return sluice.post(source, [], { authorization: "Bearer wrong" });
}

describe("status and metrics", () => {
  test("show each source's and destination's work", async () => {
    const { sluice } = await start(app, { ACCOUNTING_URL: "" });
    await sluice.ingest("readings", [reading(1), reading(2), reading(3), BAD_READING]);
    await sluice.ingest("purchases", [created("p1"), created("p1"), changed("p1", 2, "paid")]);
    await sluice.ingest("purchases", changed("absent", 2, "closed"));
    await sluice.tick();
    await sluice.drain();
    await sluice.send("readings", reading(4));
    await refuse(sluice);
    sluice.advance(90_000);

    const status = await statusOf(sluice);
    expect(status.readings).toMatchObject({ lagSeconds: 90, backlog: 1, deadLetters: 1 });
    expect(status.purchases).toMatchObject({ lagSeconds: 0, requests: { waiting: 1 } });
    expect(status.github).toMatchObject({ backlog: 0, lastRequestAt: null });
    expect(status.accounting).toMatchObject({ backlog: 1, held: { code: "not_configured" } });

    const response = await sluice.adminFetch("/metrics");
    expect(response.headers.get("content-type")).toContain("text/plain; version=0.0.4");
    const lines = (await response.text()).split("\n");
    expect(lines).toEqual(
      expect.arrayContaining([
        "sluice_last_sweep_age_seconds 90",
        expect.stringMatching(/^sluice_database_size_bytes [1-9]\d+$/),
        'sluice_alert_firing{rule="dead_letters",source="readings"} 1',
        'sluice_source_lag_seconds{source="readings"} 90',
        'sluice_source_backlog{source="readings",status="queued"} 1',
        'sluice_source_items_total{source="readings",outcome="applied"} 3',
        'sluice_source_dead_letters{source="readings",kind="item"} 1',
        'sluice_source_error_ratio{source="readings"} 0.25',
        `sluice_source_duplicate_ratio{source="purchases"} ${1 / 3}`,
        'sluice_source_refusals_total{source="readings",reason="unauthorized"} 1',
        'sluice_source_last_request_age_seconds{source="purchases"} 90',
        'sluice_destination_lag_seconds{destination="accounting"} 90',
        'sluice_destination_held{destination="accounting"} 1',
        'sluice_destination_delivered_total{destination="alerts"} 1',
      ]),
    );
    expect(lines.join()).not.toContain('age_seconds{source="github"}');
  });

  test.each(["/metrics", "/v1/admin/status"])("%s needs the admin token", async (path) => {
    const { sluice } = await start();
    const asSender = { headers: { authorization: `Bearer ${INGEST_TOKEN}` } };
    expect((await sluice.fetch(path)).status).toBe(401);
    expect((await sluice.fetch(path, asSender)).status).toBe(401);
  });

  test("show the work of a source that has left the configuration", async () => {
    const { sluice } = await start();
    await sluice.ingest("readings", BAD_READING);
    sluice.deploy({
      ...app,
      sources: { purchases: app.sources.purchases, replies: app.sources["crm-replies"] },
    });
    expect((await statusOf(sluice)).readings).toMatchObject({ configured: false, deadLetters: 1 });
  });

  test("a request that is woken after hours does not count as hours of lag", async () => {
    const { sluice } = await start();
    const early = await sluice.send("purchases", changed("p1", 2, "closed"));
    await sluice.runFor(3 * HOUR_MS, HOUR_MS);
    await sluice.send("purchases", created("p1"));
    await sluice.consume();
    await tickFor(sluice, 1);

    expect((await sluice.receipt(early)).status).toBe("queued");
    expect(await statusOf(sluice)).toMatchObject({ firing: [], purchases: { lagSeconds: 60 } });
  });

  test("waits that expire minute after minute do not add up to lag", async () => {
    const { sluice } = await start({ ...app, alerts: { lagMinutes: 2, deadLetters: Infinity } });
    for (let n = 0; n < 3; n++) {
      await sluice.ingest("purchases", changed(`absent-${n}`, 2, "closed"));
      sluice.advance(MINUTE_MS);
    }
    sluice.now = START + DAY_MS - 90_000;
    await sluice.runFor(4 * MINUTE_MS);
    expect((await statusOf(sluice)).purchases.deadLetters).toBe(3);
    expect(sluice.logs.filter(({ event }) => event === "alert_fired")).toEqual([]);
  });

  test("a flood of strangers costs one write a minute and makes no new labels", async () => {
    const { sluice } = await start();
    const flood = await sluice.measure(async () => {
      for (let n = 0; n < 200; n++) await refuse(sluice, n % 2 ? "readings" : `guess-${n}`);
    });
    expect(flood.calls).toBe(1);

    sluice.advance(MINUTE_MS);
    await sluice.send("readings", reading());
    expect(await sluice.sql("SELECT name, counter, value FROM sluice_counters")).toEqual([
      { name: "_unknown", counter: "refused:unknown_source", value: 100 },
      { name: "readings", counter: "refused:unauthorized", value: 100 },
    ]);
    expect((await statusOf(sluice)).unknownSourceRefusals).toEqual({ unknown_source: 100 });
  });

  test("charts put items and lag in the steps in which they happened", async () => {
    const { sluice } = await start();
    await sluice.tick();
    sluice.advance(10_000);
    await sluice.ingest("readings", readings(5));
    await sluice.send("purchases", created("p1"));
    sluice.advance(50_000);
    await sluice.tick();
    await tickFor(sluice, 1);
    await sluice.drain();
    await tickFor(sluice, 1);
    await sluice.ingest("readings", BAD_READING);

    const chart = async (query) => {
      const { points } = await series(sluice.context(), query);
      return points.map(({ items, lagSeconds }) => [items.applied, items.rejected, lagSeconds]);
    };
    expect(await chart({ span: "hour" })).toEqual([
      ...Array(56).fill([0, 0, 0]),
      [5, 0, 50],
      [0, 0, 110],
      [1, 0, 0],
      [0, 1, 0],
    ]);
    expect(await chart({ span: "day" })).toEqual([...Array(47).fill([0, 0, 0]), [6, 1, 110]]);
    expect((await chart({ span: "day", source: "readings" })).at(-1)).toEqual([5, 1, 0]);
  });

  test("an idle tick takes no sample, and old samples go", async () => {
    const { sluice } = await start();
    for (let step = 0; step < 12; step++) {
      await sluice.ingest("readings", reading(step));
      await sluice.runFor(6 * HOUR_MS, 6 * HOUR_MS);
    }
    expect(await sluice.sql("SELECT at FROM sluice_samples")).toHaveLength(6);
    expect((await sluice.measure(() => tickFor(sluice, 1))).rowsWritten).toBe(2);
  });

  test("rows read do not grow with history", async () => {
    const { sluice } = await start();
    const rowsRead = async () => {
      await sluice.runFor(MINUTE_MS);
      const works = [
        () => tickFor(sluice, 1),
        () => sluice.adminFetch("/metrics"),
        () => sluice.fetch("/health"),
        () => sluice.admin("/v1/admin/status"),
      ];
      const rows = [];
      for (const work of works) rows.push((await sluice.measure(work)).rowsRead);
      return rows;
    };
    await seedHistory(sluice, 10_000);
    const few = await rowsRead();
    await seedHistory(sluice, 90_000);
    expect(await rowsRead()).toEqual(few);
    expect(Math.max(...few)).toBeLessThan(1000);
    expect(sluice.logs.filter(({ event }) => event.endsWith("_failed"))).toEqual([]);
  });
});

describe("health", () => {
  test("fails when the cron has never run for a request, or stops", async () => {
    const { sluice } = await start();
    sluice.advance(DAY_MS);
    expect(await healthOf(sluice)).toEqual([200]);
    await sluice.ingest("readings", reading());
    sluice.advance(5 * MINUTE_MS);
    expect(await healthOf(sluice)).toEqual([503, "sweep_stopped"]);
    await sluice.tick();
    expect(await healthOf(sluice)).toEqual([200]);
    sluice.advance(5 * MINUTE_MS);
    expect(await healthOf(sluice)).toEqual([503, "sweep_stopped"]);
  });

  test.each([
    ["the sweep", updates("sluice_requests")],
    ["the review of alerts", inserts("sluice_samples")],
  ])("fails when the cron runs but %s keeps failing", async (_, matches) => {
    const { sluice } = await start();
    await sluice.ingest("readings", reading());
    await sluice.tick();
    sluice.intercept = failing(matches, { times: Infinity });
    await tickFor(sluice, 5);
    expect(await healthOf(sluice)).toEqual([503, "sweep_stopped"]);
  });

  test("fails, and tells a stranger nothing more, when D1 does not answer", async () => {
    const { sluice } = await start();
    sluice.intercept = failing(usesDatabase);
    const response = await sluice.fetch("/health");
    expect(response.status).toBe(503);
    expect(await response.json()).toEqual({
      status: "failing",
      problems: ["database_unreachable"],
    });
  });

  test.each(["requests", "deliveries"])("fails while nothing consumes %s", async (kind) => {
    const { sluice } = await start(app, { ALERTS_URL: "" });
    await sluice.send("purchases", [created("p1"), changed("p1", 2, "paid")]);
    if (kind === "deliveries") await sluice.consume();
    await sluice.tick();
    await tickFor(sluice, 14, 2);
    expect(await healthOf(sluice)).toEqual([200]);
    await tickFor(sluice, 1);
    expect(await healthOf(sluice)).toEqual([503, "work_stuck"]);
    await sluice.drain();
    await tickFor(sluice, 1);
    expect(await healthOf(sluice)).toEqual([200]);
  });

  test("stays well behind a backlog that is moving", async () => {
    const { sluice } = await start(app, { ALERTS_URL: "" });
    for (let n = 0; n < 6; n++) await sluice.send("readings", reading(n));
    for (let n = 0; n < 5; n++) {
      await sluice.consume(sluice.queues.take(undefined, 1));
      await tickFor(sluice, 5, 5);
    }
    expect((await statusOf(sluice)).firing).toEqual(["lag"]);
    expect(await healthOf(sluice)).toEqual([200]);
  });

  test("stays well through a pause, a wait, a scheduled retry and a receiver's outage", async () => {
    const { sluice } = await start();
    const { db } = sluice.context();
    await db.all(insertPause({ kind: "source", name: "github" }, sluice.now));
    sluice.outbound = async () => new Response("down", { status: 500 });
    sluice.intercept = failing(WRITE_READINGS, { times: Infinity });
    const retrying = await sluice.send("readings", reading());
    await sluice.drain();
    await sluice.send("purchases", [created("p1"), changed("p1", 2, "paid")]);
    await sluice.send("purchases", changed("absent", 2, "closed"));
    for (let minute = 0; minute < 32; minute += 2) {
      await sluice.runFor(2 * MINUTE_MS, 2 * MINUTE_MS);
      expect(await healthOf(sluice)).toEqual([200]);
    }
    expect((await sluice.receipt(retrying)).status).toBe("retrying");
    expect((await statusOf(sluice)).accounting.backlog).toBe(1);
  });
});

describe("alerts", () => {
  test("one is sent when it fires and one when it recovers", async () => {
    const { sluice, calls } = await start();
    await sluice.ingest("readings", [BAD_READING, BAD_READING]);
    await sluice.runFor(3 * MINUTE_MS);
    await sluice.sql("UPDATE sluice_items SET discarded_at = ?", sluice.now);
    await sluice.runFor(3 * MINUTE_MS);

    expect(calls.map(({ text }) => text)).toEqual([
      "[Sluice] FIRING: dead_letters. Source readings has 2 dead letters.",
      "[Sluice] RECOVERED: dead_letters. Source readings has 0 dead letters.",
    ]);
    expect(calls[1].alert).toMatchObject({
      subject: READINGS,
      firedAt: new Date(START + MINUTE_MS).toISOString(),
      at: new Date(START + 4 * MINUTE_MS).toISOString(),
    });
  });

  test("overlapping ticks send it once", async () => {
    const { sluice, heard } = await start();
    await sluice.ingest("readings", BAD_READING);
    const save = holding(inserts("sluice_samples"));
    sluice.intercept = save.intercept;
    const slow = sluice.tick();
    await save.reached;
    await sluice.tick();
    save.release();
    await slow;
    await sluice.runFor(2 * MINUTE_MS);
    expect(heard()).toEqual(["firing dead_letters"]);
  });

  test.each(["before", "after"])("a write that fails %s its commit sends it once", async (when) => {
    const { sluice, heard } = await start();
    await sluice.ingest("readings", BAD_READING);
    sluice.intercept = failing(inserts("sluice_samples"), { when });
    await sluice.runFor(3 * MINUTE_MS);
    expect(heard()).toEqual(["firing dead_letters"]);
  });

  test("with no URL nothing piles up, and what still fires is sent once there is one", async () => {
    const { sluice, heard } = await start(app, { ALERTS_URL: "" });
    await sluice.ingest("readings", BAD_READING);
    await sluice.runFor(HOUR_MS, 20 * MINUTE_MS);
    expect((await statusOf(sluice)).firing).toEqual(["dead_letters"]);
    expect(await sluice.sql("SELECT key FROM sluice_deliveries")).toEqual([]);
    expect(await healthOf(sluice)).toEqual([200]);

    sluice.env.ALERTS_URL = ALERTS_URL;
    await sluice.runFor(2 * MINUTE_MS);
    expect(heard()).toEqual(["firing dead_letters"]);
  });

  test("a failing alerts destination is shown, and is sent no alert about itself", async () => {
    const { sluice } = await start();
    sluice.outbound = async () => new Response("no_service", { status: 404 });
    await sluice.ingest("readings", BAD_READING);
    await sluice.runFor(4 * MINUTE_MS);
    const { alerts } = await sluice.admin("/v1/admin/status");
    expect(alerts[1]).toMatchObject({ subject: { name: "alerts" }, sent: false });
    expect(await sluice.sql("SELECT status FROM sluice_deliveries")).toEqual([{ status: "dead" }]);
  });

  test("a paused source raises none until it is resumed and still behind", async () => {
    const { sluice, heard } = await start();
    const { db } = sluice.context();
    await db.all(insertPause(READINGS, sluice.now));
    await sluice.send("readings", reading());
    await sluice.runFor(HOUR_MS, 20 * MINUTE_MS);
    expect(await statusOf(sluice)).toMatchObject({ firing: [], readings: { paused: true } });

    await db.all(deletePause(READINGS));
    await sluice.runFor(6 * MINUTE_MS);
    expect(heard()).toEqual(["firing lag", "recovered lag"]);
  });

  test("a destination that has no URL says so in its lag alert", async () => {
    const { sluice, calls } = await start(app, { ACCOUNTING_URL: "" });
    await sluice.ingest("purchases", [created("p1"), changed("p1", 2, "paid")]);
    await sluice.runFor(HOUR_MS, 10 * MINUTE_MS);
    expect(calls.map(({ alert }) => alert.summary)).toEqual([
      "Destination accounting is 10 minutes behind; the backlog is 1. It is not configured.",
    ]);
  });

  test("a flagged once fires for an hour", async () => {
    const { sluice, heard } = await start();
    await sluice.ingest("purchases", [created("p1"), changed("p1", 2, "paid")]);
    await sluice.ingest("purchases", changed("p1", 3, "paid", { amountMinor: 9900 }));
    await sluice.runFor(HOUR_MS, 20 * MINUTE_MS);
    expect(heard()).toEqual(["firing flagged"]);
    await sluice.runFor(20 * MINUTE_MS, 20 * MINUTE_MS);
    expect(heard()).toEqual(["firing flagged", "recovered flagged"]);
  });

  test("duplicates fire when they grow, not when they are a sender's habit", async () => {
    const { sluice, heard } = await start();
    const send = (round, copies) => {
      const events = Array.from({ length: 20 }, (_, n) => created(`p${round}-${n}`));
      return sluice.ingest("purchases", Array(copies).fill(events).flat());
    };
    await send(1, 2);
    await sluice.runFor(HOUR_MS, 20 * MINUTE_MS);
    const afterFirst = heard().length;
    await send(2, 2);
    await sluice.runFor(HOUR_MS, 20 * MINUTE_MS);
    expect(heard().slice(afterFirst)).toEqual([]);
    await send(3, 10);
    await sluice.runFor(HOUR_MS, 20 * MINUTE_MS);
    expect(heard().slice(afterFirst)).toEqual(["firing duplicates", "recovered duplicates"]);
  });

  test("failing attempts fire, and recover", async () => {
    const { sluice, heard } = await start();
    for (let n = 0; n < 20; n++) await sluice.send("readings", reading(n));
    sluice.intercept = failing(WRITE_READINGS, { times: Infinity });
    await sluice.drain();
    sluice.intercept = passThrough;
    await sluice.runFor(2 * MINUTE_MS);
    await sluice.runFor(20 * MINUTE_MS, 20 * MINUTE_MS);
    expect(heard()).toEqual(["firing retries", "recovered retries"]);
  });

  test("a burst of refusals fires with its reasons, and a stray one does not", async () => {
    const { sluice, calls } = await start();
    await refuse(sluice);
    await sluice.runFor(MINUTE_MS);
    expect(calls).toEqual([]);
    for (let n = 0; n < 19; n++) await refuse(sluice);
    await sluice.runFor(MINUTE_MS);
    await sluice.runFor(20 * MINUTE_MS, 20 * MINUTE_MS);
    expect(calls.map(({ alert }) => alert.summary)).toEqual([
      "Refusals by source readings in the last 15 minutes: 20 unauthorized.",
      "Refusals by source readings in the last 15 minutes: none.",
    ]);
  });

  test("a source is silent if it never starts, and if it stops", async () => {
    const { sluice, heard } = await start({
      ...app,
      sources: { ...app.sources, readings: { ...app.sources.readings, silentAfterMinutes: 90 } },
    });
    await sluice.runFor(90 * MINUTE_MS, 30 * MINUTE_MS);
    expect(heard()).toEqual([]);
    await sluice.runFor(30 * MINUTE_MS, 30 * MINUTE_MS);
    await sluice.ingest("readings", reading());
    await sluice.runFor(90 * MINUTE_MS, 30 * MINUTE_MS);
    expect(heard()).toEqual(["firing silent", "recovered silent", "firing silent"]);
  });

  test("a database near its cap fires, and recovers when the threshold is lifted", async () => {
    const limited = (databaseMegabytes) => ({
      ...app,
      alerts: { ...app.alerts, databaseMegabytes },
    });
    const { sluice, heard } = await start(limited(0.1));
    await sluice.runFor(MINUTE_MS);
    sluice.deploy(limited(Infinity));
    await sluice.runFor(MINUTE_MS);
    expect(heard()).toEqual(["firing database_size", "recovered database_size"]);
  });

  test("a value that hovers at the threshold does not flap", async () => {
    const { sluice, heard } = await start({ ...app, alerts: { ...app.alerts, deadLetters: 10 } });
    await sluice.ingest("readings", Array(10).fill(BAD_READING));
    await sluice.runFor(MINUTE_MS);
    await sluice.sql("UPDATE sluice_items SET discarded_at = 1 WHERE item_index = 0");
    await sluice.runFor(MINUTE_MS);
    expect(heard()).toEqual(["firing dead_letters"]);
  });

  test.each([
    [{ lagMinutes: 0 }, /alerts.lagMinutes is 0/],
    [{ lagMinute: 5 }, /not an option.*lagMinutes/],
    [{ destination: "alerts" }, /one of the values in `destinations`/],
  ])("the options %o fail the deploy", async (alerts, message) => {
    await expect(startSluice({ ...app, alerts })).rejects.toThrow(message);
  });
});
