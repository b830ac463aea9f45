import { expect, test } from "vitest";
import { options as app } from "../../src/app/options.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from "../../src/base/time.ts";
import { statusSchema } from "../../src/monitor/status-schema.ts";
import { failing, passThrough } from "../support/bindings.ts";
import { writes } from "../support/calls.ts";
import { startSluice } from "../support/harness.ts";
import { REASON } from "../support/operator.ts";
import { status as answer, startOrders } from "../support/orders.ts";
import { changed, created, reading } from "../support/samples.ts";

/** Each state that is not fine, and each concern of the deployment. Empty exactly if all is well. */
async function troubleOf(sluice) {
  const status = statusSchema.parse(await sluice.admin("/v1/admin/status"));
  const trouble = [
    ...[...status.sources, ...status.destinations]
      .filter(({ state }) => !["ok", "unused", "removed"].includes(state))
      .map(({ name, state }) => `${name} ${state}`),
    ...status.concerns.filter(({ subject }) => !subject).map(({ code }) => code),
  ];
  expect(status.allIsWell, trouble.join()).toBe(trouble.length === 0);
  return trouble;
}

const summariesOf = async (sluice) =>
  (await sluice.admin("/v1/admin/status")).concerns.map(({ summary }) => summary);

const refuse = (sluice, source = "readings") =>
  sluice.post(source, [], { authorization: "Bearer wrong" });

test("a destination is failing from its first failed call until that is delivered", async () => {
  const orders = await startOrders();
  const { sluice } = orders;
  orders.answer = () => answer(500);
  await orders.place();
  expect(await troubleOf(sluice)).toEqual([]);
  await sluice.drain();
  expect(await summariesOf(sluice)).toEqual([
    "Destination shop failed its last call; the backlog is 1.",
  ]);
  await sluice.runFor(4 * MINUTE_MS);
  expect(await troubleOf(sluice)).toEqual(["shop failing"]);

  orders.answer = () => answer(200);
  await orders.place();
  await sluice.drain();
  expect(await troubleOf(sluice)).toEqual(["shop retrying"]);
  await sluice.admin("/v1/admin/try-now", { kind: "destination", name: "shop", ...REASON });
  await sluice.drain();
  expect(await troubleOf(sluice)).toEqual([]);
});

test("a destination that is backed off, paused or has lost its URL is not well", async () => {
  const orders = await startOrders();
  const { sluice } = orders;
  orders.answer = () => answer(503);
  await orders.place(3);
  await sluice.drain();
  expect(await troubleOf(sluice)).toEqual(["shop backed_off"]);
  sluice.env.SHOP_URL = "";
  expect(await troubleOf(sluice)).toEqual(["shop not_configured"]);
  await sluice.admin("/v1/admin/pause", { kind: "destination", name: "shop", ...REASON });
  expect(await troubleOf(sluice)).toEqual(["shop paused"]);
});

test("a source is refusing until it accepts a request, or for a day", async () => {
  const sluice = await startSluice();
  expect(await troubleOf(sluice)).toEqual([]);
  await refuse(sluice);
  await sluice.runFor(HOUR_MS, HOUR_MS);
  expect(await troubleOf(sluice)).toEqual(["readings refusing"]);
  expect(await summariesOf(sluice)).toEqual([
    "Source readings refused its last request (unauthorized), and has accepted none since.",
  ]);
  await sluice.runFor(DAY_MS, DAY_MS);
  expect(await troubleOf(sluice)).toEqual([]);

  // The second of these stays in memory until after the request that is accepted.
  await refuse(sluice);
  await refuse(sluice);
  sluice.advance(SECOND_MS);
  await sluice.ingest("readings", reading());
  sluice.advance(SECOND_MS);
  expect(await troubleOf(sluice)).toEqual([]);
  await refuse(sluice);
  expect(await troubleOf(sluice)).toEqual(["readings refusing"]);
});

test("a request for a source that does not exist shows for 15 minutes", async () => {
  const sluice = await startSluice();
  await refuse(sluice, "raedings");
  expect(await troubleOf(sluice)).toEqual(["unknown_source"]);
  sluice.advance(15 * MINUTE_MS);
  expect(await troubleOf(sluice)).toEqual([]);
});

