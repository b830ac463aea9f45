import { Webhook } from "standardwebhooks";
import { describe, expect, inject, test } from "vitest";
import { z } from "zod";
import { options as exampleApp } from "../../src/app/options.ts";
import { purchases } from "../../src/app/tables.ts";
import { retryAfterMs } from "../../src/base/retry-after.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS } from "../../src/base/time.ts";
import { deliverySchema } from "../../src/outbox/show-deliveries.ts";
import { deletePause, insertPause } from "../../src/platform/pauses.ts";
import { bearer, destination, source, target } from "../../src/sluice.ts";
import { START, startSluice } from "../support/harness.ts";
import { hang, ordersApp, SIGNING_SECRET, startOrders, status } from "../support/orders.ts";
import { changed, created } from "../support/samples.ts";

describe("a receiver on loopback", () => {
  const { origin, secret } = inject("receiver");

  test("500 payments, each said three times, are 500 keys with fixed bytes", async () => {
    // The example's own destination, less patient so that the hanging calls take little time.
    const { accounting } = exampleApp.destinations;
    const { timeoutMs } = accounting;
    accounting.timeoutMs = 100;
    const secrets = { ACCOUNTING_URL: `${origin}/flaky`, ACCOUNTING_SECRET: secret };
    const sluice = await startSluice(exampleApp, { secrets });
    sluice.outbound = (request) => {
      request.headers.set("x-test-now", String(sluice.now));
      return fetch(request);
    };
    const ids = Array.from({ length: 500 }, (_, n) => `p${n}`);
    const paid = (sequence) => ids.map((id) => changed(id, sequence, "paid"));
    for (const events of [ids.map((id) => created(id)), paid(2), paid(2), paid(3)]) {
      await sluice.send("purchases", events);
    }
    const owed = () => sluice.sql("SELECT 1 FROM sluice_deliveries WHERE status != 'delivered'");
    await sluice.drain();
    while ((await owed()).length > 0 && sluice.now < START + 2 * DAY_MS) {
      await sluice.runFor(HOUR_MS, HOUR_MS);
    }
    accounting.timeoutMs = timeoutMs;

    const calls = await (await fetch(`${origin}/calls`)).json();
    const byKey = Map.groupBy(calls, ({ key }) => key);
    expect(await owed()).toEqual([]);
    expect(new Set(calls.map(({ fate }) => fate)).size).toBe(4);
    expect(calls.filter(({ verified }) => !verified)).toEqual([]);
    expect(byKey.size).toBe(500);
    expect(new Set(calls.map(({ body }) => body))).toEqual(
      new Set(ids.map((id) => `{"purchaseId":"${id}","amountMinor":2550}`)),
    );
    for (const copies of byKey.values()) {
      expect(new Set(copies.map(({ body }) => body)).size).toBe(1);
      expect(copies.map(({ fate }) => fate)).toContain("accept");
    }
  });

  async function callOnce(path) {
    const orders = await startOrders();
    orders.sluice.env.SHOP_URL = `${origin}${path}`;
    orders.sluice.outbound = (request) => fetch(request);
    const requestId = await orders.place();
    await orders.sluice.drain();
    return (await orders.sluice.receipt(requestId)).deliveries[0];
  }

  test("a redirect to a login page is not followed, and shows in the receipt", async () => {
    expect(deliverySchema.parse(await callOnce("/redirect"))).toMatchObject({
      status: "retrying",
      held: { code: "backed_off" },
      attempts: [{ status: 302, error: "Did not follow a redirect to /login" }],
    });
  });

  test("only the start of an endless reply is read", async () => {
    const { status, attempts } = await callOnce("/endless");
    expect(status).toBe("delivered");
    expect(attempts[0].reply).toHaveLength(500);
  });
});

