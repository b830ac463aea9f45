import { expect, test } from "vitest";
import { z } from "zod";
import {
  basic,
  bearer,
  createWorker,
  headerToken,
  meta,
  open,
  slack,
  source,
  square,
  twilio,
  urlToken,
  zoom,
} from "../../src/sluice.ts";
import { ADMIN_TOKEN, INGEST_TOKEN, START, startSluice } from "../support/harness.ts";

const SECRET = "user:a+secret/1";
const HOOK = "/v1/ingest/hook";

const sourceOf = (options) =>
  source({ schema: z.unknown(), handle: () => [], targets: [], ...options });

async function start(options, workerOptions = {}) {
  const app = { sources: { hook: sourceOf(options) }, ...workerOptions };
  const sluice = await startSluice(app, { secrets: { HOOK: SECRET, VERIFY: "word" } });
  const stored = async () => (await sluice.sql("SELECT * FROM sluice_requests")).length;
  /** Posts to `path` what the sender signed for `url`. */
  async function signed(body: string, { path = HOOK, url = `https://sluice.test${path}` } = {}) {
    const request = { method: "POST", url, headers: new Headers(), now: START };
    const { headers } = await options.auth.sign(
      { ...request, body: new TextEncoder().encode(body) },
      SECRET,
    );
    const type = body.startsWith("{") ? "json" : "x-www-form-urlencoded";
    return sluice.fetch(path, {
      method: "POST",
      body,
      headers: { ...headers, "content-type": `application/${type}` },
    });
  }
  return { sluice, stored, signed };
}

const shown = async (response) => [
  response.status,
  response.headers.get("content-type"),
  await response.text(),
];

test("Slack's challenge is echoed as plain text only if it is signed, and stores nothing", async () => {
  const { sluice, stored, signed } = await start({ auth: slack("HOOK") });
  const body = '{"type":"url_verification","challenge":"<script>"}';
  const answer = await signed(body);
  expect(answer.headers.get("x-content-type-options")).toBe("nosniff");
  expect(await shown(answer)).toEqual([200, "text/plain; charset=utf-8", "<script>"]);
  expect((await sluice.post("hook", body)).status).toBe(401);
  expect((await signed("ssl_check=1&token=abc")).status).toBe(200);
  expect(await stored()).toBe(0);
});

test("Slack's events, commands and interactions are events, and get an empty 200", async () => {
  const { sluice, signed } = await start({ auth: slack("HOOK") });
  for (const body of [
    '{"type":"event_callback","event_id":"Ev1","event":{"type":"message"}}',
    "command=%2Fdeploy&trigger_id=1.2",
    `payload=${encodeURIComponent('{"type":"block_actions","trigger_id":"3.4"}')}`,
  ]) {
    expect(await shown(await signed(body))).toEqual([200, "text/plain", ""]);
  }
  await sluice.drain();
  expect(
    await sluice.sql("SELECT event_id, event_type FROM sluice_items ORDER BY request_seq"),
  ).toEqual([
    { event_id: "Ev1", event_type: "message" },
    { event_id: "1.2", event_type: "/deploy" },
    { event_id: "3.4", event_type: "block_actions" },
  ]);
});

test("Zoom's challenge is signed only for a signed request", async () => {
  const { sluice, stored, signed } = await start({ auth: zoom("HOOK") });
  const body = '{"event":"endpoint.url_validation","payload":{"plainToken":"p"}}';
  expect(await (await signed(body)).json()).toEqual({
    plainToken: "p",
    encryptedToken: expect.stringMatching(/^[\da-f]{64}$/),
  });
  expect((await sluice.post("hook", body)).status).toBe(401);
  expect((await sluice.fetch(HOOK, { method: "OPTIONS", body })).status).toBe(405);
  expect(await stored()).toBe(0);
});

