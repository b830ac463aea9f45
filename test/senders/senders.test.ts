import { createHmac } from "node:crypto";
import { createRequire } from "node:module";
import { gzipSync } from "node:zlib";
import { sign as signAsGithub } from "@octokit/webhooks-methods";
import { CloudEvent, HTTP } from "cloudevents";
import { sqliteTable, text } from "drizzle-orm/sqlite-core";
import { Webhook } from "standardwebhooks";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import manual from "../../docs/senders.md?raw";
import { stringifyJson } from "../../src/base/json.ts";
import {
  bearer,
  github,
  hmac,
  open,
  shopify,
  source,
  standardWebhooks,
  stripe,
  target,
} from "../../src/sluice.ts";
import { ADMIN_TOKEN, INGEST_TOKEN, START, startSluice } from "../support/harness.ts";
import { stripeInvoices } from "./stripe-recipe.ts";
import recipe from "./stripe-recipe.ts?raw";

// An import would pass its hundreds of modules through Vite, which warns about each one.
const Stripe = createRequire(import.meta.url)("stripe");

const SECRET = `whsec_${btoa("the secret that is in use today.")}`;
const OLD_SECRET = `whsec_${btoa("the secret that is being retired")}`;
const NOW_SECONDS = START / 1000;

const seenRows = target(sqliteTable("seen", { item: text("item").primaryKey() }), {
  key: ["item"],
});

/** A source that stores each item whole, as its handler sees it. */
async function startWith(options, secrets: object = { HOOK: SECRET }) {
  const handle = (item) => seenRows.insert({ item: stringifyJson(item) });
  const sluice = await startSluice(
    { sources: { hook: source({ schema: z.unknown(), handle, ...options }) } },
    { tables: ["CREATE TABLE seen (item TEXT PRIMARY KEY NOT NULL)"], secrets },
  );
  const seen = async () => (await sluice.sql("SELECT item FROM seen")).map((row) => row.item);
  return { sluice, seen };
}

const mac = (key, message, encoding, hash = "sha256") =>
  createHmac(hash, key).update(message).digest(encoding);

const signAsStandard = (family) => (body, secret, seconds) => ({
  [`${family}-id`]: "e1",
  [`${family}-timestamp`]: String(seconds),
  [`${family}-signature`]: new Webhook(secret).sign("e1", new Date(seconds * 1000), body),
});

const signAsStripe = async (payload, secret, timestamp) => ({
  "stripe-signature": await Stripe.webhooks.generateTestHeaderStringAsync({
    payload,
    secret,
    timestamp,
    cryptoProvider: Stripe.createSubtleCryptoProvider(),
  }),
});

const githubHeaders = async (body, secret, delivery = "e1", event = "issues") => ({
  "x-hub-signature-256": await signAsGithub(secret, body),
  "x-github-delivery": delivery,
  "x-github-event": event,
});

const SENDERS = [
  {
    name: "Standard Webhooks",
    options: { auth: standardWebhooks("HOOK") },
    sign: signAsStandard("webhook"),
    isTimed: true,
  },
  {
    name: "Svix",
    options: { auth: standardWebhooks("HOOK") },
    sign: signAsStandard("svix"),
    isTimed: true,
  },
  { name: "Stripe", options: { auth: stripe("HOOK") }, sign: signAsStripe, isTimed: true },
  {
    name: "GitHub",
    options: { auth: github("HOOK") },
    sign: (body, secret) => githubHeaders(body, secret),
  },
  {
    name: "Shopify",
    options: { auth: shopify("HOOK") },
    sign: (body, secret) => ({
      "x-shopify-hmac-sha256": mac(secret, body, "base64"),
      "x-shopify-webhook-id": "e1",
      "x-shopify-topic": "orders/paid",
    }),
  },
  {
    name: "A general HMAC",
    options: {
      auth: hmac("HOOK", { header: "X-Mac", hash: "SHA-512", timestampHeader: "X-Time" }),
      event: { id: "id" },
    },
    sign: (body, secret, seconds) => ({
      "x-mac": mac(secret, `${seconds}.${body}`, "hex", "sha512").toUpperCase(),
      "x-time": String(seconds),
    }),
    isTimed: true,
  },
];

