import { describe, expect, inject, test } from "vitest";
import { z } from "zod";
import manual from "../../docs/replies.md?raw";
import { options as exampleApp } from "../../src/app/options.ts";
import { stringifyJson } from "../../src/base/json.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../src/base/time.ts";
import { drill } from "../../src/drill/drill.ts";
import { MAX_REPLY_BYTES } from "../../src/payload/reply.ts";
import { bearer, createWorker, destination, once, replySource, source } from "../../src/sluice.ts";
import { PLATFORM } from "../../src/worker/context.ts";
import { Random } from "../simulation/random.ts";
import { failing, holding, passThrough } from "../support/bindings.ts";
import { updates } from "../support/calls.ts";
import { INGEST_TOKEN, START, startSluice } from "../support/harness.ts";
import { REASON } from "../support/operator.ts";
import { patched, saved } from "../support/shop.ts";
import backfill from "./recipes/backfill.ts";
import backfillText from "./recipes/backfill.ts?raw";
import storeId from "./recipes/store-id.ts";
import storeIdText from "./recipes/store-id.ts?raw";
import thinEvent from "./recipes/thin-event.ts";
import thinEventText from "./recipes/thin-event.ts?raw";

const STEP = updates("sluice_deliveries");
const RECORD = updates("sluice_requests");
const TOKEN = "token/of+the/api";

/** Each event makes one call. The reply source takes any item, and notes what its handler saw. */
async function startApi({ sent = (api) => api.send({ n: 1 }), replies = {}, options = {} } = {}) {
  const seen = [];
  const answers = replySource({
    schema: z.unknown(),
    handle(item, { envelope, headers }) {
      seen.push({ item, envelope: envelope && { ...envelope }, link: headers.link });
      return [];
    },
    ...replies,
  });
  const headers = { Authorization: "API_AUTH" };
  const api = destination({
    url: "API_URL",
    unsigned: true,
    headers,
    replies: answers,
    ...options,
  });
  const events = source({
    auth: bearer("INGEST_TOKEN"),
    schema: z.object({ id: z.string() }),
    event: { id: "id" },
    handle: () => [sent(api)],
  });
  const secrets = { API_URL: "https://api.test/?key=key-in-the-url", API_AUTH: `Bearer ${TOKEN}` };
  const sluice = await startSluice(
    { sources: { answers, events }, destinations: { api } },
    { secrets },
  );
  sluice.outbound = async () => Response.json({ ok: true });
  return {
    sluice,
    seen,
    call: async () => (await sluice.ingest("events", { id: "e1" })).deliveries[0],
    stored: () => sluice.sql("SELECT id, status FROM sluice_requests WHERE source = 'answers'"),
    async resend({ key }) {
      await sluice.admin(`/v1/admin/deliveries/${key}/resend`, REASON);
      await sluice.drain();
      return sluice.admin(`/v1/admin/deliveries/${key}`);
    },
  };
}

/** Starts as a whole JSON value, so only the way that it ends shows the fault. */
function unfinished(end) {
  const start = (controller) => controller.enqueue(new TextEncoder().encode("12"));
  return new Response(new ReadableStream({ start, pull: end }));
}