describe("a send", () => {
  test("has the same key in a restored database, under another event id", async () => {
    const keys = [];
    for (const eventId of ["first", "second"]) {
      const sluice = await startSluice();
      const events = [created("p"), changed("p", 2, "paid", { eventId })];
      keys.push((await sluice.ingest("purchases", events)).deliveries[0].key);
    }
    // Receivers remember keys, so no release may derive them in another way.
    expect(keys).toEqual(Array(2).fill("9030306ee19867c4ed6ad08dcd098359"));
  });

  test("is dropped with a stale event only if it asks, and a second needs a name", async () => {
    const rows = target(purchases, { key: ["id"], version: "integer" });
    const mail = destination({ url: "MAIL_URL", unsigned: true });
    const statuses = source({
      auth: bearer("INGEST_TOKEN"),
      schema: z.object({ n: z.int(), name: z.string().optional() }),
      event: { id: "n" },
      handle: ({ n, name }) => [
        rows.upsert({ id: "p", customerId: "c", status: `s${n}`, amountMinor: 1 }, { version: n }),
        mail.send(n),
        mail.send(n, { name, ifStale: "drop" }),
      ],
    });
    const sluice = await startSluice({ sources: { statuses }, destinations: { mail } });
    const events = [{ n: 2, name: "news" }, { n: 1, name: "news" }, { n: 3 }];
    expect(await sluice.ingest("statuses", events)).toMatchObject({
      deliveries: [
        { index: 0, name: null },
        { index: 0, name: "news" },
        { index: 1, name: null },
      ],
      errors: [{ index: 2, code: "invalid_action" }],
    });
  });
});