test("a request that stalls, retries or waits long shows until it has finished", async () => {
  const sluice = await startSluice();
  await sluice.send("readings", reading());
  await sluice.tick();
  sluice.advance(3 * MINUTE_MS);
  expect(await troubleOf(sluice)).toEqual(["readings stalled"]);
  sluice.intercept = failing(writes("readings"), { times: Infinity });
  await sluice.drain();
  expect(await troubleOf(sluice)).toEqual(["readings retrying"]);
  sluice.intercept = passThrough;

  await sluice.ingest("purchases", changed("p1", 2, "closed"));
  await sluice.runFor(2 * MINUTE_MS);
  expect(await troubleOf(sluice)).toEqual([]);
  await sluice.runFor(13 * MINUTE_MS, 13 * MINUTE_MS);
  expect(await troubleOf(sluice)).toEqual(["purchases waiting"]);
  await sluice.ingest("purchases", created("p1"));
  expect(await troubleOf(sluice)).toEqual([]);
  sluice.advance(5 * MINUTE_MS);
  expect(await troubleOf(sluice)).toEqual(["sweep_stopped"]);
});

test("dead letters and held snapshots show before their alerts, and not twice after", async () => {
  const sluice = await startSluice();
  await sluice.ingest("readings", {});
  await sluice.ingest("products", []);
  const states = ["products held_snapshots", "readings dead_letters"];
  expect(await troubleOf(sluice)).toEqual(states);
  expect(await summariesOf(sluice)).toHaveLength(2);
  await sluice.tick();
  expect(await troubleOf(sluice)).toEqual(states);
  expect(await summariesOf(sluice)).toEqual([]);
});

test("a source that has left the configuration is fine only if it is owed nothing", async () => {
  const sluice = await startSluice();
  await sluice.ingest("readings", reading());
  await sluice.send("purchases", created("p1"));
  const { readings, purchases, ...sources } = app.sources;
  sluice.deploy({ ...app, sources });
  expect(await troubleOf(sluice)).toEqual(["purchases not_configured"]);
});

test("blocked order keys are listed in pages, each of which reads a bounded number of rows", async () => {
  const sluice = await startSluice();
  const add = (count, orderKey, status, blocked, at) =>
    sluice.sql(`
      WITH RECURSIVE made (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM made WHERE n < ${count})
      INSERT INTO sluice_deliveries (key, destination, created_at, status, body, order_key, blocked)
      SELECT '${at}-' || n, 'crm', ${at}, '${status}', '{}', ${orderKey}, ${blocked} FROM made`);
  await add(1, "'a'", "dead", 0, 1);
  await add(5000, "'a'", "queued", 1, 2);
  await add(1, "'b'", "retrying", 0, 3);
  await add(1, "'alone'", "dead", 0, 4);
  await add(1000, "NULL", "dead", 0, 5);
  await add(1, "'c'", "queued", 0, 6);
  await add(2, "'b'", "queued", 1, 7);
  await add(1, "'c'", "queued", 1, 8);
  await add(5000, "'b'", "delivered", 0, 0);

  const pages = [];
  for (let query = ""; query !== null; ) {
    const { rowsRead } = await sluice.measure(async () => {
      const page = await sluice.admin(`/v1/admin/blocked-keys?limit=1${query}`);
      pages.push(
        page.blockedKeys.map((one) => [
          one.orderKey,
          one.blockedBy.key,
          one.waiting,
          one.hasMoreWaiting,
        ]),
      );
      query = page.nextCursor && `&cursor=${page.nextCursor}`;
    });
    expect(rowsRead).toBeLessThan(5000);
  }
  expect(pages).toEqual([
    [["a", "1-1", 1000, true]],
    [["b", "3-1", 2, false]],
    [],
    [["c", "6-1", 1, false]],
  ]);
  expect((await sluice.admin("/v1/admin/blocked-keys?destination=alerts")).blockedKeys).toEqual([]);
});