describe("a reply", () => {
  test("reaches the handler with what was sent, and every digit", async () => {
    const options = { method: "PUT", path: ["a/b?c", 7], query: { x: [1, 2], y: "é" }, name: "n" };
    const sent = (api) => api.send({ big: 2n ** 60n }, { ...options, orderKey: 7, memo: [1] });
    const { sluice, seen, call } = await startApi({ sent, replies: { headers: ["Link"] } });
    sluice.outbound = async () =>
      new Response('\uFEFF{"id": 9007199254740993}', { status: 201, headers: { link: "<next>" } });
    const { key, reply } = await call();
    expect(reply).toMatchObject({ source: "answers", status: "succeeded" });
    const item = {
      call: {
        key,
        destination: "api",
        name: "n",
        orderKey: "7",
        method: "PUT",
        path: ["a/b?c", "7"],
        query: { x: ["1", "2"], y: "é" },
        body: { big: 2n ** 60n },
        memo: [1],
      },
      status: 201,
      body: { id: 9007199254740993n },
    };
    expect(seen).toEqual([{ item, link: "<next>" }]);

    const payload = await sluice.adminFetch(`/v1/admin/requests/${reply.requestId}/payload`);
    const tried = await sluice.admin("/v1/admin/sources/answers/preview", { call: { key: "k" } });
    expect(await payload.text()).toContain(stringifyJson(item.call));
    expect(tried.items).toMatchObject([{ eventId: "k", outcome: "ignored" }]);
  });

  test("of 204 has no body, and a form that was sent is its fields", async () => {
    const sent = (api) => api.send({ a: 1 }, { format: "form" });
    const { sluice, seen, call } = await startApi({ sent });
    sluice.outbound = async () => new Response(null, { status: 204 });
    await call();
    expect(seen[0].item).toEqual({
      call: expect.objectContaining({ body: { a: "1" } }),
      status: 204,
    });
  });

  test("with a list has an item and an event for each record", async () => {
    const replies = { items: "body.data", schema: z.object({ n: z.int() }) };
    const { sluice, seen, call, resend } = await startApi({ replies });
    sluice.outbound = async () => Response.json({ records: [] });
    const first = await call();
    expect(first.attempts[0].error).toContain("has no list at `body.data`");

    sluice.outbound = async () => Response.json({ data: [{ n: 1 }, { n: "x" }, { n: 1 }] });
    const { reply } = await resend(first);
    expect((await sluice.receipt(reply.requestId)).counts).toMatchObject({
      ignored: 2,
      rejected: 1,
    });
    expect(seen[1]).toMatchObject({ item: { n: 1 }, envelope: { call: { key: first.key } } });
  });

  test.each([
    ["is empty", () => new Response(" ")],
    ["is not JSON", () => new Response("<html>")],
    ["is not JSON", () => new Response('1, "status": 500')],
    ["is not text", () => new Response(new Uint8Array([0x22, 0xc0, 0x22]))],
    ["nested", () => new Response("[".repeat(64) + "]".repeat(64))],
    ["over the limit", () => new Response(`1${" ".repeat(MAX_REPLY_BYTES)}`)],
    ["cut off", () => unfinished((controller) => controller.error(new Error("reset")))],
    ["cut off", () => unfinished(() => {})],
  ])("that %s is a dead letter, which no schema can accept", async (cause, answer) => {
    const { sluice, seen, call } = await startApi({ options: { timeoutSeconds: 0.2 } });
    sluice.outbound = async () => answer();
    const { status, reply, attempts } = await call();
    expect([status, reply.status, seen]).toEqual(["delivered", "failed", []]);
    expect(attempts).toMatchObject([{ status: 200, error: expect.stringContaining(cause) }]);
    const { arrivals } = await sluice.admin(`/v1/admin/trace?q=${reply.requestId}`);
    expect(arrivals).toMatchObject([
      { outcome: "rejected", error: { message: attempts[0].error } },
    ]);
  });

  test("is stored once, unless the first had no effect", async () => {
    const { sluice, call, resend, stored } = await startApi();
    sluice.outbound = async () => new Response("");
    const delivery = await call();
    sluice.outbound = async () => new Response(`1${" ".repeat(MAX_REPLY_BYTES - 1)}`);
    const { reply } = await resend(delivery);
    expect(await resend(delivery)).toMatchObject({ reply, attempts: { length: 3 } });
    expect((await stored()).map(({ status }) => status).sort()).toEqual(["failed", "succeeded"]);
  });

  test.each([
    ["fails", { when: "before" }],
    ["commits and then throws", { when: "after" }],
  ])("is stored once, and at once, if its record %s", async (_how, fault) => {
    const { sluice, call, stored } = await startApi();
    sluice.intercept = failing((made) => STEP(made) && RECORD(made), fault);
    expect(await call()).toMatchObject({ attempts: { length: 1 } });
    expect(await stored()).toMatchObject([{ status: "succeeded" }]);
  });

  test("is found by the sweep if its consumer dies behind the commit", async () => {
    const { sluice, stored } = await startApi();
    const died = holding((made) => STEP(made) && RECORD(made));
    sluice.intercept = async (made, proceed) => {
      const result = await proceed();
      return died.intercept(made, async () => result);
    };
    await sluice.send("events", { id: "e1" });
    const draining = sluice.drain();
    await died.reached;
    await sluice.runFor(2 * MINUTE_MS);
    expect(await stored()).toMatchObject([{ status: "succeeded" }]);
    died.release();
    await draining;
  });

  test("shares a transaction with others only up to 2 MB", async () => {
    const { sluice, stored } = await startApi();
    sluice.outbound = async () => new Response(`1${" ".repeat(900_000)}`);
    const totals = [0];
    sluice.intercept = async (made, proceed) => {
      const result = await proceed();
      if (STEP(made)) totals.push((await stored()).length);
      return result;
    };
    await sluice.ingest(
      "events",
      ["a", "b", "c", "d", "e", "f"].map((id) => ({ id })),
    );
    expect(totals.at(-1)).toBe(6);
    expect(Math.max(...totals.slice(1).map((total, n) => total - totals[n]))).toBe(2);
  });

  test("keeps its secrets from the sender, and a failure is not stored", async () => {
    const { sluice, call, stored } = await startApi();
    const echo = `key-in-the-url ${TOKEN.replaceAll("/", "\\/")} ${encodeURIComponent(TOKEN)}`;
    const answers = [new Response(echo, { status: 500 }), Response.json({ secret: "made-there" })];
    sluice.outbound = async () => answers.shift();
    const { requestId } = await call();
    expect(await stored()).toEqual([]);
    await sluice.runFor(MINUTE_MS);
    const asSender = (id) =>
      sluice.fetch(`/v1/requests/${id}`, { headers: { authorization: `Bearer ${INGEST_TOKEN}` } });
    const [{ attempts, reply }] = (await (await asSender(requestId)).json()).deliveries;
    expect(attempts.map((it) => it.reply)).toEqual(["[redacted] [redacted] [redacted]", null]);
    expect((await asSender(reply.requestId)).status).toBe(404);
  });

  test("waits while its source is paused, and is pruned like any request", async () => {
    const { sluice, call, stored } = await startApi();
    await sluice.admin("/v1/admin/pause", { ...REASON, kind: "source", name: "answers" });
    expect(await call()).toMatchObject({ status: "delivered", reply: { status: "queued" } });
    await sluice.admin("/v1/admin/resume", { ...REASON, kind: "source", name: "answers" });
    await sluice.drain();
    expect(await stored()).toMatchObject([{ status: "succeeded" }]);
    await sluice.runFor(200 * DAY_MS, 100 * DAY_MS);
    expect(await stored()).toEqual([]);
  });
});