describe.each(SENDERS)("$name", ({ options, sign, isTimed }) => {
  // Parsing this and writing it again would change its bytes.
  const body = '{"id": "e1", "type": "t", "n": 1.0,"s":"\\u00E9 é"}';

  test("is verified as sent, and a redelivery is a duplicate", async () => {
    const { sluice, seen } = await startWith(options);
    await sluice.ingest("hook", body, await sign(body, SECRET, NOW_SECONDS - 300));
    const again = await sluice.ingest("hook", body, await sign(body, SECRET, NOW_SECONDS));
    expect(again.counts).toMatchObject({ received: 1, duplicate: 1 });
    expect(await seen()).toEqual(['{"id":"e1","type":"t","n":1,"s":"é é"}']);
    const kept = JSON.stringify(await sluice.sql("SELECT * FROM sluice_requests"));
    expect(kept).not.toMatch(/signature|hmac|x-mac|authorization/i);
  });

  test("is refused, and nothing stored, unless its signature holds", async () => {
    const { sluice } = await startWith(options);
    const codeOf = async (sent, headers) =>
      (await (await sluice.post("hook", sent, headers)).json()).code;
    const signed = await sign(body, SECRET, NOW_SECONDS);
    expect(await codeOf(body.replace("1.0", "2.0"), signed)).toBe("unauthorized");
    expect(await codeOf(body, await sign(body, OLD_SECRET, NOW_SECONDS))).toBe("unauthorized");
    expect(await codeOf(body, {})).toBe("unauthorized");
    for (const skew of isTimed ? [-301, 301] : []) {
      expect(await codeOf(body, await sign(body, SECRET, NOW_SECONDS + skew))).toBe("unauthorized");
    }
    for (const unset of [undefined, ""]) {
      sluice.env.HOOK = unset;
      expect(await codeOf(body, signed)).toBe("not_configured");
    }
    expect(await sluice.sql("SELECT id FROM sluice_requests")).toEqual([]);
  });

  test("may use either secret during a rotation", async () => {
    const { sluice } = await startWith(options, { HOOK: SECRET, HOOK_PREVIOUS: OLD_SECRET });
    for (const secret of [SECRET, OLD_SECRET]) {
      const response = await sluice.post("hook", body, await sign(body, secret, NOW_SECONDS));
      expect(response.status).toBe(202);
    }
  });
});

test("any one of several signatures is enough", async () => {
  const body = '{"id":"e1"}';
  const standard = signAsStandard("webhook")(body, SECRET, NOW_SECONDS);
  standard["webhook-signature"] = `v1a,AAAA v1,AAAA ${standard["webhook-signature"]} v1,BBBB`;
  const { "stripe-signature": header } = await signAsStripe(body, SECRET, NOW_SECONDS);
  const cases = [
    [standardWebhooks("HOOK"), standard],
    [stripe("HOOK"), { "stripe-signature": `${header.replace(",", ",v1=00,")},v0=00` }],
  ];
  for (const [auth, headers] of cases) {
    const { sluice } = await startWith({ auth });
    expect((await sluice.post("hook", body, headers)).status).toBe(202);
  }
});

test("a signature covers the compressed bytes and the byte order mark", async () => {
  const { sluice, seen } = await startWith({ auth: hmac("HOOK", { header: "x-mac" }) });
  const marked = new TextEncoder().encode('\uFEFF{"n":1}');
  const zipped = gzipSync('{"n":2}');
  await sluice.ingest("hook", marked, { "x-mac": mac(SECRET, marked, "hex") });
  const headers = { "x-mac": mac(SECRET, zipped, "hex"), "content-encoding": "gzip" };
  await sluice.ingest("hook", zipped, headers);
  expect(await seen()).toEqual(['{"n":1}', '{"n":2}']);
});

