import type { FullDelivery } from "./admin/deliveries/list-deliveries.ts";
import { MINUTE_MS } from "./base/time.ts";
import type { Auth } from "./define/auth.ts";
import { resolveBasePath } from "./define/config.ts";
import type { Pointer } from "./formats/pointer.ts";
import type { Receipt } from "./inbox/receipt.ts";
import { selectOrderTime } from "./payload/new-requests.ts";
import { Database } from "./platform/database.ts";
import type { Platform } from "./platform/invocation.ts";
import { MemoryQueues } from "./platform/memory-queues.ts";
import { PLATFORM } from "./worker/context.ts";

/** What `createWorker` returns, or your own Worker around it. Its `env` may have any type. */
interface Handlers {
  fetch(request: Request, env: object, execution: ExecutionContext): Response | Promise<Response>;
  queue(batch: MessageBatch, env: object, execution: ExecutionContext): unknown;
  scheduled?(controller: ScheduledController, env: object, execution: ExecutionContext): unknown;
}

interface TestOptions {
  /** Answers the calls to destinations. Without it, none is made, and deliveries stay owed. */
  fetch?(request: Request): Response | Promise<Response>;
  /** The Worker's option of that name. */
  basePath?: string;
  /** The name on every batch of messages, for a Worker that routes on it. Default `sluice-ingest`. */
  queue?: string;
}

interface TestRequest {
  source: string;
  /** Text, bytes, `URLSearchParams` and `FormData` are sent as they are. Anything else goes as JSON. */
  body: unknown;
  headers?: Record<string, string>;
  /** Signs the request, or adds its token, with the secret in `env`. Pass the source's `auth`. */
  auth?: Auth;
  /** If `auth` is `apiKeys()`: the tenant that sends it, which is issued a key for that. */
  tenant?: string;
  /** The source's option of that name, if its scheme signs the URL. */
  publicUrl?: string;
}

type TestReceipt = Omit<Receipt, "deliveries"> & { deliveries: FullDelivery[] };

const ORIGIN = "https://sluice.test";

/** The most times that `advance` fires the cron, so that a day passes in a second or two. */
const MAX_TICKS = 60;

/**
 * Your Worker on the real database in `env`, with queues and a clock that the test controls.
 *
 * @example
 * const sluice = new TestWorker(worker, env, { fetch: () => new Response(null, { status: 503 }) });
 * const { requestId } = await sluice.ingest({ source: "orders", auth: orders.auth, body: order });
 * await sluice.advance(60 * 60_000);
 * const { deliveries } = await sluice.receipt(requestId);
 */
export class TestWorker {
  readonly #worker: Handlers;
  readonly #env: Record<string, unknown>;
  readonly #baseUrl: string;
  /** Its clock stands still between calls to `advance`, so a slow test finds no retry due. */
  readonly #queues = new MemoryQueues(() => this.#advancedMs);
  #advancedMs = 0;

  constructor(worker: Handlers, env: object, options: TestOptions = {}) {
    const { fetch: answer, basePath, queue = "sluice-ingest" } = options;
    const kinds = [
      "request",
      "backlog",
      "replay",
      "spool",
      "erasure",
      "tick",
      ...(answer ? ["delivery"] : []),
    ];
    const producer = this.#queues.producer<Pointer>(queue, ({ kind }) => kinds.includes(kind));
    const platform: Partial<Platform> = {
      now: () => this.#now(),
      fetch: async (request) => answer?.(request) ?? Response.error(),
    };
    this.#worker = worker;
    this.#baseUrl = ORIGIN + resolveBasePath(basePath);
    // A signed source has no token that could read its receipts.
    const own = { ADMIN_TOKEN: crypto.randomUUID(), [PLATFORM]: platform };
    this.#env = { ...divertQueues(env, producer), ...own };
  }

  /** Posts a body, runs all that is due, and returns the receipt. Throws if it is refused. */
  async ingest(request: TestRequest): Promise<TestReceipt> {
    const response = await this.post(request);
    if (!response.ok) throw await failure(`/v1/ingest/${request.source}`, response);
    const requestId = response.headers.get("location")?.split("/").at(-1);
    if (!requestId) throw new Error("The request was answered as a handshake, and not stored.");
    return this.receipt(requestId);
  }