describe("a reply source", () => {
  test("has no URL", async () => {
    const { sluice } = await startApi();
    expect((await sluice.post("answers", {})).status).toBe(404);
    expect(await (await sluice.fetch("/openapi.json")).text()).not.toContain("ingest/answers");
    const [described] = (await sluice.admin("/v1/admin/sources")).sources;
    expect(described).toMatchObject({ path: "", auth: "replies", repliesOf: ["api"] });
  });

  test("is refused where its replies would be lost", () => {
    const settings = { schema: z.unknown(), handle: () => [] };
    const plain = source({ ...settings, auth: bearer("TOKEN") });
    const to = (replies) => destination({ url: "URL", unsigned: true, replies });
    expect(() => to(plain)).toThrow("replySource()");
    expect(() => to(undefined)).toThrow("replySource()");
    expect(() => replySource({ ...settings, items: "data" })).toThrow("start at its body");
    const destinations = { api: to(replySource(settings)) };
    expect(() => createWorker({ sources: { plain }, destinations })).toThrow("once in `sources`");
    const deaf = destination({ url: "URL", unsigned: true });
    expect(() => deaf.send({}, { memo: 1 })).toThrow("needs a destination with `replies`");
    expect(() => destinations.api.send({}, { memo: "x".repeat(4096) })).toThrow("4096 bytes");
  });
});

test("the drill tells calls apart by method and path", async () => {
  const api = destination({ url: "API_URL", unsigned: true });
  const events = source({
    auth: bearer("INGEST_TOKEN"),
    schema: z.object({ id: z.string() }),
    handle: ({ id }) => once("first", api.send(undefined, { method: "DELETE", path: [id] })),
  });
  const app = { sources: { events }, destinations: { api } };
  const { database } = await startSluice(app);
  const request = new Request("https://drill.test/", {
    method: "POST",
    body: '[{"id":"a"},{"id":"b"}]',
  });
  const { value } = await drill(app, { DB: database }, [{ source: "events", request }]);
  expect(value.drills[1].calls).toMatchObject([
    { method: "DELETE", path: "/a", expected: 1, actual: 0 },
    { method: "DELETE", path: "/b", expected: 0, actual: 1 },
  ]);
});

