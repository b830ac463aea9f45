// Uses every option that this release adds, and each of its literal values. It must compile and load.
import { integer, primaryKey, sqliteTable, text } from "drizzle-orm/sqlite-core";
import {
  type Action,
  type Auth,
  apiKeys,
  basic,
  bearer,
  createWorker,
  decimal,
  destination,
  headerToken,
  hmac,
  hubspot,
  type ItemContext,
  id,
  type Lookup,
  lookup,
  meta,
  paddle,
  replySource,
  type Source,
  sendgrid,
  slack,
  source,
  square,
  standardWebhooks,
  target,
  twilio,
  urlToken,
  type WorkerOptions,
  zoom,
} from "sluice-d1";
import { ingest, TestWorker } from "sluice-d1/testing";
import { z } from "zod";

// The built-in schemes, and Auth

export const schemes: Auth[] = [
  ...[apiKeys, basic, hubspot, paddle, sendgrid, slack, square, twilio, zoom].flatMap((scheme) => [
    scheme("SECRET"),
    scheme("SECRET", "OLD_SECRET"),
  ]),
  headerToken("SECRET", "x-token", "OLD_SECRET"),
  urlToken("SECRET"),
  urlToken("SECRET", "key", "OLD_SECRET"),
  meta("SECRET", "VERIFY_TOKEN", "OLD_SECRET"),
  standardWebhooks("SECRET", { secretAsTyped: true }),
  hmac("SECRET", { header: "x-signature", timestampHeader: "x-at", timestampUnit: "seconds" }),
  hmac("SECRET", {
    header: "x-signature",
    timestampHeader: "x-at",
    timestampUnit: "milliseconds",
    preamble: (_headers, { method, url }) => method + url,
    trailer: (headers, { url }) => headers.get("x-at") + url,
  }),
];

const ownScheme: Auth = {
  ...bearer("SECRET"),
  scheme: "token",
  tokenPlace: { in: "header", name: "x-token" },
  challenge: "Token",
  handshakeSecrets: ["VERIFY_TOKEN"],
  successStatus: 200,
  reply: { contentType: "text/plain", body: "OK" },
  async handshake({ method, url }, secret: string) {
    if (method === "GET") return { text: url, headers: { "x-checked": "yes" } };
    if (method === "HEAD") return { json: { ok: true } };
    return secret ? undefined : { ok: false, code: "forbidden", detail: "" };
  },
  sign: async (_request, secret) => ({ headers: { "x-token": secret }, query: { a: "b" } }),
  tenantOf: ({ headers }, _secret: string) => headers.get("x-tenant") ?? undefined,
};
export const places: Auth["tokenPlace"][] = [{ in: "basic" }, { in: "query", name: "token" }];

// target(), lookup() and replace()

const products = sqliteTable("products", {
  id: integer().primaryKey(),
  sku: text().notNull().unique(),
  owner: text(),
  stamp: text(),
});
const lines = sqliteTable(
  "lines",
  {
    org: text().notNull(),
    cart: text().notNull(),
    line: integer().notNull(),
    productId: integer(),
    buyer: text(),
    note: text(),
    stamp: text(),
  },
  (table) => [primaryKey({ columns: [table.org, table.cart, table.line] })],
);

const productRows = target(products, { key: ["id"], scope: [], merge: "rows", version: "integer" });
export const ownedRows = target(products, { key: ["id"], subject: "owner", erase: "row" });
const lineRows = target(lines, {
  tenant: "org",
  key: ["cart", "line"],
  scope: ["cart"],
  merge: "columns",
  subject: "buyer",
  erase: ["note"],
});
const productId: Lookup<number> = lookup(products, { sku: "a" }, "id");

export const writes: Action[] = [
  productRows.replace({}, [{ id: 1, sku: "a" }], { version: 1 }),
  lineRows.replace({ cart: "7" }, [{ line: 1, productId }]),
  lineRows.update({ cart: "7", line: 1, productId: lookup(products, { sku: "b" }, "id", { ifMissing: "null" }) }),
];

