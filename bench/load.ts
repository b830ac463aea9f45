import { Agent, request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { TOKEN } from "../test/support/local-worker.ts";

export const CONNECTIONS = 50;

/** The slowest round, the plain queue's at 120 ms, takes about a third of this. */
const GIVE_UP_MS = 1_800_000;

/** Each look takes about a millisecond of the thread that is being measured. */
const POLL_MS = 50;

/** How often one body is posted again after a 503, before it counts as an error. */
const MAX_RETRIES = 60;

/** Posts a body, which may be a stream, once. A broken connection gives the status 0. */
export function post(url: URL, body, { agent, contentType = "application/json", headers } = {}) {
  const all = { authorization: `Bearer ${TOKEN}`, "content-type": contentType, ...headers };
  return new Promise((resolve) => {
    const sending = request(url, { method: "POST", agent, headers: all }, (response) => {
      response.resume().on("end", () => resolve(response));
    }).on("error", () => resolve({ statusCode: 0 }));
    if (body.pipe) body.pipe(sending);
    else sending.end(body);
  });
}

/**
 * Posts every body over a fixed number of connections, each as fast as it is answered. After a 503
 * it waits as `Retry-After` says and posts again, all of which counts towards the latency.
 */
export async function burst(
  url: URL,
  bodies: Iterable<Buffer | { body: Buffer; headers: object }>,
  { contentType, connections = CONNECTIONS } = {},
) {
  const agent = new Agent({ keepAlive: true, maxSockets: connections });

  let retries = 0;
  const postUntilTaken = async (sent) => {
    const { body = sent, headers: own } = sent;
    for (let retry = 0; ; retry++) {
      const { statusCode, headers } = await post(url, body, { agent, contentType, headers: own });
      if (statusCode !== 503 || retry === MAX_RETRIES) return statusCode;
      retries += 1;
      await sleep(1000 * Number(headers["retry-after"] ?? 1));
    }
  };

  const latenciesMs = [];
  let errors = 0;
  const unsent = Iterator.from(bodies);
  const connection = async () => {
    for (const body of unsent) {
      const sentAt = performance.now();
      const status = await postUntilTaken(body);
      latenciesMs.push(performance.now() - sentAt);
      if (status !== 200 && status !== 202) errors += 1;
    }
  };
  await Promise.all(Array.from({ length: connections }, connection));
  agent.destroy();
  return { latenciesMs, errors, retries };
}

export async function until(isDone: () => Promise<boolean>, pollMs = POLL_MS) {
  const start = performance.now();
  while (!(await isDone())) {
    if (performance.now() - start > GIVE_UP_MS) throw new Error("The work never finished.");
    await sleep(pollMs);
  }
}

export function percentile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1];
}

export const median = (values: readonly number[]) => percentile(values, 0.5);
