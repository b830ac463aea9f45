// Uses every option of this release, and each of its literal values. It must compile and load.
import { integer, sqliteTable, text } from "drizzle-orm/sqlite-core";
import {
  type Action,
  type Actions,
  type Auth,
  bearer,
  createWorker,
  type Destination,
  destination,
  github,
  hmac,
  type ItemContext,
  id,
  instant,
  once,
  open,
  type SluiceWorker,
  type Source,
  shopify,
  source,
  standardWebhooks,
  stripe,
  type Target,
  target,
  type WorkerOptions,
} from "sluice-d1";
import { ingest } from "sluice-d1/testing";
import { z } from "zod";

// instant()

export const textTimes: z.ZodType<string>[] = [
  instant(),
  instant({ format: "exact", zone: "Europe/Berlin" }),
  instant({ format: "iso", truncate: true }),
  instant({ format: "isoSeconds", epoch: "seconds" }),
  instant({ format: "sql", epoch: "milliseconds" }),
];
export const numericTimes: z.ZodType<number>[] = [
  instant({ format: "epochSeconds", epoch: "microseconds" }),
  instant({ format: "epochMilliseconds", epoch: "nanoseconds" }),
];
export const dates: z.ZodType<Date>[] = [
  instant({ format: "timestamp" }),
  instant({ format: "timestamp_ms" }),
];

// The built-in schemes, and Auth

export const schemes: Auth[] = [
  open(),
  ...[bearer, github, shopify, standardWebhooks, stripe].flatMap((scheme) => [
    scheme("SECRET"),
    scheme("SECRET", "OLD_SECRET"),
  ]),
  hmac("SECRET", { header: "x-signature" }),
  hmac("SECRET", { header: "x-signature", encoding: "hex", hash: "SHA-1" }),
  hmac("SECRET", { header: "x-signature", encoding: "base64", hash: "SHA-256" }),
  hmac("SECRET", {
    header: "x-signature",
    prefix: "v0=",
    hash: "SHA-512",
    timestampHeader: "x-timestamp",
    preamble: (headers: Headers) => `v0:${headers.get("x-timestamp")}:`,
    previousSecret: "OLD_SECRET",
  }),
];

const REFUSAL_CODES = [
  "unknown_source",
  "unauthorized",
  "forbidden",
  "not_configured",
  "too_large",
  "too_many_items",
  "too_deep",
  "invalid_json",
  "invalid_body",
  "unsupported_media_type",
  "idempotency_key_reused",
  "invalid_request",
  "not_found",
  "method_not_allowed",
  "conflict",
  "payload_pruned",
  "unavailable",
] as const;

const ownScheme: Auth = {
  scheme: "signature",
  secrets: ["SECRET"],
  headers: ["x-delivery"],
  event: { id: { header: "x-delivery" } },
  async verify(request, secret: string) {
    const { headers, body, now }: { headers: Headers; body: Uint8Array; now: number } = request;
    const code = REFUSAL_CODES[now % REFUSAL_CODES.length];
    if (code) return { ok: false, code, detail: `${headers.get("x-delivery")} ${body.length}` };
    return secret ? { ok: true, value: undefined } : { ok: false, code: "forbidden", detail: "" };
  },
};
export const schemeKinds: Auth["scheme"][] = ["bearer", "signature", "open"];

/** A scheme may wrap a built-in one, and pass it only these members. */
export const wrapped: Auth = {
  ...bearer("SECRET"),
  async verify({ headers, body, now }, secret) {
    const verdict = await bearer("SECRET").verify({ headers, body, now }, secret);
    return verdict.ok ? verdict : { ok: false, code: verdict.code, detail: verdict.detail };
  },
};

// target() and its actions

const things = sqliteTable("things", {
  id: text().primaryKey(),
  totalCount: integer(),
  stamp: text(),
  otherStamp: text(),
});
const entries = sqliteTable("entries", { id: text().primaryKey(), amount: integer() });

const plain: Target<typeof things.$inferInsert, "id", undefined> = target(things, { key: ["id"] });
const unstamped = target(entries, { key: ["id"], casing: "camelCase" });
const versioned = <const Kind extends "integer" | "instant" | "text">(version: Kind) =>
  target(things, { key: ["id"], version, stamp: "otherStamp", casing: "snake_case" });
const byInteger = versioned("integer");
const byInstant = versioned("instant");
const byText = versioned("text");
const byAll = target(things, { key: ["id"], version: ["instant", "integer", "text"] });

