import type { Pointer } from "./formats/pointer.ts";
import type { Receipt } from "./inbox/receipt.ts";
import { MemoryQueues } from "./platform/memory-queues.ts";
import type { SluiceWorker } from "./worker/worker.ts";

interface TestRequest {
  source: string;
  /** Text and bytes are sent as they are, so that they can be signed. Anything else goes as JSON. */
  body: unknown;
  /** What the source's `auth` asks for, and any other header. */
  headers?: Record<string, string>;
  /** The ingest queue's name, for a Worker that routes on it. Default `sluice-ingest`. */
  queue?: string;
}

const ORIGIN = "https://sluice.test";

/**
 * Posts a body to your Worker, runs the queue consumer until nothing is due, and returns the
 * receipt. The database is the real one in `env`. No destination is called: the receipt lists
 * the deliveries that are owed. Throws if the Worker refuses the request.
 *
 * @example
 * const headers = { authorization: `Bearer ${env.INGEST_TOKEN}` };
 * const receipt = await ingest(worker, env, { source: "readings", headers, body: [reading] });
 */
export async function ingest(
  worker: Pick<SluiceWorker, "fetch" | "queue">,
  env: object,
  { source, body, headers, queue = "sluice-ingest" }: TestRequest,
): Promise<Receipt> {
  // The clock stands still, so a retry is never due: the receipt says `retrying`, and why.
  const now = Date.now();
  const queues = new MemoryQueues(() => now);
  const producer = queues.producer<Pointer>(queue, ({ kind }) => kind === "request");
  // A signed source has no token that could read its receipts.
  const adminToken = crypto.randomUUID();
  const testEnv = { ...divertQueues(env, producer), ADMIN_TOKEN: adminToken };
  const call = async (path: string, init: RequestInit): Promise<Receipt> => {
    const request = new Request(ORIGIN + path, init);
    const response = await invoke((execution) => worker.fetch(request, testEnv, execution));
    if (response.ok) return response.json();
    throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
  };

  const { requestId } = await call(`/v1/ingest/${source}`, {
    method: "POST",
    headers: withContentType(headers),
    body: isRaw(body) ? body : JSON.stringify(body),
  });
  while (queues.ready().length > 0) {
    const batch = queues.batchOf(queues.take());
    await invoke((execution) => worker.queue(batch, testEnv, execution));
  }
  return call(`/v1/requests/${requestId}`, { headers: { authorization: `Bearer ${adminToken}` } });
}

function isRaw(body: unknown): body is string | ArrayBuffer | ArrayBufferView {
  return typeof body === "string" || body instanceof ArrayBuffer || ArrayBuffer.isView(body);
}

function withContentType(given: TestRequest["headers"]): Headers {
  const headers = new Headers(given);
  if (!headers.has("content-type")) headers.set("content-type", "application/json");
  return headers;
}

/** A copy of `env` with `producer` in place of each queue, so that nothing is really sent. */
function divertQueues(env: object, producer: object): object {
  // A service binding seems to have every method, and `fetch` tells it from a queue.
  const isQueue = (binding: Partial<Queue & Fetcher>) => binding?.sendBatch && !binding.fetch;
  const bindings = Object.entries(env);
  return Object.fromEntries(
    bindings.map(([name, binding]) => [name, isQueue(binding) ? producer : binding]),
  );
}

/** Calls a handler, and waits also for what it passed to `waitUntil`. */
async function invoke<Value>(
  handler: (execution: ExecutionContext) => Promise<Value>,
): Promise<Value> {
  const deferred: Promise<unknown>[] = [];
  const waitUntil = (work: Promise<unknown>): void => void deferred.push(work);
  const value = await handler({ waitUntil } as ExecutionContext);
  for (const work of deferred) await work;
  return value;
}