describe("a call", () => {
  test("keeps its key and bytes through a timeout, a deploy and a 409", async () => {
    const orders = await startOrders({ timeoutSeconds: 0.02 });
    const answers = [hang, () => status(409), () => status(200)];
    orders.answer = (call) => answers.shift()(call);
    await orders.place();
    await orders.sluice.drain();
    orders.sluice.deploy(ordersApp({}, { bodyOf: () => ({ changed: true }) }));
    await orders.follow(HOUR_MS);

    const [{ key, status: outcome, attempts }] = await orders.shown();
    expect(outcome).toBe("delivered");
    expect(attempts.map(({ status, error }) => status ?? error)).toEqual([
      "No answer within 0.02 s.",
      409,
      200,
    ]);
    expect(orders.calls).toMatchObject(Array(3).fill({ key, body: '{"id":"o0"}' }));
  });

  test("signs the exact bytes of any JSON value", async () => {
    const bodyOf = () => ['é😀\u0000"\\', 9007199254740993n];
    const orders = await startOrders({}, { bodyOf });
    await orders.place();
    await orders.sluice.drain();
    const [{ key, body, headers }] = orders.calls;
    expect(body).toBe('["é😀\\u0000\\"\\\\",9007199254740993]');
    expect(headers.get("webhook-signature")).toBe(
      new Webhook(SIGNING_SECRET).sign(key, new Date(START), body),
    );
  });

  test("is signed with the previous secret too, while that is set", async () => {
    const { sluice, ...orders } = await startOrders();
    const previous = `whsec_${btoa("the key before the rotation")}`;
    for (const value of [previous, undefined]) {
      sluice.env.SIGNING_SECRET_PREVIOUS = value;
      await orders.place();
      await sluice.drain();
    }
    const signed = ({ key, body }, secret) => new Webhook(secret).sign(key, new Date(START), body);
    const [during, after] = orders.calls;
    expect(orders.calls.map(({ headers }) => headers.get("webhook-signature"))).toEqual([
      `${signed(during, SIGNING_SECRET)} ${signed(during, previous)}`,
      signed(after, SIGNING_SECRET),
    ]);
  });

  test("may be unsigned, and carries credentials that no receipt or log repeats", async () => {
    const unsigned = { secret: undefined, unsigned: true, headers: { Authorization: "AUTH" } };
    const orders = await startOrders(unsigned);
    orders.sluice.env.AUTH = "Bearer top-secret-token\n";
    orders.answer = ({ url }) => status(400, {}, `No top-secret-token at ${url}`);
    await orders.place();
    await orders.sluice.drain();
    expect(orders.calls[0].headers.get("authorization")).toBe("Bearer top-secret-token");
    expect(orders.calls[0].headers.has("webhook-signature")).toBe(false);
    expect((await orders.shown())[0].attempts[0].reply).toBe("No [redacted] at [redacted]");
    expect(JSON.stringify(orders.sluice.logs)).not.toMatch(/top-secret|shop\.test/);
  });

  test("is delivered, retried or dead by its status, at each destination alone", async () => {
    const expected = {
      delivered: [200, 204],
      retrying: [301, 401, 408, 409, 429, 500, 503],
      dead: [400, 403, 404, 410, 422],
    };
    const others = Object.values(expected).flatMap((codes) => codes.map((code) => `s${code}`));
    const orders = await startOrders({}, { others });
    orders.answer = ({ url }) => status(Number(url.match(/\d+/)[0]));
    await orders.place(1, others);
    await orders.sluice.drain();
    const found = { delivered: [], retrying: [], dead: [] };
    for (const { status, attempts } of await orders.shown()) {
      found[status].push(...attempts.map((attempt) => attempt.status));
    }
    expect(found).toEqual(expected);
  });

  test("that always fails follows the schedule, with jitter, and is dead within a day", async () => {
    const orders = await startOrders();
    orders.sluice.platform.random = () => 0.5;
    orders.sluice.deploy(orders.sluice.options);
    orders.answer = () => status(500);
    await orders.place();
    await orders.follow(2 * DAY_MS);
    const pauses = orders.calls.slice(1).map(({ at }, n) => at - orders.calls[n].at);
    expect(pauses).toEqual([1, 5, 30, 60, 120, 240, 480, 480].map((minutes) => minutes * 54_000));
    expect(await orders.statuses()).toEqual({ dead: 1 });
    expect(
      await orders.sluice.sql(
        "SELECT counter, value FROM sluice_counters WHERE kind = 'destination' ORDER BY 1",
      ),
    ).toEqual([
      { counter: "attempts", value: 9 },
      { counter: "dead", value: 1 },
      { counter: "retries", value: 8 },
    ]);
  });

  test("waits for Retry-After, and so do the others to its destination", async () => {
    const orders = await startOrders();
    orders.answer = () => status(orders.calls.length > 1 ? 200 : 429, { "retry-after": "600" });
    await orders.place();
    await orders.sluice.drain();
    await orders.place();
    await orders.follow(HOUR_MS);
    expect(orders.calls.map(({ at }) => (at - START) / 1000)).toEqual([0, 600, 601]);
  });

  test.each([
    ["Mon, 02 Mar 2026 00:02:00 GMT", 2 * MINUTE_MS],
    ["Sun, 01 Mar 2026 00:00:00 GMT", 0],
    ["99999999999", DAY_MS],
    ["-5", 0],
    ["soon", 0],
  ])("reads Retry-After: %s", (header, ms) => {
    expect(retryAfterMs(header, START)).toBe(ms);
  });

  test("with an unknown outcome stops if asked to, while a plain failure retries", async () => {
    const others = ["reset", "gateway", "error"];
    const orders = await startOrders({ ifUnknown: "stop", timeoutSeconds: 0.02 }, { others });
    const answers = {
      shop: hang,
      reset: () => Promise.reject(new Error("Network connection lost.")),
      gateway: () => status(504),
      error: ({ at }) => status(at === START ? 500 : 200),
    };
    orders.answer = (call) => answers[call.url.match(/(\w+)\.test/)[1]](call);
    await orders.place(1, Object.keys(answers));
    await orders.follow(DAY_MS);
    expect(await orders.statuses()).toEqual({ unknown: 3, delivered: 1 });
    expect(orders.calls).toHaveLength(5);
  });
});