  /** Posts a body, runs all that is due, and returns the answer that the sender would get. */
  async post({ source, body, headers, auth, tenant, publicUrl }: TestRequest): Promise<Response> {
    await this.#catchUp();
    const url = new URL(`${this.#baseUrl}/v1/ingest/${source}`);
    const sent = await encode(body, headers);
    if (auth?.issuesKeys) {
      if (!tenant) throw new Error("This source takes API keys. Say which `tenant` sends it.");
      const asked = { source, tenant, reason: "A test" };
      const { key } = await this.#admin<{ key: string }>("/v1/admin/keys", asked);
      sent.headers.set("authorization", `Bearer ${key}`);
    } else if (auth && auth.scheme !== "open") {
      const [name = ""] = auth.secrets;
      const secret = this.#env[name];
      if (!auth.sign) throw new Error("This scheme has no `sign`. Pass its headers yourself.");
      if (typeof secret !== "string") throw new Error(`env has no secret ${name} to sign with.`);
      const request = { ...sent, url: publicUrl ?? url.href, now: this.#now() };
      const proof = await auth.sign(request, secret.trim());
      for (const header of Object.entries(proof.headers ?? {})) sent.headers.set(...header);
      url.search = String(new URLSearchParams(proof.query));
    }
    const response = await this.#fetch(new Request(url, sent));
    await this.#drain();
    return response;
  }

  /** A request's receipt as it now stands, with the body of each delivery. */
  async receipt(requestId: string): Promise<TestReceipt> {
    const receipt = await this.#admin<Receipt>(`/v1/requests/${requestId}`);
    const deliveries = receipt.deliveries.map(({ key }) =>
      this.#admin<FullDelivery>(`/v1/admin/deliveries/${key}`),
    );
    return { ...receipt, deliveries: await Promise.all(deliveries) };
  }

  /** Moves the clock on. Retries run as they fall due, and so does the cron. */
  async advance(ms: number): Promise<void> {
    if (!Number.isFinite(ms) || ms < 0) throw new Error("advance() takes milliseconds, from 0 up.");
    const end = this.#advancedMs + Math.ceil(ms);
    const stepMs = Math.max(MINUTE_MS, Math.ceil(ms / MAX_TICKS));
    while (this.#advancedMs < end) {
      const tickAt = Math.min(this.#advancedMs + stepMs, end);
      while (this.#advancedMs < tickAt) {
        const dueAt = this.#queues.messages.map(({ visibleAt }) => visibleAt);
        this.#advancedMs = Math.max(this.#advancedMs, Math.min(tickAt, ...dueAt));
        await this.#drain();
      }
      const controller = { cron: "* * * * *", scheduledTime: this.#now(), noRetry() {} };
      await invoke((execution) => this.#worker.scheduled?.(controller, this.#env, execution));
      await this.#drain();
    }
  }

  #now(): number {
    return Date.now() + this.#advancedMs;
  }

  /**
   * With a bucket, requests are ordered by their time. If another `TestWorker` has moved its clock
   * on, this one follows, or its requests would count as older and their writes as stale.
   */
  async #catchUp(): Promise<void> {
    const bindings = Object.values(this.#env);
    if (!bindings.some((binding) => hasMethod(binding, "head"))) return;
    for (const binding of bindings.filter((binding) => hasMethod(binding, "prepare"))) {
      // The Worker may have other databases, which lack Sluice's tables.
      const last = await new Database(binding as D1Database)
        .first(selectOrderTime())
        .catch(() => {});
      this.#advancedMs += Math.max(0, (last?.at ?? 0) - this.#now());
    }
  }

  async #drain(): Promise<void> {
    // A slow machine can pass for an outage of D1, and a test should not wait for the drain.
    for (const message of this.#queues.messages) {
      if ((message.body as Pointer).kind === "spool") message.visibleAt = 0;
    }
    while (this.#queues.ready().length > 0) {
      const batch = this.#queues.batchOf(this.#queues.take());
      await invoke((execution) => this.#worker.queue(batch, this.#env, execution));
    }
  }

  #fetch(request: Request): Promise<Response> {
    return invoke((execution) => this.#worker.fetch(request, this.#env, execution));
  }

  /** A POST if it has a body. */
  async #admin<Answer>(path: string, body?: object): Promise<Answer> {
    const authorization = `Bearer ${this.#env.ADMIN_TOKEN}`;
    const init = body ? await encode(body, { authorization }) : { headers: { authorization } };
    const response = await this.#fetch(new Request(this.#baseUrl + path, init));
    if (!response.ok) throw await failure(path, response);
    return response.json();
  }
}

/**
 * Posts one body to a new `TestWorker`, and returns the receipt.
 *
 * @example
 * const auth = bearer("INGEST_TOKEN");
 * const receipt = await ingest(worker, env, { source: "readings", auth, body: [reading] });
 */
export async function ingest(
  worker: Handlers,
  env: object,
  request: TestRequest & TestOptions,
): Promise<TestReceipt> {
  return new TestWorker(worker, env, request).ingest(request);
}

async function failure(path: string, response: Response): Promise<Error> {
  return new Error(`${path} answered ${response.status}: ${await response.text()}`);
}

/** The bytes and headers of a POST. A form's boundary is chosen here, ahead of any signature. */
async function encode(
  body: unknown,
  given: TestRequest["headers"],
): Promise<{ method: string; headers: Headers; body: Uint8Array }> {
  const isForm = body instanceof URLSearchParams || body instanceof FormData;
  const isRaw = typeof body === "string" || body instanceof ArrayBuffer || ArrayBuffer.isView(body);
  const encoded = new Response(isForm || isRaw ? body : JSON.stringify(body));
  const headers = new Headers(given);
  const contentType = (isForm && encoded.headers.get("content-type")) || "application/json";
  if (!headers.has("content-type")) headers.set("content-type", contentType);
  return { method: "POST", headers, body: new Uint8Array(await encoded.arrayBuffer()) };
}

/** A service binding seems to have every method, and `fetch` tells it from the others. */
function hasMethod(binding: unknown, method: string): boolean {
  const methods = binding as Record<string, unknown> | undefined;
  return Boolean(methods?.[method] && !methods.fetch);
}

/** A copy of `env` with `producer` in place of each queue, so that nothing is really sent. */
function divertQueues(env: object, producer: object): object {
  const bindings = Object.entries(env);
  return Object.fromEntries(
    bindings.map(([name, binding]) => [name, hasMethod(binding, "sendBatch") ? producer : binding]),
  );
}

/** Calls a handler, and waits also for what it passed to `waitUntil`. */
async function invoke<Value>(
  handler: (execution: ExecutionContext) => Value | Promise<Value>,
): Promise<Value> {
  const deferred: Promise<unknown>[] = [];
  const waitUntil = (work: Promise<unknown>): void => void deferred.push(work);
  const value = await handler({ waitUntil, passThroughOnException() {} } as ExecutionContext);
  for (const work of deferred) await work;
  return value;
}