const key = { id: "7" };
export const writes: Action[] = [
  plain.upsert({ ...key, totalCount: 1 }),
  plain.update({ ...key, totalCount: null }),
  plain.remove(key),
  plain.insert(key),
  plain.add(key, { totalCount: 1 }),
  unstamped.insert({ ...key, amount: 1 }),
  unstamped.add(key, { amount: 1 }),
  byInteger.upsert(key, { version: 1 }),
  byInteger.update(key, { version: 1n }),
  byInteger.remove(key, { version: "1" }),
  byInstant.upsert(key, { version: "2026-03-01T10:00:00Z" }),
  byInstant.upsert(key, { version: new Date(0) }),
  byText.upsert(key, { version: "a" }),
  byAll.upsert(key, { version: [new Date(0), 1, "a"] }),
];

// destination(), send() and once()

const signed: Destination<{ id: string }> = destination<{ id: string }>({
  url: "SIGNED_URL",
  secret: "SIGNED_SECRET",
  headers: { authorization: "SIGNED_TOKEN" },
  timeoutSeconds: 120,
  retryMinutes: [0.5, 60],
  ifUnknown: "retry",
  concurrency: 5,
});
const unsigned: Destination = destination({ url: "OTHER_URL", unsigned: true, ifUnknown: "stop" });

export const actions: Actions = [
  signed.send(key),
  signed.send(key, { name: "first", ifStale: "keep" }),
  unsigned.send([1], { ifStale: "drop" }),
  once("key", plain.insert(key)),
  once(1, []),
  once(["paid", 1, 1n], [[writes], false, null, undefined]),
];

// source(), with event, schemaVersion and ItemContext

const schema = z.object({ id: id() });

const everything: Source = source({
  auth: ownScheme,
  schema,
  items: "data.records",
  cloudEvents: false,
  headers: ["x-region"],
  successStatus: 200,
  waitHours: 0.5,
  silentAfterMinutes: 60,
  event: {
    id: "id",
    scope: { header: "x-account" },
    type: (item, headers) => item.type ?? headers["x-type"],
    entity: "data.id",
    types: ["created"],
    volatile: ["sentAt"],
  },
  schemaVersion: {
    from: "version",
    current: 2,
    assume: 1,
    lift: { 1: (item) => ({ ...item, id: item.oldId }) },
  },
  handle(item, context: ItemContext): Actions {
    const region: string | undefined = context.headers["x-region"];
    const account: unknown = context.envelope?.account;
    return plain.upsert({ id: `${region}/${account}/${item.id satisfies string}` });
  },
});

/** A user's unit test of a handler makes its own context. */
export const context: ItemContext = { headers: {}, envelope: undefined };

const selectors = ["a.b", { header: "x-a" }, (item: Record<string, unknown>) => item.a];
export const withEachSelector: Source[] = selectors.map((selector) =>
  source({
    auth: open(),
    schema,
    event: { id: selector, scope: selector, type: selector, entity: selector },
    schemaVersion: { from: selector, current: 1 },
    handle: () => [],
  }),
);

const cloudEvents = source({
  auth: bearer("SECRET"),
  schema,
  cloudEvents: true,
  successStatus: 202,
  handle: () => undefined,
});

// createWorker()

const options: WorkerOptions = {
  sources: { everything, "cloud-events": cloudEvents },
  destinations: { signed, unsigned },
  bindings: { database: "MY_DB", ingestQueue: "MY_INGEST", deliveryQueue: "MY_DELIVERIES" },
  processing: { chunkItems: 5000, pauseMs: 5000, giveWayMs: 30_000 },
  retention: { payloadDays: 0.5, historyDays: 365 },
  alerts: {
    destination: unsigned,
    lagMinutes: 5,
    deadLetters: 10,
    flagged: 2,
    duplicateShareRise: 0.5,
    retryShareRise: 0.5,
    refusalsPerMinuteRise: 3,
    databaseMegabytes: 400,
  },
};

export const worker: SluiceWorker = createWorker(options);
export const smallest: SluiceWorker = createWorker({ sources: { everything } });
export const gentlest: SluiceWorker = createWorker({
  sources: { everything },
  bindings: {},
  processing: { chunkItems: 1, pauseMs: 0, giveWayMs: 0 },
  retention: {},
  alerts: {},
});

export const handlers: ExportedHandler<{ MY_DB: D1Database }> = {
  fetch: (request, env, execution) => worker.fetch(request, env, execution),
  queue: (batch, env, execution) => worker.queue(batch, env, execution),
  scheduled: (controller, env, execution) => worker.scheduled(controller, env, execution),
};

// ingest() of sluice-d1/testing

export async function postInTest(env: object): Promise<[string, string, number]> {
  const { fetch, queue } = worker;
  await ingest({ fetch, queue }, env, { source: "everything", body: "{}" });
  const receipt = await ingest(worker, env, {
    source: "everything",
    body: [key],
    headers: { "x-region": "north" },
    queue: "my-ingest",
  });
  return [receipt.requestId, receipt.status, receipt.counts.applied];
}