describe("a call's address and body", () => {
  /** Makes one event's call, and returns it with the event's receipt. */
  async function call(makeSend, url = "https://api.test/v1/") {
    const api = destination({ url: "API_URL", unsigned: true, concurrency: 1 });
    const events = source({
      auth: bearer("INGEST_TOKEN"),
      schema: z.object({ id: z.int() }),
      event: { id: "id" },
      handle: () => makeSend(api),
    });
    const app = { sources: { events }, destinations: { api } };
    const sluice = await startSluice(app, { secrets: { API_URL: url } });
    const calls = [];
    sluice.outbound = async (request) => {
      const body = request.body && new TextDecoder().decode(await request.arrayBuffer());
      const { method, url, headers } = request;
      calls.push({ method, url, type: headers.get("content-type"), body });
      return new Response(`Done: ${request.url}`);
    };
    return { receipt: await sluice.ingest("events", { id: 1 }), calls };
  }

  test("take a method, a path, a query, a form, or no body", async () => {
    const { calls, receipt } = await call((api) => [
      api.send({ a: 1 }, { name: "json", method: "PUT", path: ["orders", 7, 2n ** 63n] }),
      api.send({ to: "a&b=c é", n: [1, 2], no: null }, { name: "form", format: "form" }),
      api.send(undefined, { name: "get", method: "GET", query: { all: true, no: undefined } }),
      api.send(undefined, { name: "empty", method: "POST", path: ["ping"] }),
    ]);
    expect(calls.map(Object.values)).toEqual([
      ["PUT", "https://api.test/v1/orders/7/9223372036854775808", "application/json", '{"a":1}'],
      [
        "POST",
        "https://api.test/v1/",
        "application/x-www-form-urlencoded",
        "to=a%26b%3Dc+%C3%A9&n=1&n=2",
      ],
      ["GET", "https://api.test/v1/?all=true", null, null],
      ["POST", "https://api.test/v1/ping", null, null],
    ]);
    expect(receipt.deliveries[2]).toMatchObject({
      method: "GET",
      path: "?all=true",
      format: "none",
    });
  });

  test("keep data as text in its own segment and field", async () => {
    const ids = ["../x", "a/b?c#d", "%2e%2e", ".%2E", "..\\..\\x", "//other.test", "@other.test"];
    ids.push("...", ".\t.", " ..", "a\r\nb", "&token=1", "cut \ud83d");
    const { calls } = await call(
      (api) => ids.map((id) => api.send(1, { name: id, path: [id, "end"], query: { [id]: id } })),
      "https://api.test/v1?token=kept",
    );
    const seen = calls.map(({ url }) => {
      const { host, pathname, searchParams } = new URL(url);
      return [host, ...pathname.split("/").map(decodeURIComponent), ...searchParams];
    });
    const texts = ids.map((id) => id.toWellFormed());
    expect(seen).toEqual(
      texts.map((id) => ["api.test", "", "v1", id, "end", ["token", "kept"], [id, id]]),
    );
  });

  test("do not show the URL's secrets where a reply repeats them around a path", async () => {
    const url = "https://api.test/hook-secret/?token=query-secret";
    const { receipt } = await call((api) => api.send(1, { path: ["7"] }), url);
    expect(receipt.deliveries[0].attempts[0].reply).toBe(
      "Done: https://api.test[redacted]/7?[redacted]",
    );
  });

  test.each([
    ...["", ".", "..", null, Number.NaN, {}].map((id) => [1, { path: ["a", id] }, "path[1]"]),
    [1, { path: "/orders/7" }, "a list of segments"],
    [1, { path: ["é".repeat(2000)] }, "8000 bytes"],
    [1, { method: "put" }, "one of POST"],
    [{}, { method: "GET" }, "undefined for a GET"],
    [1, { query: new URLSearchParams("a=1") }, "a plain object"],
    [{ a: { b: 1 } }, { format: "form" }, "flat"],
    [null, { format: "form" }, "a plain object"],
    [1, { orderKey: "" }, "orderKey"],
    [1, { orderKey: null }, "orderKey"],
    [1, { about: {} }, 'needs ifStale: "drop"'],
  ])("are refused for %j with %j", (body, options, message) => {
    expect(() => destination({ url: "U", secret: "S" }).send(body, options)).toThrow(message);
  });
});

