import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { DatabaseSync } from "node:sqlite";
import { buffer } from "node:stream/consumers";
import { Hono } from "hono";

const ACCOUNT = "0123456789abcdef0123456789abcdef";

const ok = (result) => Response.json({ success: true, errors: [], messages: [], result });
const fail = (status, code, message) =>
  Response.json({ success: false, errors: [{ code, message }], result: null }, { status });

/**
 * One account of Cloudflare's API on loopback, with the routes and error codes that wrangler's
 * source expects. Databases are real SQLite.
 */
export async function startFakeCloudflare() {
  const account = {
    databases: new Map<string, { uuid: string; name: string; sql: DatabaseSync }>(),
    queues: new Map<string, { queue_id: string; queue_name: string; consumers: object[] }>(),
    /** Each name, after its jurisdiction if it has one. */
    buckets: new Set<string>(),
    r2: "enabled" as "enabled" | "off" | "forbidden",
    secrets: new Map<string, string>(),
    /** Each upload, with the tables that existed when it came. */
    uploads: [] as { bindings: { type: string; name: string }[]; tables: string[] }[],
    settings: {} as Record<string, unknown>,
    crons: [] as object[],
    calls: [] as string[],
    /** Calls that match are refused. */
    refuse: undefined as RegExp | undefined,
    /** Routes that this fake lacks, and hosts other than this one. */
    strays: [] as string[],
  };
  const api = routes(account);
  const server = createServer(async (incoming, outgoing) => {
    const { method, url, headers } = incoming;
    const body = method === "GET" ? null : await buffer(incoming);
    const response = UNSERVED[url]?.() ?? (await api.request(url, { method, headers, body }));
    outgoing.writeHead(response.status, Object.fromEntries(response.headers));
    outgoing.end(await response.text());
  });
  // As the proxy too, it sees and stops any call that was meant for a real host.
  server.on("connect", ({ url }, socket) => {
    account.strays.push(`CONNECT ${url}`);
    socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const variables = {
    CLOUDFLARE_API_BASE_URL: origin,
    CLOUDFLARE_API_TOKEN: "fake",
    CLOUDFLARE_ACCOUNT_ID: ACCOUNT,
    WRANGLER_SEND_METRICS: "false",
    https_proxy: origin,
    no_proxy: "127.0.0.1",
    NO_PROXY: "127.0.0.1",
  };
  return { account, variables, close: () => server.close() };
}

/** Wrangler asks for a bucket's metrics, and whose token was refused, and does without either. */
const UNSERVED = {
  "/graphql": () => Response.json({ data: null }),
  "/user/tokens/verify": () => fail(400, 1001, "Not served here"),
};

function routes(account) {
  const api = new Hono().basePath(`/accounts/${ACCOUNT}`);
  api.use(async (c, next) => {
    const call = `${c.req.method} ${c.req.path.replace(`/accounts/${ACCOUNT}`, "")}`;
    account.calls.push(call);
    return account.refuse?.test(call) ? fail(400, 1000, "Refused by the test") : next();
  });
  api.notFound((c) => {
    account.strays.push(`${c.req.method} ${c.req.path}`);
    return fail(404, 7003, "No such route");
  });
  addDatabases(api, account);
  addQueues(api, account);
  addBuckets(api, account);
  addWorker(api, account);
  return api;
}

function addDatabases(api, { databases }) {
  const find = (key) => [...databases.values()].find((db) => [db.uuid, db.name].includes(key));
  const describe = ({ uuid, name }) => ({ uuid, name });
  api.get("/d1/database", () => ok([...databases.values()].map(describe)));
  api.post("/d1/database", async (c) => {
    const { name } = await c.req.json();
    if (databases.has(name)) return fail(400, 7502, "Already exists");
    databases.set(name, { uuid: crypto.randomUUID(), name, sql: new DatabaseSync(":memory:") });
    return ok(describe(find(name)));
  });
  api.get("/d1/database/:key", (c) => {
    const database = find(c.req.param("key"));
    return database ? ok(describe(database)) : fail(404, 7404, "No such database");
  });
  api.post("/d1/database/:key/query", async (c) => {
    const { sql: text } = await c.req.json();
    const { sql } = find(c.req.param("key"));
    try {
      const results = text.startsWith("SELECT") ? sql.prepare(text).all() : sql.exec(text);
      return ok([{ success: true, results: results ?? [], meta: {} }]);
    } catch (error) {
      return fail(400, 7500, error.message);
    }
  });
}

function addQueues(api, { queues }) {
  api.get("/queues", (c) => ok(c.req.queries("name").flatMap((name) => queues.get(name) ?? [])));
  api.post("/queues", async (c) => {
    const { queue_name } = await c.req.json();
    if (queues.has(queue_name)) return fail(409, 11009, "Already taken");
    queues.set(queue_name, { queue_id: queue_name, queue_name, consumers: [] });
    return ok(queues.get(queue_name));
  });
  api.on(["POST", "PUT"], "/queues/:id/consumers/:consumer?", async (c) => {
    const consumer = await c.req.json();
    const { consumers } = queues.get(c.req.param("id"));
    if (c.req.method === "PUT") consumers.pop();
    consumers.push({ ...consumer, consumer_id: "consumer", script: consumer.script_name });
    return ok({});
  });
}

const bucketId = (jurisdiction, name) => [jurisdiction, name].filter(Boolean).join(" ");

function addBuckets(api, account) {
  const idOf = (c, name) => bucketId(c.req.header("cf-r2-jurisdiction"), name);
  api.use("/r2/*", (_, next) => {
    if (account.r2 === "forbidden") return fail(403, 10000, "Authentication error");
    return account.r2 === "off" ? fail(403, 10042, "Please enable R2") : next();
  });
  api.get("/r2/buckets/:name", (c) => {
    const { name } = c.req.param();
    return account.buckets.has(idOf(c, name)) ? ok({ name }) : fail(404, 10006, "No such bucket");
  });
  api.post("/r2/buckets", async (c) => {
    const { name } = await c.req.json();
    if (account.buckets.has(idOf(c, name))) return fail(409, 10004, "Already exists");
    account.buckets.add(idOf(c, name));
    return ok({ name });
  });
}

function addWorker(api, account) {
  const upload = async (c) => {
    const { bindings, keep_bindings, observability } = JSON.parse(
      (await c.req.formData()).get("metadata"),
    );
    const isUnknown = ({ type, jurisdiction, bucket_name }) =>
      type === "r2_bucket" && !account.buckets.has(bucketId(jurisdiction, bucket_name));
    if (bindings.some(isUnknown)) return fail(400, 10085, "R2 bucket not found");
    if (!keep_bindings?.includes("secret_text")) account.secrets.clear();
    for (const { type, name, text } of bindings) {
      if (type === "secret_text") account.secrets.set(name, text);
    }
    const tables = [...account.databases.values()].flatMap(({ sql }) =>
      sql.prepare("SELECT name FROM sqlite_master WHERE type = 'table'").all(),
    );
    account.uploads.push({ bindings, tables: tables.map(({ name }) => name) });
    account.settings.observability = observability;
    const id = crypto.randomUUID();
    return ok({ id, deployment_id: id, resources: { script: {} } });
  };
  api.put("/workers/scripts/:name", upload);
  api.get("/workers/subdomain", () => ok({ subdomain: "example" }));
  api.use("/workers/*", (_, next) =>
    account.uploads.length > 0 ? next() : fail(404, 10007, "No such Worker"),
  );
  api.post("/workers/scripts/:name/versions", upload);
  api.get("/workers/services/:name", () =>
    ok({ default_environment: { script: { tag: "tag", last_deployed_from: "wrangler" } } }),
  );
  api.get("/workers/workers/:name", () => ok({ subdomain: { enabled: true } }));
  api.get("/workers/scripts/:name/secrets", () =>
    ok([...account.secrets.keys()].map((name) => ({ name, type: "secret_text" }))),
  );
  api.get("/workers/scripts/:name/settings", () => ok({ bindings: [] }));
  api.get("/workers/scripts/:name/deployments", () => ok({ deployments: [] }));
  api.post("/workers/scripts/:name/deployments", () => ok({}));
  api.patch("/workers/scripts/:name/script-settings", () => ok({}));
  api.post("/workers/scripts/:name/subdomain", () => ok({ enabled: true }));
  api.put("/workers/scripts/:name/schedules", async (c) => {
    account.crons = await c.req.json();
    return ok({});
  });
}
