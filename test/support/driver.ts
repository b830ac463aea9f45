import { resolveConfig } from "../../src/define/config.ts";
import { newWorkerState } from "../../src/engine/context.ts";
import { createContext, workersPlatform } from "../../src/worker/context.ts";
import { buildWorker } from "../../src/worker/worker.ts";
import { type Interceptor, passThrough, wrapBucket, wrapDatabase } from "./bindings.ts";
import { DELIVERIES, INGEST, Queues } from "./queues.ts";

export const INGEST_TOKEN = "ingest-token-for-tests";
export const ADMIN_TOKEN = "admin-token-for-tests";
export const START = Date.parse("2026-03-02T00:00:00Z");

/** Drives the real Worker on a real D1, under a clock and queues that the test controls. */
export class Driver {
  now = START;
  logs = [];
  usage = { calls: 0, rowsRead: 0, rowsWritten: 0 };
  bucketUsage = { put: 0, get: 0, head: 0, list: 0, delete: 0, bytesRead: 0 };
  queues = new Queues(() => this.now);
  /** Sees every D1, queue and bucket call. See bindings.ts. */
  intercept: Interceptor = passThrough;
  /** Answers the Worker's outbound calls. */
  outbound = async (_request: Request) => new Response("ok");
  /** Bindings and secrets, read at each invocation. */
  env;
  database: D1Database;
  /** All of them, by binding. */
  databases: Record<string, D1Database>;
  /** Undefined unless the Worker has one. */
  bucket: R2Bucket;
  platform;
  options;
  worker;

  constructor(
    database,
    options,
    { secrets = {}, platform = {}, bucket = undefined, otherDatabases = {} } = {},
  ) {
    const intercept = (call, proceed) => this.intercept(call, proceed);
    this.database = database;
    this.bucket = bucket;
    this.databases = { DB: database, ...otherDatabases };
    const wrapped = Object.entries(this.databases).map(([name, one]) => [
      name,
      wrapDatabase(one, intercept, this.usage, name),
    ]);
    this.env = {
      ...Object.fromEntries(wrapped),
      INGEST_QUEUE: this.queues.binding(INGEST, intercept),
      DELIVERY_QUEUE: this.queues.binding(DELIVERIES, intercept),
      PAYLOADS: bucket && wrapBucket(bucket, intercept, this.bucketUsage),
      INGEST_TOKEN,
      ADMIN_TOKEN,
      API_KEY_SECRET: "api-key-secret-for-tests",
      ...secrets,
    };
    this.platform = {
      now: () => Math.floor(this.now),
      newId: () => crypto.randomUUID(),
      random: () => Math.random(),
      sleep: async (ms) => this.advance(ms),
      startTimer: workersPlatform.startTimer,
      fetch: (request) => this.outbound(request),
      log: (line) => this.logs.push(line),
      ...platform,
    };
    this.deploy(options);
  }

  /** Replaces the code and keeps the data and the queues. */
  deploy(options) {
    this.options = options;
    this.worker = buildWorker(options, this.platform);
  }

  /** For calling one of Sluice's functions directly. */
  context() {
    return createContext(newWorkerState(resolveConfig(this.options)), this.platform, this.env, {
      waitUntil() {},
    });
  }

  advance(ms: number) {
    this.now += ms;
  }

  async #invoke(handler, event) {
    const deferred = [];
    const execution = { waitUntil: (work) => deferred.push(work), passThroughOnException() {} };
    const result = await this.worker[handler](event, this.env, execution);
    for (const work of deferred) await work;
    return result;
  }

  fetch(path: string, init?: RequestInit): Promise<Response> {
    return this.#invoke("fetch", new Request(`https://sluice.test${path}`, init));
  }

  /** Text, bytes and streams go as they are; anything else as JSON. */
  post(source: string, body, headers = {}) {
    const isRaw =
      typeof body === "string" || ArrayBuffer.isView(body) || body instanceof ReadableStream;
    return this.fetch(`/v1/ingest/${source}`, {
      method: "POST",
      headers: { authorization: `Bearer ${INGEST_TOKEN}`, ...headers },
      body: isRaw ? body : JSON.stringify(body),
    });
  }

  /** Posts, and returns the requestId. */
  async send(source: string, body, headers = {}): Promise<string> {
    return (await bodyOf(await this.post(source, body, headers))).requestId;
  }

  /** Posts, drains the queues, and returns the receipt. */
  async ingest(source: string, body, headers = {}) {
    const requestId = await this.send(source, body, headers);
    await this.drain();
    return this.receipt(requestId);
  }

  receipt(requestId: string) {
    return this.admin(`/v1/requests/${requestId}`);
  }

  /** A GET with the admin token, or a POST if there is a body. Returns the JSON of a 2xx. */
  async admin(path: string, body?) {
    return bodyOf(await this.adminFetch(path, body));
  }

  adminFetch(path: string, body?) {
    return this.fetch(path, {
      method: body === undefined ? "GET" : "POST",
      headers: { authorization: `Bearer ${ADMIN_TOKEN}`, "content-type": "application/json" },
      body: body === undefined ? undefined : JSON.stringify(body),
    });
  }

  /** Issues an API key, and returns it with the `headers` that a sender would use. */
  async issueKey(tenant: string, source = "meters") {
    const issued = await this.admin("/v1/admin/keys", { source, tenant, reason: "A new customer" });
    return { ...issued, headers: { authorization: `Bearer ${issued.key}` } };
  }

  /** Hands the consumer one batch: the next, or messages from `queues.take`. */
  async consume(messages = this.queues.take()) {
    if (messages.length > 0) await this.#invoke("queue", this.queues.batchOf(messages));
  }

  /** Consumes until no message is visible. The clock stands still. */
  async drain() {
    for (let batches = 0; this.queues.ready().length > 0; batches++) {
      if (batches > 5000) throw new Error("The queues never run dry.");
      await this.consume();
    }
  }

  tick() {
    return this.#invoke("scheduled", { cron: "* * * * *", scheduledTime: this.now });
  }

  /** Lets time pass, with a cron tick and a drain after each step. */
  async runFor(ms: number, stepMs = 60_000) {
    for (let passed = 0; passed < ms; passed += stepMs) {
      this.advance(stepMs);
      await this.tick();
      await this.drain();
    }
  }

  /** Runs SQL as another program would: unmetered and never failed. */
  sql(query: string, ...values) {
    return this.sqlIn("DB", query, ...values);
  }

  async sqlIn(binding: string, query: string, ...values) {
    const statement = this.databases[binding].prepare(query).bind(...values);
    return (await statement.all()).results;
  }

  /** The keys in the bucket, as another program would list them. */
  async objects(prefix = ""): Promise<string[]> {
    return (await this.bucket.list({ prefix })).objects.map(({ key }) => key);
  }

  /** The D1 calls and rows that `work` takes. */
  async measure(work: () => Promise<unknown>) {
    const before = { ...this.usage };
    await work();
    return Object.fromEntries(Object.entries(this.usage).map(([k, n]) => [k, n - before[k]]));
  }
}

async function bodyOf(response: Response) {
  if (!response.ok) throw new Error(`${response.status}: ${await response.text()}`);
  return response.json();
}