describe("a destination", () => {
  test.each([
    ["SHOP_URL", undefined, "SHOP_URL is not set."],
    ["SHOP_URL", "shop.test/orders", "SHOP_URL must be an http or https URL"],
    ["SIGNING_SECRET", "", "SIGNING_SECRET is not set."],
    ["SIGNING_SECRET", "not base64!", "SIGNING_SECRET must be a Standard Webhooks secret"],
    ["SIGNING_SECRET_PREVIOUS", "not base64!", "SIGNING_SECRET_PREVIOUS must be a Standard"],
  ])("with %s = %j holds its deliveries and says so", async (variable, value, detail) => {
    const { sluice, ...orders } = await startOrders();
    const proper = sluice.env[variable];
    sluice.env[variable] = value;
    await orders.place();
    await sluice.runFor(2 * DAY_MS, DAY_MS);
    const held = { code: "not_configured", detail: expect.stringContaining(detail) };
    expect(await orders.shown()).toMatchObject([{ status: "queued", attempts: [], held }]);

    sluice.env[variable] = proper;
    await sluice.runFor(MINUTE_MS);
    expect(await orders.shown()).toMatchObject([{ status: "delivered", held: null }]);
  });

  test("that is paused gets no further call until it is resumed", async () => {
    const orders = await startOrders({ concurrency: 1 });
    const { db } = orders.sluice.context();
    const shop = { kind: "destination", name: "shop" };
    orders.answer = async () => {
      if (orders.calls.length === 1) await db.all(insertPause(shop, START));
      return status(200);
    };
    await orders.place(3);
    await orders.sluice.runFor(2 * MINUTE_MS);
    const holds = (await orders.shown()).map(({ held }) => held?.code);
    expect(holds).toEqual([undefined, "paused", "paused"]);

    await db.all(deletePause(shop));
    await orders.sluice.runFor(MINUTE_MS);
    expect(await orders.statuses()).toEqual({ delivered: 3 });
  });

  test.each([
    [{ url: "https://shop.test/hunter2", secret: "S" }, /upper-case names/],
    [{ url: "U" }, /either `secret` or `unsigned/],
    [{ url: "U", secret: "S", unsigned: true }, /either `secret` or `unsigned/],
    [{ url: "U", secret: "S", headers: { "Idempotency-Key": "K" } }, /sets the header/],
    [{ url: "U", secret: "S", timeoutSeconds: 0 }, /timeoutSeconds/],
    [{ url: "U", secret: "S", retryMinutes: [Number.NaN] }, /retryMinutes/],
    [{ url: "U", secret: "S", concurrency: 51 }, /concurrency/],
    [{ url: "U", secret: "S", callsPerSecond: 0 }, /callsPerSecond/],
    [{ url: "U", secret: "S", maxAgeHours: "3" }, /maxAgeHours/],
  ])("is refused at start-up for %j", (options, message) => {
    expect(() => destination(options)).toThrow(message);
  });

  test("takes no body that is not JSON or is too large", () => {
    const { send } = destination({ url: "U", secret: "S" });
    const cycle = [];
    cycle.push(cycle);
    for (const body of [undefined, cycle, Promise.resolve()]) {
      expect(() => send(body)).toThrow("must be a JSON value");
    }
    expect(() => send("é".repeat(131_072))).toThrow("262144 bytes at most");
  });
});