test("Meta's challenge needs the verify token, which signs nothing", async () => {
  const { sluice, stored } = await start({ auth: meta("HOOK", "VERIFY") });
  const ask = (token) =>
    sluice.fetch(`${HOOK}?hub.mode=subscribe&hub.challenge=42&hub.verify_token=${token}`);
  expect(await shown(await ask("word"))).toEqual([200, "text/plain; charset=utf-8", "42"]);
  expect((await ask(encodeURIComponent(SECRET))).status).toBe(403);
  sluice.env.VERIFY = "";
  expect((await ask("")).status).toBe(503);
  expect(await stored()).toBe(0);
});

test("Twilio gets empty TwiML, and the receipt's path", async () => {
  const { signed } = await start({ auth: twilio("HOOK") });
  const answer = await signed("Sid=M1&Status=delivered");
  expect(answer.headers.get("location")).toMatch(/^\/v1\/requests\//);
  expect(await shown(answer)).toEqual([200, "text/xml", "<Response/>"]);
});

test("behind a proxy the refusal names `publicUrl`, which then counts with the request's query", async () => {
  const call = { path: `${HOOK}?key=hidden`, url: "https://example.com/square?key=hidden" };
  const refused = await (await start({ auth: square("HOOK") })).signed("{}", call);
  expect(refused.headers.get("www-authenticate")).toBe("Signature");
  expect((await refused.json()).detail).toContain(
    `than https://sluice.test${HOOK}, set the source's`,
  );
  const { signed } = await start({ auth: square("HOOK"), publicUrl: "https://example.com/square" });
  expect((await signed("{}", call)).status).toBe(202);
});

test("HEAD answers 200, and only a CloudEvents source consents to OPTIONS", async () => {
  const options = { method: "OPTIONS", headers: { "webhook-request-origin": "grid.example" } };
  const plain = (await start({ auth: bearer("HOOK") })).sluice;
  expect((await plain.fetch(HOOK, { method: "HEAD" })).status).toBe(200);
  expect((await plain.fetch("/v1/ingest/other", { method: "HEAD" })).status).toBe(404);
  expect((await plain.fetch(HOOK, options)).status).toBe(405);
  const { sluice } = await start({ auth: urlToken("HOOK"), cloudEvents: true });
  expect(Object.fromEntries((await sluice.fetch(HOOK, options)).headers)).toMatchObject({
    allow: "POST",
    "webhook-allowed-origin": "grid.example",
    "webhook-allowed-rate": "*",
  });
});

test.for([
  [
    basic("HOOK"),
    (token) => ["", { authorization: `Basic ${btoa(token)}` }],
    /^Basic realm=/,
    "basic",
  ],
  [headerToken("HOOK", "X-Key"), (token) => ["", { "x-key": token }], /^Token$/, "X-Key"],
  [urlToken("HOOK"), (token) => [`?token=${token}`, {}], /^Token$/, "query"],
])(
  "a token passes in its place (%#), reads its receipt, and is kept nowhere",
  async ([auth, place, challenge, described]) => {
    const { sluice } = await start({ auth });
    const call = (path, token, init = {}) => {
      const [query, headers] = place(token);
      return sluice.fetch(path + query, { headers, ...init });
    };
    const post = { method: "POST", body: "a=1&b" };
    const wrong = await call(HOOK, `${SECRET}x`, post);
    expect([wrong.status, wrong.headers.get("www-authenticate")]).toEqual([
      401,
      expect.stringMatching(challenge),
    ]);
    expect((await sluice.fetch(HOOK, post)).status).toBe(401);
    const broken = await call(HOOK, SECRET, { ...post, body: "{" });
    const accepted = await call(HOOK, SECRET, { ...post, body: "{}" });
    await sluice.drain();
    const receipt = await call(accepted.headers.get("location"), SECRET);
    expect((await receipt.clone().json()).status).toBe("succeeded");

    const said = [wrong, broken, accepted, receipt].map(async (it) => [
      [...it.headers],
      await it.text(),
    ]);
    const rows = await sluice.sql("SELECT * FROM sluice_requests, sluice_payloads");
    expect(JSON.stringify([await Promise.all(said), rows, sluice.logs])).not.toMatch(
      /secret(\/|%2F)1/,
    );
    const { components } = await sluice.admin("/openapi.json");
    expect(Object.values(components.securitySchemes["token.hook"])).toContain(described);
  },
);

test("a URL with its token answers GET", async () => {
  const { sluice, stored } = await start({ auth: urlToken("HOOK", "key") });
  expect((await sluice.fetch(`${HOOK}?key=${encodeURIComponent(SECRET)}`)).status).toBe(200);
  expect((await sluice.fetch(`${HOOK}?key=wrong`)).status).toBe(401);
  expect(await stored()).toBe(0);
});

test("a scheme of one's own sees the method and URL, and gives 503 if it throws", async () => {
  const verify = async ({ method, url }) => {
    throw new Error(`${method} ${new URL(url).pathname}`);
  };
  const { sluice } = await start({ auth: { ...bearer("HOOK"), verify } });
  expect((await sluice.post("hook", {})).status).toBe(503);
  expect(sluice.logs.at(-1).reason).toBe(`POST ${HOOK}`);
});

test("a listed origin may post, read a refusal and read its receipt, and no other may", async () => {
  const origin = "https://shop.example";
  const { sluice } = await start({ auth: bearer("INGEST_TOKEN"), cors: [origin] });
  const allowed = (response) => response.headers.get("access-control-allow-origin");
  const preflight = (path, from) =>
    sluice.fetch(path, {
      method: "OPTIONS",
      headers: {
        origin: from,
        "access-control-request-method": "POST",
        "access-control-request-headers": "authorization",
      },
    });

  const asked = await preflight(HOOK, origin);
  expect([asked.status, allowed(asked)]).toEqual([204, origin]);
  expect(asked.headers.get("access-control-allow-headers")).toBe("authorization");
  const accepted = await sluice.post("hook", {}, { origin });
  expect(accepted.headers.get("access-control-expose-headers")).toContain("Location");
  expect(allowed(await sluice.post("hook", "{", { origin }))).toBe(origin);
  expect(allowed(await preflight(accepted.headers.get("location"), origin))).toBe(origin);
  expect(allowed(await preflight(HOOK, "https://other.example"))).toBeNull();
  expect(allowed(await preflight("/v1/admin/sources", origin))).toBeNull();
});

test("under `basePath`, a signed URL, `Location` and OpenAPI have the prefix, and nothing is outside it", async () => {
  const { sluice, signed } = await start({ auth: square("HOOK") }, { basePath: "/in/box/" });
  const location = (await signed("{}", { path: `/in/box${HOOK}/` })).headers.get("location");
  expect(location).toMatch(/^\/in\/box\/v1\/requests\//);
  expect((await sluice.admin(location)).source).toBe("hook");
  expect((await sluice.admin("/in/box/openapi.json")).servers).toEqual([{ url: "/in/box" }]);
  const headers = { authorization: `Bearer ${INGEST_TOKEN}` };
  expect((await sluice.fetch("/in/box/v1/admin/sources", { headers })).status).toBe(401);
  for (const path of ["/v1/admin/sources", "/in/boxes/health", "/console"]) {
    const outside = await sluice.fetch(path, {
      headers: { authorization: `Bearer ${ADMIN_TOKEN}` },
    });
    expect((await outside.json()).detail).toContain("/in/box/openapi.json");
  }
});

test.for([
  [() => sourceOf({ auth: open(), cors: ["https://shop.example/"] }), /final slash/],
  [() => sourceOf({ auth: open(), publicUrl: "/hook" }), /whole URL/],
  [() => sourceOf({ auth: headerToken("T", "X-Key"), headers: ["x-key"] }), /no credentials/],
  [() => sourceOf({ auth: urlToken("T"), headers: ["X-Original-URL"] }), /no credentials/],
  [() => meta("SECRET"), /verify token/],
  [() => createWorker({ sources: { a: sourceOf({ auth: open() }) }, basePath: "in" }), /basePath/],
])("a mistake in the options fails the deploy (%#)", ([make, message]) => {
  expect(make).toThrow(message);
});