describe("the recipe", () => {
  async function start(worker, table, answer) {
    const urls = ["CRM_URL", "BILLING_URL", "SHOP_URL"].map((name) => [name, "https://api.test"]);
    const secrets = { ...Object.fromEntries(urls), BILLING_AUTH: "a", SHOP_AUTH: "a" };
    const sluice = await startSluice(exampleApp, { tables: [`CREATE TABLE ${table}`], secrets });
    sluice.env[PLATFORM] = sluice.platform;
    return Object.assign(sluice, { worker, outbound: async (request) => answer(request) });
  }

  test.each([storeIdText, thinEventText, backfillText])(
    "%# is in the manual as it is here",
    (text) => {
      // The import's shorter path lets the formatter wrap it otherwise.
      const bare = (code) => code.replace(/,?\s+/g, "");
      expect(bare(manual)).toContain(bare(text.replace("../../../src/sluice.ts", "sluice-d1")));
    },
  );

  test("stores the id that an API returns", async () => {
    const table =
      "users (id TEXT PRIMARY KEY, email TEXT NOT NULL, contact_id TEXT, stamp TEXT, contact_stamp TEXT)";
    let made = 0;
    const sluice = await start(storeId, table, () => Response.json({ id: ++made }));
    await sluice.ingest("signups", { id: "u", version: 1, email: "old@example.com" });
    await sluice.ingest("signups", { id: "u", version: 2, email: "new@example.com" });
    expect(await sluice.sql("SELECT email, contact_id FROM users")).toEqual([
      { email: "new@example.com", contact_id: "1" },
    ]);
  });

  test("fetches an object, and an older fetch that is handled last is stale", async () => {
    const table = "invoices (id TEXT PRIMARY KEY, status TEXT NOT NULL, stamp TEXT)";
    const statuses = ["open", "paid"];
    const sluice = await start(thinEvent, table, () =>
      Response.json({ id: "i", status: statuses.shift() }),
    );
    await sluice.send(
      "changes",
      ["1", "2"].map((eventId) => ({ eventId, invoiceId: "i" })),
    );
    await sluice.consume(sluice.queues.take("sluice-ingest"));
    await sluice.consume(sluice.queues.take("sluice-deliveries"));
    const [older, newer] = sluice.queues.take("sluice-ingest");
    await sluice.consume([newer]);
    await sluice.consume([older]);
    const { arrivals } = await sluice.admin("/v1/admin/trace?entity=i&source=fetched");
    expect(arrivals.map(({ outcome }) => outcome)).toEqual(["stale", "applied"]);
    expect(await sluice.sql("SELECT status FROM invoices")).toEqual([{ status: "paid" }]);
  });

  test.each([
    ["to the last, past an empty one", 4, { calls: 4, stored: 3, failed: 0 }],
    ["up to its bound, and then fails visibly", Infinity, { calls: 20, stored: 18, failed: 1 }],
  ])("follows pages %s", async (_how, last, expected) => {
    const table = "customers (id TEXT PRIMARY KEY, name TEXT NOT NULL, stamp TEXT)";
    let calls = 0;
    const sluice = await start(backfill, table, ({ url }) => {
      calls += 1;
      const page = Number(new URL(url).searchParams.get("cursor") ?? 1);
      const data = page === 2 ? [] : [{ id: page, name: "n", version: 1 }];
      return Response.json({ data, next: page < last ? `${page + 1}` : null });
    });
    await sluice.ingest("backfills", { run: "first" });
    const [counts] = await sluice.sql(`SELECT
      (SELECT count(*) FROM customers) AS stored,
      (SELECT count(*) FROM sluice_requests WHERE status = 'failed') AS failed`);
    expect({ calls, ...counts }).toEqual(expected);
  });
});

