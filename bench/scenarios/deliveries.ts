import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { buildWorker, startWorker } from "../../test/support/local-worker.ts";
import { compare, judge } from "../compare.ts";
import { burst, until } from "../load.ts";
import { HEADLINE_ROUND_TRIP_MS, type Settings, sized, variablesOf } from "../settings.ts";

const ANSWER_MS = 200;
const EVENTS_PER_REQUEST = 100;

/** The `max_concurrency` of wrangler.toml. */
const MAX_CONSUMERS = 10;

/** Each is about half a minute of calls, so it spans the end of a turn. */
const VARIANTS = {
  "concurrency 5, one consumer": { calls: 600, options: {}, isSerial: true },
  "concurrency 20": { calls: 2400, options: { concurrency: 20 }, atLeast: 70 },
  "concurrency 20, 2% hang": {
    calls: 2000,
    options: { concurrency: 20, timeoutSeconds: 2 },
    hangEvery: 50,
    atLeast: 40,
  },
  "concurrency 20, 4 calls an order key": { calls: 2400, options: { concurrency: 20 }, perKey: 4 },
  "concurrency 20, 30 a second": { calls: 900, options: { concurrency: 20, callsPerSecond: 30 } },
};

/**
 * A backlog for a receiver that takes 200 ms. The local queue makes the batches, as wrangler.toml
 * sets it, but would run only one consumer at a time. So a relay runs them side by side, as Queues
 * does once it has scaled up.
 */
export async function deliveries(settings: Settings) {
  const script = buildWorker("bench/scenarios/deliveries-worker.ts");
  const variants = Object.entries(VARIANTS).filter(([, { atLeast }]) => atLeast || !settings.quick);
  const medians = await compare(
    settings.rounds,
    Object.fromEntries(variants.map(([name, one]) => [name, () => measure(script, settings, one)])),
  );
  if (settings.size !== 1 || settings.roundTripMs !== HEADLINE_ROUND_TRIP_MS) return;
  for (const [name, { atLeast }] of variants) {
    if (atLeast) judge(`calls a second, ${name}`, medians[name].callsPerSecond, { atLeast });
  }
}

/** Counts answered calls, from the start of the first call to the last answer. */
async function measure(script: string, settings: Settings, variant) {
  const count = sized(variant.calls, settings);
  const receiver = await startReceiver(variant.hangEvery);
  const relay = await startRelay(() => new URL("/bench/consume", worker.url));
  const variables = {
    RELAY_URL: variant.isSerial ? "" : relay.url,
    ...variablesOf(settings),
    API_URL: receiver.url,
    DESTINATION: variant.options,
  };
  const worker = await startWorker(script, { variables });
  try {
    const url = new URL("/v1/ingest/events", worker.url);
    const { errors } = await burst(url, bodiesOf(count, variant.perKey));
    if (errors > 0) throw new Error(`${errors} requests were not accepted.`);
    const { starts, answers } = receiver;
    await until(async () => answers.length + receiver.hung >= count && relay.running.size === 0);
    if (relay.retries > 0) throw new Error("A consumer failed.");
    const startsWithin = (from) => starts.filter((at) => at >= from && at < from + 1000).length;
    return {
      callsPerSecond: answers.length / ((answers.at(-1) - starts[0]) / 1000),
      busiestSecond: Math.max(...starts.map(startsWithin)),
      mostInFlight: receiver.mostOpen,
    };
  } finally {
    await worker.stop();
    for (const { server } of [receiver, relay]) server.close().closeAllConnections();
  }
}

function bodiesOf(count: number, perKey?: number): string[] {
  const events = Array.from({ length: count }, (_, id) => ({
    id,
    orderKey: perKey && Math.floor(id / perKey),
  }));
  const requests = Map.groupBy(events, ({ id }) => Math.floor(id / EVENTS_PER_REQUEST));
  return [...requests.values()].map((records) => JSON.stringify(records));
}

async function startReceiver(hangEvery = Number.POSITIVE_INFINITY) {
  let open = 0;
  const server = createServer((request, response) => {
    request.resume();
    receiver.mostOpen = Math.max(receiver.mostOpen, ++open);
    response.on("close", () => open--);
    if (receiver.starts.push(performance.now()) % hangEvery === 0) return void receiver.hung++;
    setTimeout(() => response.end(() => receiver.answers.push(performance.now())), ANSWER_MS);
  });
  const receiver = { ...(await listen(server)), starts: [], answers: [], hung: 0, mostOpen: 0 };
  return receiver;
}

/** Takes a batch as soon as a consumer is free for it, and leaves that consumer running. */
async function startRelay(consumerUrl: () => URL) {
  const server = createServer(async (request, response) => {
    const body = await text(request);
    while (relay.running.size >= MAX_CONSUMERS) await Promise.race(relay.running);
    const consumer = fetch(consumerUrl(), { method: "POST", body })
      .then((answer) => answer.json())
      // A message that comes as the Worker stops finds nobody. Any other failure stalls the run.
      .catch(() => ({ retries: 0 }))
      .then(({ retries }) => {
        relay.retries += retries;
        relay.running.delete(consumer);
      });
    relay.running.add(consumer);
    response.end();
  });
  const relay = { ...(await listen(server)), running: new Set(), retries: 0 };
  return relay;
}

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { server, url: `http://127.0.0.1:${server.address().port}` };
}