test("bearer and admin tokens rotate with no change to the code", async () => {
  const secrets = { INGEST_TOKEN: "new", ADMIN_TOKEN: "newer" };
  const previous = { INGEST_TOKEN_PREVIOUS: INGEST_TOKEN, ADMIN_TOKEN_PREVIOUS: ADMIN_TOKEN };
  const sluice = await startSluice(undefined, { secrets: { ...secrets, ...previous } });
  const receipt = `/v1/requests/${await sluice.send("readings", [])}`;
  expect((await sluice.post("readings", [], { authorization: "bearer new" })).status).toBe(202);
  expect((await sluice.adminFetch(receipt)).status).toBe(200);
  for (const name of Object.keys(previous)) delete sluice.env[name];
  expect((await sluice.post("readings", [])).status).toBe(401);
  expect((await sluice.adminFetch(receipt)).status).toBe(401);
});

test("an open source needs no credentials, and can answer 200", async () => {
  const { sluice } = await startWith({ auth: open(), successStatus: 200 });
  expect((await sluice.fetch("/v1/ingest/hook", { method: "POST", body: "{}" })).status).toBe(200);
});

test("a secret given in place of its name fails at start-up, unquoted", () => {
  expect(() => stripe("whsec_abc123")).toThrow(/^(?!.*abc123).*name of a secret/);
});

describe("the github example", () => {
  const start = () => startSluice(undefined, { secrets: { GITHUB_WEBHOOK_SECRET: SECRET } });
  const issueEvent = (action, state, second) =>
    JSON.stringify({
      action,
      repository: { full_name: "acme/pumps" },
      issue: {
        id: 7,
        number: 1,
        title: "1 + 1 = 2%",
        state,
        updated_at: `2026-03-01T10:00:${second}Z`,
      },
    });
  const life = [
    issueEvent("opened", "open", "00"),
    issueEvent("closed", "closed", "30"),
    issueEvent("deleted", "closed", "30"),
  ];

  test.each(["012", "021", "102", "120", "201", "210"])(
    "leaves no row of a deleted issue, in the order %s",
    async (order) => {
      const sluice = await start();
      for (const step of order) {
        const headers = await githubHeaders(life[step], SECRET, step);
        expect((await sluice.ingest("github", life[step], headers)).status).toBe("succeeded");
      }
      expect(await sluice.sql("SELECT * FROM github_issues")).toEqual([]);
    },
  );

  test("reads the form encoding, keeps the newest state and ignores other events", async () => {
    const sluice = await start();
    for (const step of [1, 0]) {
      const form = String(new URLSearchParams({ payload: life[step] }));
      await sluice.ingest("github", form, {
        ...(await githubHeaders(form, SECRET, String(step))),
        "content-type": "application/x-www-form-urlencoded",
      });
    }
    const ping = await sluice.ingest(
      "github",
      "{}",
      await githubHeaders("{}", SECRET, "p", "ping"),
    );
    expect(ping.counts.ignored).toBe(1);
    expect(await sluice.sql("SELECT * FROM github_issues")).toMatchObject([
      { id: "7", repository: "acme/pumps", number: 1, title: "1 + 1 = 2%", state: "closed" },
    ]);
  });
});

describe("the Stripe recipe", () => {
  const invoiceEvent = (id, type, status, pendingWebhooks = 1) => ({
    id,
    type,
    api_version: status === "paid" ? "2025-03-31.basil" : "2024-09-30.acacia",
    created: 100,
    pending_webhooks: pendingWebhooks,
    data: { object: { id: "in_1", status, amount_paid: status === "paid" ? 900 : 0 } },
  });
  const events = [
    invoiceEvent("evt_1", "invoice.finalized", "open"),
    invoiceEvent("evt_2", "invoice.paid", "paid"),
    invoiceEvent("evt_2", "invoice.paid", "paid", 0),
    invoiceEvent("evt_3", "invoice.paid", "paid"),
  ];

  test("is the code in the manual", () => {
    expect(manual).toContain(recipe.replace("../../src/sluice.ts", "sluice-d1"));
  });

  test.each([
    ["in order", events],
    ["reversed", events.toReversed()],
  ])("ends paid, once, when events of one second come %s", async (_order, arrivals) => {
    const tables = [
      "CREATE TABLE invoices (id TEXT PRIMARY KEY, status TEXT, amount_paid INTEGER, stamp TEXT)",
      "CREATE TABLE payments (invoice_id TEXT PRIMARY KEY, amount INTEGER)",
    ];
    const secrets = { STRIPE_WEBHOOK_SECRET: SECRET };
    const sluice = await startSluice({ sources: { stripe: stripeInvoices } }, { tables, secrets });
    for (const event of arrivals) {
      const body = JSON.stringify(event, null, 2);
      const headers = await signAsStripe(body, SECRET, NOW_SECONDS);
      expect((await sluice.ingest("stripe", body, headers)).status).toBe("succeeded");
    }
    const unknown = JSON.stringify({ ...events[1], id: "evt_4", api_version: "2099-01-01.z" });
    await sluice.ingest("stripe", unknown, await signAsStripe(unknown, SECRET, NOW_SECONDS));
    const codes = await sluice.sql("SELECT code FROM sluice_items WHERE outcome = 'rejected'");
    expect(codes).toEqual([{ code: "unknown_schema_version" }]);
    const invoices = await sluice.sql("SELECT status, amount_paid FROM invoices");
    expect(invoices).toEqual([{ status: "paid", amount_paid: 900 }]);
    expect(await sluice.sql("SELECT amount FROM payments")).toEqual([{ amount: 900 }]);
  });
});