// destination(), send() and replySource()

const replies: Source = replySource({
  schema: z.object({ id: id() }),
  items: "body.data",
  handle: () => [],
});
const api = destination({
  url: "API_URL",
  unsigned: true,
  concurrency: 50,
  callsPerSecond: 0.5,
  maxAgeHours: 24,
  replies,
});
const about = lineRows.update({ cart: "7", line: 1, note: "a" });

export const calls: Action[] = [
  api.send(undefined, { method: "GET", path: ["carts", 7], query: { a: ["b", 1], c: null } }),
  api.send(undefined, { method: "DELETE", orderKey: 7 }),
  api.send({ a: 1 }, { method: "PUT", format: "form", orderKey: "7", memo: { page: 2 } }),
  api.send({ a: 1 }, { method: "PATCH", format: "json", ifStale: "drop", about }),
  api.send({ a: 1 }, { method: "POST" }),
];

// source()

const carts = source({
  auth: ownScheme,
  schema: z.object({ id: id(), price: decimal() }),
  items: "carts.*.lines",
  csv: { columns: { id: "Cart" }, decimalComma: true },
  cors: ["https://shop.example"],
  publicUrl: "https://example.com/hooks/carts",
  targets: [lineRows],
  subject: (item, _headers, envelope) => item.buyer ?? envelope?.buyer,
  event: { id: "id", scope: { envelope: "shop" }, volatile: [{ header: "x-try" }, { envelope: "sentAt" }] },
  handle(item, { tenant }: ItemContext) {
    const note: string = `${tenant satisfies string | undefined} ${item.price satisfies string}`;
    return lineRows.upsert({ cart: item.id, line: 1, note });
  },
});

const baskets = source({
  auth: apiKeys("SECRET"),
  schema: z.object({ line: z.int() }),
  cors: "*",
  subject: { header: "x-buyer" },
  snapshot: { of: lineRows, scope: { cart: { header: "x-cart" } } },
  handle: () => [],
});

const catalogue = source({
  auth: bearer("SECRET"),
  schema: z.object({ id: z.int() }),
  items: "products",
  subject: "owner",
  snapshot: { of: productRows, version: { envelope: "revision" }, maxDeleteShare: 0.5 },
  handle: () => [],
});

// createWorker()

const options: WorkerOptions = {
  sources: { carts, baskets, catalogue, replies },
  destinations: { api },
  basePath: "/inbox",
  bindings: { bucket: "MY_BUCKET" },
  databases: {
    bindings: ["DB", "DB_2"],
    sources: { catalogue: "DB_2" },
    tenants: (tenant: string) => (tenant === "acme" ? "DB" : undefined),
    spreadOver: ["DB_2"],
  },
  processing: { chunkItems: 10_000 },
  alerts: { spooledMinutes: 1, erasureMinutes: 30 },
};

export const worker = createWorker(options);
export const withNoBucket = createWorker({ sources: { catalogue }, bindings: { bucket: null } });

export function databaseOf(env: object, execution: ExecutionContext): Promise<D1Database> {
  return worker.databaseOf("acme", env, execution);
}

// sluice-d1/testing

export async function postInTest(env: object): Promise<[number, string | undefined]> {
  const settings = { basePath: "/inbox", fetch: (_call: Request) => new Response("ok") };
  await ingest(worker, env, { ...settings, source: "baskets", auth: baskets.auth, tenant: "acme", body: [] });
  const sluice = new TestWorker(worker, env, { ...settings, queue: "my-ingest" });
  const request = { source: "carts", auth: carts.auth, publicUrl: carts.publicUrl, body: new FormData() };
  const response: Response = await sluice.post(request);
  const { requestId } = await sluice.ingest(request);
  await sluice.advance(60_000);
  return [response.status, (await sluice.receipt(requestId)).deliveries[0]?.body];
}
