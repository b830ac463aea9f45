import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { compare } from "../compare.ts";
import { burst, percentile, post, until } from "../load.ts";
import { seedOrders } from "../order-history.ts";
import { CUSTOMERS, customerOf, savedOrder } from "../orders.ts";
import { untilIdle, withUsage, withWorker } from "../round.ts";
import { type Settings, sized } from "../settings.ts";
import { bodyOf } from "../workloads.ts";

/** Few enough that the consumer keeps up. Otherwise the erasure's time would be the backlog's. */
const CONNECTIONS = 10;

const INTAKE_ALONE_SECONDS = { usual: 15, quick: 3 };

const POLL_MS = 200;

/** One customer is erased on a quiet Worker, one during intake, and one not at all. */
const [QUIET, BUSY, BYSTANDER] = [1, 2, 3].map(customerOf);

/** An erasure over 100,000 retained requests, and what it does to intake. It has one round. */
export function erasure(given: Settings) {
  const settings = { ...given, hasBucket: true };
  const ordersEach = sized(settings.quick ? 10 : 100, settings);
  return withWorker("sluice", settings, async (worker) => {
    await seedOrders(worker, ordersEach);
    console.log(`${ordersEach * CUSTOMERS} requests are retained, ${ordersEach} a customer.`);
    const seconds = INTAKE_ALONE_SECONDS[settings.quick ? "quick" : "usual"];
    const erasing = (customer) => () => erase(worker, customer, ordersEach);
    await compare(1, { "erasure alone": () => withUsage(worker, settings, erasing(QUIET)) });
    await compare(1, {
      "intake alone": () => intakeDuring(worker, "alone-", () => sleep(1000 * seconds)),
      both: () => intakeDuring(worker, "both-", erasing(BUSY)),
    });
    await checkTables(worker, ordersEach);
    console.log("Both addresses are in no table, and another customer's is where it was.");
  });
}

/** Timed from the POST, and so with its preview. */
async function erase(worker, { customerId }, ordersEach: number) {
  const start = performance.now();
  const body = bodyOf({ subject: customerId, reason: "The benchmark." });
  const { statusCode } = await post(new URL("/v1/admin/erasures", worker.url), body);
  assert.equal(statusCode, 202, "The erasure was not accepted.");
  let stored = null;
  await until(async () => {
    [stored] = (await worker.sql("SELECT * FROM sluice_erasures ORDER BY seq DESC")).results;
    // No cron runs here to send it on after a failure.
    if (stored.error) throw new Error(`The erasure failed: ${stored.error}`);
    return stored.status === "finished";
  }, POLL_MS);
  const erasureSeconds = (performance.now() - start) / 1000;

  const counts = JSON.parse(stored.counts);
  for (const name of ["rowsEmptied", "itemsInDatabase", "traces", "deliveries"]) {
    assert.equal(counts[name], ordersEach, `The erasure counts ${counts[name]} ${name}.`);
  }
  return { erasureSeconds, searched: JSON.parse(stored.progress).searched.requests };
}

/** Posts new customers' orders for as long as `work` takes, and checks that all are stored. */
async function intakeDuring(worker, prefix: string, work) {
  const select = async (query) => (await worker.sql(query)).results[0];
  const { lastSeq } = await select("SELECT max(seq) AS lastSeq FROM sluice_requests");
  let isOver = false;
  function* bodies() {
    for (let n = 0; !isOver; n++) {
      yield bodyOf([savedOrder(n, { prefix, customer: CUSTOMERS + (n % CUSTOMERS) })]);
    }
  }
  const url = new URL("/v1/ingest/orders", worker.url);
  const start = performance.now();
  const [{ latenciesMs, errors, retries }, figures] = await Promise.all([
    burst(url, bodies(), { connections: CONNECTIONS }),
    work().finally(() => {
      isOver = true;
    }),
  ]);
  const seconds = (performance.now() - start) / 1000;
  assert.equal(errors + retries, 0, "Some requests were not accepted.");

  await untilIdle(worker);
  const { stored, longestMs } = await select(`
    SELECT count(*) AS stored, max(finished_at - received_at) AS longestMs
    FROM sluice_requests
    WHERE seq > ${lastSeq} AND status = 'succeeded'`);
  assert.equal(stored, latenciesMs.length, "Not every accepted request was stored once.");
  return {
    requestsPerSecond: stored / seconds,
    p50Ms: percentile(latenciesMs, 0.5),
    p99Ms: percentile(latenciesMs, 0.99),
    slowestMs: percentile(latenciesMs, 1),
    longestToRowsSeconds: longestMs / 1000,
    ...figures,
  };
}

/** The example erases the address, and keeps the customer's id in the orders' own rows. */
async function checkTables(worker, ordersEach: number) {
  const inRows = { orders: ordersEach };
  const inRowsAndPayloads = { ...inRows, sluice_payloads: ordersEach };
  const expected = {
    [QUIET.email]: {},
    [QUIET.customerId]: inRows,
    [BUSY.email]: {},
    [BUSY.customerId]: inRows,
    [BYSTANDER.email]: inRowsAndPayloads,
    [BYSTANDER.customerId]: inRowsAndPayloads,
  };
  assert.deepEqual(await countMentions(worker, Object.keys(expected)), expected);
}

/** For each text, how many rows have it in any column, by table. */
async function countMentions(worker, texts: string[]) {
  const select = async (query) => (await worker.sql(query)).results;
  const mentions = Object.fromEntries(texts.map((text) => [text, {}]));
  const tables = await select(`
    SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB '_cf_*'`);
  for (const { name: table } of tables) {
    const columns = await select(`SELECT name FROM pragma_table_info('${table}')`);
    const cells = columns.map(({ name }) => `coalesce("${name}", '')`).join(" || ' ' || ");
    const [counts] = await select(`
      WITH rows AS MATERIALIZED (SELECT ${cells} AS cells FROM ${table})
      SELECT ${texts.map((text) => `total(instr(cells, '${text}') > 0) AS "${text}"`)} FROM rows`);
    for (const text of texts) if (counts[text] > 0) mentions[text][table] = counts[text];
  }
  return mentions;
}