describe("CloudEvents", () => {
  const start = () => startWith({ auth: bearer("INGEST_TOKEN"), cloudEvents: true });
  const attributes = {
    id: "1",
    source: "/depot/a",
    type: "scanned",
    time: "2026-03-01T10:00:00.000Z",
  };
  const BATCH = { "content-type": "application/cloudevents-batch+json" };

  test.each([
    ["JSON", { data: { place: "Tromsø" }, attempt: 3, urgent: true }],
    ["labelled JSON", { data: [1, 2], datacontenttype: "application/json" }],
    ["text", { data: 'a "b"\n', datacontenttype: "text/plain" }],
    ["bytes", { data: new Uint8Array([0, 255, 7]), datacontenttype: "image/png" }],
    ["no data", {}],
  ])("an event with %s is one event in all three modes", async (_kind, content) => {
    const { sluice, seen } = await start();
    const event = new CloudEvent({ ...attributes, ...content });
    const [binary, structured] = [HTTP.binary(event), HTTP.structured(event)];
    const receipts = [
      await sluice.ingest("hook", binary.body ?? "", binary.headers),
      await sluice.ingest("hook", structured.body, structured.headers),
      await sluice.ingest("hook", `[${structured.body}]`, BATCH),
    ];
    expect(receipts.map(({ counts }) => counts)).toMatchObject([
      { applied: 1 },
      { duplicate: 1 },
      { duplicate: 1 },
    ]);
    expect((await seen()).map((item) => JSON.parse(item))).toMatchObject([attributes]);
  });

  test("one id from two sources is two events", async () => {
    const { sluice } = await start();
    const batch = ["/a", "/b", "/a"].map((from) => new CloudEvent({ ...attributes, source: from }));
    const { counts } = await sluice.ingest("hook", batch, BATCH);
    expect(counts).toMatchObject({ applied: 2, duplicate: 1 });
  });

  test("binary mode decodes its headers and keeps every digit", async () => {
    const { sluice, seen } = await start();
    const { headers } = HTTP.binary(new CloudEvent({ ...attributes, subject: "Troms%C3%B8%201" }));
    await sluice.ingest("hook", '{"n": 9007199254740993}', headers);
    const [item] = await seen();
    expect(item).toContain('"subject":"Tromsø 1"');
    expect(item).toContain('"data":{"n":9007199254740993}');
  });

  test("what is no CloudEvent is refused with the cause", async () => {
    const { sluice } = await start();
    const { headers } = HTTP.binary(new CloudEvent(attributes));
    const cases = [
      ["{}", {}, /no specversion/],
      ["{}", { ...headers, "ce-id": "" }, /ce-id/],
      ["{}", { ...headers, "ce-specversion": "0.3" }, /must be 1.0/],
      ['1, "id": "forged"', headers, /not valid JSON/],
    ];
    for (const [body, sent, cause] of cases) {
      const problem = await (await sluice.post("hook", body, sent)).json();
      expect(problem).toMatchObject({ status: 400, detail: expect.stringMatching(cause) });
    }
  });
});
