import { setTimeout as sleep } from "node:timers/promises";
import { MINUTE_MS } from "../../src/base/time.ts";
import { TOKEN } from "../../test/support/local-worker.ts";
import { compare, judge } from "../compare.ts";
import { burst, percentile, until } from "../load.ts";
import { ask, withWorker } from "../round.ts";
import { type Settings, sized, variablesOf } from "../settings.ts";
import { list, readings } from "../workloads.ts";

const BINDINGS = ["DB", "DB_2", "DB_3", "DB_4"];
const TENANTS = 200;

/** So slow that four databases together leave this machine's one thread half idle. */
const ROW_MS = 0.25;

/** Each quarter of the tenants posts over this many of its own, as separate senders do. */
const CONNECTIONS = 12;

/** A round takes over two minutes. */
const MAX_ROUNDS = 3;

/** After the hang, a minute passes for the Worker in this time. */
const TICK_EVERY_MS = 3000;

/** By then the queue has messages for the database that hangs. */
const HANG_AFTER_MS = 1000;

/** 200 tenants' readings on one database, on four, and on four of which the first hangs. */
export async function databases(settings: Settings): Promise<void> {
  const withBucket = { ...settings, hasBucket: true };
  const results = await compare(Math.min(settings.rounds, MAX_ROUNDS), {
    one: () => measure(settings, 1),
    four: () => measure(settings, 4),
    "one hung": () => measure(settings, 4, { hangs: true }),
    "one hung, with the bucket": () => measure(withBucket, 4, { hangs: true }),
  });
  const { one, four, ...hung } = results;
  judge("Records a second, four ÷ one", four.itemsPerSecond / one.itemsPerSecond, {
    atLeast: 3,
  });
  for (const [name, { othersSeconds }] of Object.entries(hung)) {
    judge(`The others' time, ${name} ÷ four`, othersSeconds / four.othersSeconds, {
      atMost: 1.3,
    });
  }
}

function measure(settings: Settings, count: number, { hangs = false } = {}) {
  const bindings = BINDINGS.slice(0, count);
  const variables = {
    ...variablesOf(settings),
    ROW_MS,
    DATABASES: { bindings },
  };
  const work = async (worker) => {
    const quarters = await issueKeys(worker);
    await Promise.all(quarters.map((keys) => run(worker, keys, sized(50, settings), "warm")));
    const runs = quarters.map((keys) => run(worker, keys, sized(200, settings), "device"));
    if (hangs) await sleep(HANG_AFTER_MS * settings.size).then(() => ask(worker, "hang", "DB"));
    const others = await Promise.all(runs.slice(1));
    if (hangs) await recover(worker, runs[0]);
    const all = await Promise.all(runs);
    const longest = (some) => Math.max(...some.map(({ seconds }) => seconds));
    return {
      ...(!hangs && {
        itemsPerSecond: all.reduce((sum, { items }) => sum + items, 0) / longest(all),
      }),
      othersSeconds: longest(others),
      othersP99Ms: percentile(
        others.flatMap(({ latenciesMs }) => latenciesMs),
        0.99,
      ),
    };
  };
  return withWorker("sluice", settings, work, {
    variables,
    moreDatabases: bindings.slice(1),
    compatibilityFlags: ["queue_consumer_no_wait_for_wait_until"],
  });
}

/** Ends the hang. A request whose write lands after its 503 has no message, and waits for the cron. */
async function recover(worker, unfinished: Promise<object>): Promise<void> {
  await ask(worker, "land", "DB");
  while (!(await Promise.race([unfinished, sleep(TICK_EVERY_MS)]))) {
    await ask(worker, "tick", String(MINUTE_MS));
  }
}

/** The keys in quarters. Sluice spreads tenants evenly, so of four databases each has one quarter. */
async function issueKeys(worker) {
  const issue = async (number) => {
    const response = await fetch(new URL("/v1/admin/keys", worker.url), {
      method: "POST",
      headers: { authorization: `Bearer ${TOKEN}`, "content-type": "application/json" },
      body: JSON.stringify({ source: "meters", tenant: `tenant-${number}`, reason: "benchmark" }),
    });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  };
  const keys = await Promise.all(list(TENANTS, issue));
  keys.sort((a, b) => BINDINGS.indexOf(a.database) - BINDINGS.indexOf(b.database));
  return list(4, (quarter) => keys.slice((quarter * TENANTS) / 4, ((quarter + 1) * TENANTS) / 4));
}

/** Posts for some tenants of one database, and times it from the first POST to their last row. */
async function run(worker, keys, requests: number, prefix: string) {
  const [{ database, tenant: first }] = keys;
  if (keys.some((key) => key.database !== database)) throw new Error("The spread is uneven.");
  const { bodies, items } = readings(requests, 60, { prefix: `${prefix}-${first}` });
  const posts = bodies.map((body, number) => ({
    body,
    // A post that got a 503 may have been stored, and is sent again.
    headers: {
      authorization: `Bearer ${keys[number % keys.length].key}`,
      "idempotency-key": `${prefix}-${number}`,
    },
  }));
  const count = async (query) => (await worker.sqlIn(database, query)).results[0].n;
  const tenants = keys.map(({ tenant }) => `'${tenant}'`).join();
  const start = performance.now();
  const url = new URL("/v1/ingest/meters", worker.url);
  const { latenciesMs, errors } = await burst(url, posts, { connections: CONNECTIONS });
  if (errors > 0) throw new Error(`${errors} requests were not accepted.`);
  const applied = `
    SELECT total(counts ->> 'applied') AS n FROM sluice_requests
    WHERE tenant IN (${tenants}) AND idempotency_key GLOB '*${prefix}-*'`;
  await until(async () => (await count(applied)) >= items, 200);
  const seconds = (performance.now() - start) / 1000;
  const stored = await count(
    `SELECT count(*) AS n FROM meter_readings WHERE device_id GLOB '${prefix}-${first}-*'`,
  );
  if (stored !== items) throw new Error(`${stored} of ${items} were stored.`);
  return { items, seconds, latenciesMs };
}
