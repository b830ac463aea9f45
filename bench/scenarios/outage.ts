import { Agent } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { compare, judge } from "../compare.ts";
import { percentile, post, until } from "../load.ts";
import { ask, untilIdle, warmUp, withUsage, withWorker } from "../round.ts";
import { type Settings, sized } from "../settings.ts";
import { bodyOf, list, START } from "../workloads.ts";

/** The seconds of traffic before the hang, during it, and after it. */
const PHASES = { usual: [10, 60, 10], quick: [3, 10, 5] };

/** Each sends a request a second, but never before its last one is answered. */
const SENDERS = 100;
const INTERVAL_MS = 1000;

/** A request overwrites all but one of the readings of the one before it. */
const READINGS_PER_REQUEST = 10;

const POLL_MS = 200;

/** Steady traffic in real time, with D1 hung in the middle. No cron runs, so the queue must do it all. */
export async function outage(given: Settings) {
  const settings = { ...given, hasBucket: true };
  const phases = PHASES[settings.quick ? "quick" : "usual"];
  const length = phases.reduce((sum, seconds) => sum + seconds);
  const senders = list(sized(SENDERS, settings), (sender) =>
    list(length, (n) => bodyFor(sender, n)),
  );
  const expected = await withWorker("sluice", settings, async (worker) => {
    await send(worker, senders, { intervalMs: 0 });
    return finalRows(worker, senders);
  });

  // One round, since nearly all of it is spent in waits that do not vary.
  const { hung } = await compare(1, {
    async hung() {
      const { rows, ...figures } = await withHang(settings, senders, phases);
      if (!isDeepStrictEqual(rows, expected)) {
        throw new Error("The table differs from that of the same traffic with no outage.");
      }
      return figures;
    },
  });
  console.log(`The table's ${expected.length} rows are those of the same traffic with no outage.`);
  judge("Slowest answer, in ms", hung.slowestMs, { atMost: 2500 });
  judge("Answers other than 202", hung.not202, { atMost: 0 });
  judge("Errors and warnings of the runtime", hung.errors, { atMost: 0 });
}

function bodyFor(sender: number, number: number): Buffer {
  const reading = (n) => ({
    deviceId: `sender-${sender}`,
    at: new Date(START + (number + n) * 60_000),
    value: number,
  });
  return bodyOf(list(READINGS_PER_REQUEST, reading));
}

async function withHang(settings: Settings, senders: Buffer[][], phases: number[]) {
  const logs = [];
  const measure = async (worker) => {
    await warmUp(worker, settings);
    const { answers, hang, rows, puts, gets, lists } = await withUsage(
      worker,
      settings,
      async () => {
        const [answers, hang] = await Promise.all([
          send(worker, senders, { intervalMs: INTERVAL_MS }),
          hangAndDrain(worker, phases),
        ]);
        return { answers, hang, rows: await finalRows(worker, senders) };
      },
    );
    const latenciesMs = answers.map(({ ms }) => ms);
    console.log("Answers:", tally(answers.map(({ status }) => status)));
    console.log("Log lines:", tally(logs.map(nameOf)));
    return {
      rows,
      requests: answers.length,
      not202: answers.filter(({ status }) => status !== 202).length,
      p99Ms: percentile(latenciesMs, 0.99),
      slowestMs: percentile(latenciesMs, 1),
      ...hang,
      held: puts,
      gets,
      lists,
      drainedPerSecond: puts / hang.drainSeconds,
      errors: logs.filter((line) => !eventOf(line)).length,
    };
  };
  return withWorker("sluice", settings, measure, {
    handleStructuredLogs: (line) => logs.push(line),
  });
}

/** The senders are spread evenly over the interval. One that has fallen behind catches up. */
async function send(worker, senders: Buffer[][], { intervalMs }) {
  const url = new URL("/v1/ingest/readings", worker.url);
  const agent = new Agent({ keepAlive: true });
  const start = performance.now();
  const answers = [];
  const sendAll = async (bodies, sender) => {
    for (const [number, body] of bodies.entries()) {
      const dueAt = start + (number + sender / senders.length) * intervalMs;
      await sleep(Math.max(dueAt - performance.now(), 0));
      const sentAt = performance.now();
      const { statusCode } = await post(url, body, { agent });
      answers.push({ status: statusCode, ms: performance.now() - sentAt });
    }
  };
  await Promise.all(senders.map(sendAll));
  agent.destroy();
  return answers;
}

/** The drain is timed from the end of the hang until the bucket is empty. */
async function hangAndDrain(worker, [beforeSeconds, hangSeconds]: number[]) {
  await sleep(1000 * beforeSeconds);
  await ask(worker, "hang", "DB");
  await sleep(1000 * hangSeconds);
  const endedAt = performance.now();
  const hungCalls = await ask(worker, "land", "DB");
  await until(() => ask(worker, "is-bucket-empty"), POLL_MS);
  return { hungCalls, drainSeconds: (performance.now() - endedAt) / 1000 };
}

/** Waits for every request, and checks that each was stored once. Stamps differ from run to run. */
async function finalRows(worker, senders: Buffer[][]) {
  const select = async (query) => (await worker.sql(query)).results;
  await untilIdle(worker);
  const statuses = await select(`
    SELECT status, count(*) AS n FROM sluice_requests
    WHERE item_count = ${READINGS_PER_REQUEST} GROUP BY status`);
  const sent = senders.flat().length;
  if (!isDeepStrictEqual(statuses, [{ status: "succeeded", n: sent }])) {
    throw new Error(`${sent} requests were sent, and D1 has ${JSON.stringify(statuses)}.`);
  }
  return select(`
    SELECT device_id, at, value, label FROM readings
    WHERE device_id GLOB 'sender-*' ORDER BY device_id, at`);
}

/** Undefined for a line that is not Sluice's own, such as an uncaught error. */
function eventOf({ message }): string | undefined {
  return /"event":"(\w+)"/.exec(message)?.[1];
}

const nameOf = (line) => eventOf(line) ?? `${line.level}: ${line.message}`;

function tally(values) {
  return Object.fromEntries(
    [...Map.groupBy(values, String)].map(([name, all]) => [name, all.length]),
  );
}