describe("the example's crm", () => {
  async function startCrm(app = exampleApp) {
    const sluice = await startSluice(app, { secrets: { CRM_URL: "https://crm.test/v1" } });
    const calls = [];
    sluice.outbound = async (request) => {
      calls.push(`${request.method} ${request.url} ${await request.text()}`);
      return Response.json({ id: 77 });
    };
    return { sluice, calls };
  }

  test("hears of a status unless a newer status has overtaken it", async () => {
    const { sluice, calls } = await startCrm();
    for (const event of [
      saved("o/1", 1, []),
      patched("o/1", 4, { note: "newer" }),
      patched("o/1", 3, { status: "paid", note: "older" }),
      saved("o/1", 2, [], { status: "stale" }),
    ]) {
      await sluice.ingest("orders", event);
    }
    const put = (status) => `PUT https://crm.test/v1/orders/o%2F1 {"status":"${status}"}`;
    expect(calls).toEqual([put("pending"), put("paid")]);
    expect(await sluice.sql("SELECT status, note, crm_id FROM orders")).toEqual([
      { status: "paid", note: "newer", crm_id: "77" },
    ]);
  });

  test("is previewed, and traced from event to reply and back", async () => {
    const { sluice } = await startCrm();
    const event = saved("o1", 1, []);
    const [{ calls }] = (await sluice.admin("/v1/admin/sources/orders/preview", event)).items;
    const { requestId } = await sluice.ingest("orders", event);
    const [cause, reply] = (await sluice.admin("/v1/admin/trace?entity=o1")).arrivals;
    const [{ key }] = cause.deliveries;
    const call = {
      key,
      destination: "crm",
      name: null,
      method: "PUT",
      path: "/orders/o1",
      orderKey: "o1",
    };
    expect(calls).toEqual([{ ...call, format: "json", body: '{"status":"pending"}', memo: null }]);
    expect(cause.deliveries).toMatchObject([{ ...call, reply: { requestId: reply.requestId } }]);
    const replyTo = { key, destination: "crm", requestId, index: 0, eventId: "o1-1" };
    expect(reply).toMatchObject({
      source: "crm-replies",
      eventId: key,
      outcome: "applied",
      replyTo,
    });
    expect((await sluice.admin(`/v1/admin/trace?q=${reply.requestId}`)).request).toMatchObject({
      replyTo,
    });
  });

  test("takes 500 shuffled histories through failures, hangs and resets on loopback", async () => {
    const { origin } = inject("receiver");
    const { sluice } = await startCrm();
    sluice.env.CRM_URL = `${origin}/flaky/crm`;
    sluice.outbound = (request) => fetch(request);
    // A call's ten seconds pass in a fifth of one.
    const { startTimer } = sluice.platform;
    sluice.platform.startTimer = (ms, fire) => startTimer(ms === 10_000 ? 200 : ms, fire);
    sluice.deploy(exampleApp);
    const random = new Random(17);
    // D1 fails some claims and records too, before or after they commit.
    sluice.intercept = (call, proceed) => {
      const when = random.pick(["before", "after"]);
      return (random.chance(0.05) ? failing(STEP, { when }) : passThrough)(call, proceed);
    };
    const ids = Array.from({ length: 500 }, (_, n) => `o${n}`);
    const unsent = random.shuffled(
      ids.flatMap((id) => [
        saved(id, 1, [], { status: "1" }),
        patched(id, 2, { status: "2" }),
        patched(id, 3, { status: "3", note: "older" }),
        patched(id, 4, { note: "newer" }),
      ]),
    );
    const isBusy = async () =>
      unsent.length > 0 ||
      (
        await sluice.sql(`
        SELECT 1 FROM sluice_deliveries WHERE finished_at IS NULL
        UNION SELECT 1 FROM sluice_requests WHERE finished_at IS NULL`)
      ).length > 0;
    while ((await isBusy()) && sluice.now < START + 2 * DAY_MS) {
      if (unsent.length > 0) await sluice.send("orders", unsent.splice(0, 700));
      await sluice.consume(sluice.queues.take("sluice-ingest"));
      await Promise.all([1, 2].map(() => sluice.consume(sluice.queues.take("sluice-deliveries"))));
      await sluice.runFor(1, unsent.length > 0 ? MINUTE_MS / 2 : HOUR_MS / 2);
    }

    const calls = await (await fetch(`${origin}/calls/crm`)).json();
    expect(new Set(calls.map(({ fate }) => fate)).size).toBe(4);
    const byOrder = Map.groupBy(calls, ({ url }) => url.split("/").at(-1));
    const histories = ids.map((id) => byOrder.get(id).map(({ body }) => JSON.parse(body).status));
    expect(histories).toEqual(histories.map((statuses) => statuses.toSorted()));
    expect(histories.filter((statuses) => new Set(statuses).size > 1).length).toBeGreaterThan(100);
    const last = { method: "PUT", body: '{"status":"3"}', fate: "accept" };
    expect(ids.map((id) => byOrder.get(id).at(-1))).toMatchObject(ids.map(() => last));
    const done = "SELECT count(*) AS n FROM orders WHERE status = '3' AND crm_id = 'crm-' || id";
    expect(await sluice.sql(done)).toEqual([{ n: 500 }]);
    expect(await isBusy()).toBe(false);
  }, 60_000);
});

test("the reply to a resend is stored, though the unusable one before it has yet to run", async () => {
  const { sluice, call, resend, seen } = await startApi();
  await sluice.admin("/v1/admin/pause", { ...REASON, kind: "source", name: "answers" });
  sluice.outbound = async () => new Response("");
  const delivery = await call();
  sluice.outbound = async () => Response.json({ id: 1 });
  await resend(delivery);
  await sluice.admin("/v1/admin/resume", { ...REASON, kind: "source", name: "answers" });
  await sluice.drain();
  expect(seen).toMatchObject([{ item: { body: { id: 1 } } }]);
});
