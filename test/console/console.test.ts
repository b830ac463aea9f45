import { describe, expect, test } from "vitest";
import { options } from "../../src/app/options.ts";
import { createConsole } from "../../src/console/app.ts";
import { failing, passThrough } from "../support/bindings.ts";
import { writesUserTable } from "../support/calls.ts";
import { ADMIN_TOKEN, INGEST_TOKEN, startSluice } from "../support/harness.ts";
import { changed, created, reading, readings } from "../support/samples.ts";
import { patched, product, saved } from "../support/shop.ts";
import {
  hiddenFieldsIn,
  linksIn,
  ORIGIN,
  secrets,
  signIn,
  startSignedIn,
  submit,
} from "./operator.ts";

const HOUR_MS = 3_600_000;

function everyRoute() {
  return createConsole()
    .routes.filter(({ method, path }) => method !== "ALL" && !/^\/(assets|sign-)/.test(path))
    .map(({ method, path }) => ({ method, path: `/console${path.replace(/:\w+/g, "0")}` }));
}

describe("a session", () => {
  test("starts with the admin token, in a cookie that scripts cannot read", async () => {
    const sluice = await startSluice();
    const response = await submit(sluice, "/console/sign-in", { token: ` ${ADMIN_TOKEN}\n` });

    expect(response.headers.get("location")).toBe("/console");
    const [value, ...attributes] = response.headers.get("set-cookie").split("; ");
    expect(value).not.toContain(ADMIN_TOKEN);
    expect(attributes.sort()).toEqual([
      "HttpOnly",
      "Max-Age=43200",
      "Path=/console",
      "SameSite=Lax",
      "Secure",
    ]);
  });

  test.each(["", "wrong", INGEST_TOKEN])("does not start with the token %j", async (token) => {
    const response = await submit(await startSluice(), "/console/sign-in", { token });
    expect(response.status).toBe(401);
    expect(response.headers.has("set-cookie")).toBe(false);
  });

  test("cannot start or go on while the admin token is unset", async () => {
    const { sluice, operator } = await startSignedIn();
    sluice.env.ADMIN_TOKEN = "";
    const response = await submit(sluice, "/console/sign-in", { token: "" });
    expect(response.status).toBe(503);
    expect(await response.text()).toContain("ADMIN_TOKEN is not set");
    expect((await operator.get("/console")).status).toBe(303);
  });

  test("ends after twelve hours, whatever the browser keeps", async () => {
    const { sluice, operator } = await startSignedIn();
    sluice.advance(12 * HOUR_MS - 1);
    expect((await operator.get("/console/audit")).status).toBe(200);
    sluice.advance(1);
    expect((await operator.get("/console/audit")).status).toBe(303);
  });

  test("lasts through a rotation, and ends with its token", async () => {
    const { sluice, operator } = await startSignedIn();
    Object.assign(sluice.env, { ADMIN_TOKEN: "a-new-token", ADMIN_TOKEN_PREVIOUS: ADMIN_TOKEN });
    expect((await operator.get("/console/audit")).status).toBe(200);
    delete sluice.env.ADMIN_TOKEN_PREVIOUS;
    expect((await operator.get("/console/audit")).status).toBe(303);
  });

  test("cannot be altered, and does not open the admin API", async () => {
    const { sluice, operator } = await startSignedIn();
    const cookie = operator.cookie.replace("on-call", "someone");
    expect((await sluice.fetch("/console", { headers: { cookie } })).status).toBe(303);
    expect((await operator.get("/v1/admin/status")).status).toBe(401);
  });

  test("is needed for every page and change, and a stranger costs no query", async () => {
    const sluice = await startSluice();
    const routes = everyRoute();
    expect(routes.length).toBeGreaterThan(30);
    for (const { method, path } of routes) {
      const response = await sluice.fetch(path, { method, headers: { origin: ORIGIN } });
      expect(response.headers.get("location"), path).toMatch(/^\/console\/sign-in\?next=/);
    }
    expect(sluice.usage.calls).toBe(0);
  });

  test.each([
    ["/console/requests?status=dead", "/console/requests?status=dead"],
    ["https://elsewhere.test/console", "/console"],
    ["//elsewhere.test", "/console"],
    ["/console/\r\nx: y", "/console"],
  ])("that was asked for on the way to %j leads to %j", async (next, expected) => {
    const path = `/console/sign-in?${new URLSearchParams({ next })}`;
    const response = await submit(await startSluice(), path, { token: ADMIN_TOKEN });
    expect(response.headers.get("location")).toBe(expected);
  });
});

describe("another site", () => {
  test("cannot send any form", async () => {
    const { sluice, operator } = await startSignedIn();
    const paths = everyRoute().flatMap(({ method, path }) => (method === "POST" ? [path] : []));
    for (const path of [...paths, "/console/sources/readings/pause", "/console/sign-in"]) {
      for (const origin of ["https://other.sluice.test", "null"]) {
        const response = await operator.post(path, { reason: "x", token: ADMIN_TOKEN }, { origin });
        expect(response.status, path).toBe(403);
      }
    }
    expect((await sluice.admin("/v1/admin/audit")).entries).toEqual([]);
  });

  test("cannot frame a page, put a script in it or have it cached", async () => {
    const { operator } = await startSignedIn();
    for (const path of ["/console", "/console/sign-in", "/console/no-such-page"]) {
      const { headers } = await operator.get(path);
      expect(headers.get("content-security-policy").split("; ")).toEqual([
        "default-src 'none'",
        "script-src 'self'",
        "style-src 'self'",
        "img-src 'self'",
        "connect-src 'self'",
        "form-action 'self'",
        "base-uri 'none'",
        "frame-ancestors 'none'",
      ]);
      expect(headers.get("cache-control")).toBe("no-store");
      expect(headers.get("x-content-type-options")).toBe("nosniff");
    }
  });
});

test("every link leads to a page, on which markup stays text, and none changes anything", async () => {
  const MARKUP = `"'></textarea></pre></title><xmp onclick=x>`;
  const sluice = await startSluice(options, { secrets });
  const operator = await signIn(sluice, { name: MARKUP });
  sluice.outbound = async () => new Response(MARKUP, { status: 422 });
  const invalid = created("p2", { amountMinor: MARKUP, schemaVersion: MARKUP });
  await sluice.ingest("purchases", [created(MARKUP), changed(MARKUP, 2, "paid"), invalid]);
  await operator.change("/console/replays/preview?mode=retry", { reason: MARKUP });
  const before = await sluice.admin("/v1/admin/audit");

  const paths = new Set(["/console", `/console/search?${new URLSearchParams({ q: MARKUP })}`]);
  let timesShown = 0;
  for (const path of paths) {
    const html = await operator.open(path);
    if (/\/assets\/|\/payload$/.test(path)) continue;
    expect(html, path).not.toContain("<xmp");
    timesShown += html.split("&lt;xmp").length - 1;
    for (const linked of linksIn(html)) paths.add(linked);
  }

  expect(paths.size).toBeGreaterThan(40);
  expect(timesShown).toBeGreaterThan(40);
  expect(await sluice.admin("/v1/admin/audit")).toEqual(before);
  const tried = await operator.post("/console/sources/readings", { body: MARKUP, headers: MARKUP });
  expect(await tried.text()).not.toContain("<xmp");
});

describe("a request's page", () => {
  test("stays small with a payload of 10 MiB, which can be downloaded whole", async () => {
    const { sluice, operator } = await startSignedIn();
    const body = JSON.stringify(readings(50, { value: "<".repeat(209_000) }));
    expect(body.length).toBeGreaterThan(10_400_000);
    const { requestId } = await sluice.ingest("readings", body);

    const html = await operator.open(`/console/requests/${requestId}`);

    expect(html.length).toBeLessThan(200_000);
    const download = await operator.get(linksIn(html, "Download")[0]);
    expect(download.headers.get("content-disposition")).toMatch(/^attachment/);
    expect((await download.text()) === body).toBe(true);
  });

  test("shows each rejected item beside its reason, page by page", async () => {
    const { sluice, operator } = await startSignedIn();
    const items = readings(45).map((item, n) => (n % 2 ? { ...item, value: `bad-${n}` } : item));
    const { requestId } = await sluice.ingest("readings", items);
    const pairsIn = (html) =>
      [...html.matchAll(/>Item (\d+)<.*?\/value.*?bad-(\d+)/g)].map(([, a, b]) => `${a} ${b}`);

    const first = await operator.open(`/console/requests/${requestId.toUpperCase()}`);
    const second = await operator.open(linksIn(first, "More rejected items")[0]);

    const expected = items.flatMap((_, n) => (n % 2 ? [`${n} ${n}`] : []));
    expect([pairsIn(first), pairsIn(second)]).toEqual([expected.slice(0, 20), expected.slice(20)]);
  });

  test("says so when retention has removed the payload", async () => {
    const sluice = await startSluice();
    const { requestId } = await sluice.ingest("readings", reading());
    await sluice.runFor(15 * 24 * HOUR_MS, 15 * 24 * HOUR_MS);
    const html = await (await signIn(sluice)).open(`/console/requests/${requestId}`);
    expect(html).toContain("Retention has removed");
  });
});

test("filters read a browser's zoneless times as UTC, ignore blanks and survive paging", async () => {
  const { sluice, operator } = await startSignedIn();
  const ids = [];
  for (let minute = 0; minute < 4; minute++) {
    ids.push(await sluice.send("readings", reading(minute)));
    sluice.advance(60_000);
  }
  const idsIn = (html) => ids.filter((id) => html.includes(id));

  const first = await operator.open("/console/requests?source=&from=2026-03-02T00:01&to=&limit=2");

  expect(idsIn(first)).toEqual(ids.slice(2));
  expect(idsIn(await operator.open(linksIn(first, "Older")[0]))).toEqual([ids[1]]);
});

test.each([
  ["/console/requests?status=lost", 400, "Invalid option"],
  ["/console/requests?from=yesterday", 400, "Expected a date"],
  ["/console/requests?source=nobody", 404, "No source has this name"],
  ["/console/requests/nothing", 404, "No request has this id"],
  ["/console/deliveries/nothing/resend", 404, "No delivery has this key"],
  ["/console/replays/preview?mode=retry&sorce=readings", 400, "sorce"],
])("%s is refused with its cause", async (path, status, cause) => {
  const response = await (await startSignedIn()).operator.get(path);
  expect(response.status).toBe(status);
  expect(await response.text()).toMatch(new RegExp(`role="alert">.*${cause}`));
});

test("a failing database gives a page that says so, and a log line", async () => {
  const { sluice, operator } = await startSignedIn();
  sluice.intercept = () => Promise.reject(new Error("D1 is down"));
  const response = await operator.get("/console/requests");
  expect(response.status).toBe(503);
  expect(await response.text()).toContain("log has the cause");
  expect(sluice.logs.at(-1)).toMatchObject({ event: "console_failed", reason: "D1 is down" });
});

describe("an operator", () => {
  test("sees what holds a call up, tries it now, and follows it to its reply and back", async () => {
    const { sluice, operator } = await startSignedIn();
    expect(await operator.open("/console")).not.toContain("ingest/crm-replies");
    expect(await operator.open("/console/destinations/crm/try-now")).toContain("Nothing to try");
    sluice.env.CRM_URL = "https://crm.test";
    const statuses = [500, 504];
    sluice.outbound = async () => Response.json({ id: "c7" }, { status: statuses.shift() ?? 200 });
    const pages = [];
    for (const event of [
      saved("7", 1, []),
      patched("7", 2, { status: "paid" }),
      patched("7", 3, { status: "sent" }),
    ]) {
      const [{ key }] = (await sluice.ingest("orders", event)).deliveries;
      pages.push(`/console/deliveries/${key}`);
    }
    const [dropped, retrying, blocked] = pages;
    expect(await operator.open(dropped)).toContain(`Dropped for</dt><dd><a href="${retrying}"`);
    const waiting = await operator.open(blocked);
    expect(waiting).toContain(`Blocked by</dt><dd><a href="${retrying}"`);
    expect(waiting).toMatch(/<code>PUT \/orders\/7<\/code>.*Order key<\/dt><dd><code>7</);

    const [tryNow] = linksIn(await operator.open("/console/destinations/crm"), "Try now");
    expect(await operator.change(tryNow)).toContain("retry forward.");
    const [, reply] = /Reply<\/dt><dd><a href="([^"]+)"/.exec(await operator.open(blocked));
    expect(linksIn(await operator.open(reply))).toEqual(
      expect.arrayContaining([blocked, "/console/search?q=7-3"]),
    );
    const timeline = await operator.open("/console/search?q=7");
    for (const text of ["It is the reply to", "It was dropped for"]) {
      expect(timeline).toContain(text);
    }
    const source = await operator.open("/console/sources/crm-replies");
    expect(linksIn(source)).toContain("/console/destinations/crm");
    expect(source).not.toContain("/v1/ingest");
    const previewed = await operator.post("/console/sources/orders", {
      body: JSON.stringify(saved("8", 1, [])),
    });
    expect(await previewed.text()).toMatch(/send crm PUT \/orders\/8 .* \(order key 8\)/);
  });

  test("tries a source's retrying requests now", async () => {
    const { sluice, operator } = await startSignedIn();
    sluice.intercept = failing(writesUserTable, { times: Infinity });
    const { requestId, status } = await sluice.ingest("readings", readings(1));
    expect(status).toBe("retrying");
    sluice.intercept = passThrough;
    const [tryNow] = linksIn(await operator.open("/console/sources/readings"), "Try now");
    await operator.change(tryNow);
    expect((await sluice.receipt(requestId)).status).toBe("succeeded");
  });

  test("pauses and resumes, with a reason and under the name given at sign-in", async () => {
    const { sluice, operator } = await startSignedIn();
    const unexplained = await operator.post("/console/sources/readings/pause", { reason: " " });
    expect(await unexplained.text()).toContain("needs a reason");

    await operator.change("/console/sources/readings/pause", { reason: "a migration" });
    const { requestId, status } = await sluice.ingest("readings", reading());
    await operator.change("/console/sources/readings/resume");

    expect([status, (await sluice.receipt(requestId)).status]).toEqual(["queued", "succeeded"]);
    expect((await sluice.admin("/v1/admin/audit")).entries).toMatchObject([
      { action: "resume", actor: "on-call" },
      { action: "pause", actor: "on-call", subject: "source readings", reason: "a migration" },
    ]);
  });

  test("edits a rejected item, and loses nothing typed to a slip", async () => {
    const { sluice, operator } = await startSignedIn();
    const { requestId } = await sluice.ingest("readings", [reading(0, { value: "n/a" })]);
    const path = `/console/requests/${requestId}/items/0/resubmit`;

    const slip = await operator.post(path, { edit: "{half-typed", reason: "my reason" });
    expect(slip.status).toBe(400);
    expect(await slip.text()).toMatch(/>{half-typed<\/textarea>.*value="my reason"/s);
    const edit = JSON.stringify(reading(0, { value: 7 }), null, 2).replaceAll("\n", "\r\n");
    const { revision } = hiddenFieldsIn(await operator.open(path));
    const previewed = await operator.post(path, { edit, revision, review: "1" });
    await operator.change(path, { edit, ...hiddenFieldsIn(await previewed.text()) });

    expect(await sluice.sql("SELECT value FROM readings")).toEqual([{ value: 7 }]);
  });

  test("discards an item, then the rest of its group, but none that came after the question", async () => {
    const { sluice, operator } = await startSignedIn();
    const items = [...readings(3, { value: "n/a" }), reading(9, { at: "noon" })];
    const { requestId } = await sluice.ingest("readings", items);

    const list = await operator.change(`/console/requests/${requestId}/items/0/discard`);
    const [largest] = linksIn(list, "Discard all");
    const question = await operator.open(largest);
    expect(question).toContain("Discard 2 items?");
    sluice.advance(1000);
    await sluice.ingest("readings", reading(4, { value: "n/a" }));
    await operator.post(largest, { reason: "a test", ...hiddenFieldsIn(question) });

    const { groups } = await sluice.admin("/v1/admin/dead-letters");
    expect(groups).toMatchObject([
      { count: 1, cause: expect.stringContaining("/at") },
      { count: 1, cause: expect.stringContaining("/value") },
    ]);
  });

  test("finds a held snapshot by its alert, and confirms it", async () => {
    const { sluice, operator } = await startSignedIn();
    await sluice.ingest("products", [product("a")]);
    const { requestId } = await sluice.ingest("products", []);
    await sluice.tick();
    const [list] = linksIn(await operator.open("/console"), "Held snapshots");
    expect(await operator.open(list)).toContain("lacks 1 of the 1 rows");

    expect(await operator.change(`/console/requests/${requestId}/confirm`)).toContain(
      "Snapshot: done",
    );
    expect(await sluice.sql("SELECT id FROM products")).toEqual([]);
  });

  test("retries one dead request and discards another", async () => {
    const { sluice, operator } = await startSignedIn();
    await sluice.sql("ALTER TABLE readings RENAME TO elsewhere");
    const ids = [
      await sluice.send("readings", reading(1)),
      await sluice.send("readings", reading(2)),
    ];
    await sluice.runFor(2 * HOUR_MS, HOUR_MS / 4);
    await sluice.sql("ALTER TABLE elsewhere RENAME TO readings");
    const [kept, dropped] = await Promise.all(
      ids.map((id) => operator.open(`/console/requests/${id}`)),
    );

    await operator.change(linksIn(kept, "Retry")[0]);
    const list = await operator.change(linksIn(dropped, "Discard")[0]);

    expect(list).toContain("No dead letters");
    expect(await operator.open(`/console/requests/${ids[1]}`)).toContain("has discarded it");
    expect(await sluice.sql("SELECT value FROM readings")).toEqual([{ value: 1 }]);
  });

  test("resends a dead delivery with its key", async () => {
    const { sluice, operator } = await startSignedIn();
    const keys = [];
    sluice.outbound = async ({ headers }) =>
      new Response("", { status: keys.push(headers.get("idempotency-key")) === 1 ? 422 : 200 });
    const events = [created("p1"), changed("p1", 2, "paid")];
    const { requestId, deliveries } = await sluice.ingest("purchases", events);

    await operator.change(`/console/deliveries/${deliveries[0].key}/resend`);

    expect(keys).toEqual([keys[0], keys[0]]);
    expect((await sluice.receipt(requestId)).deliveries).toMatchObject([{ status: "delivered" }]);
  });

  test("resends a group of deliveries that takes two transactions, each once", async () => {
    const { sluice, operator } = await startSignedIn();
    const ids = Array.from({ length: 252 }, (_, n) => `p${n}`);
    const events = ids.flatMap((id) => [created(id), changed(id, 2, "paid")]);
    sluice.outbound = async (request) =>
      new Response("", { status: (await request.json()).purchaseId === "p0" ? 400 : 422 });
    await sluice.ingest("purchases", events);
    const called = [];
    sluice.outbound = async (request) =>
      Response.json(called.push((await request.json()).purchaseId));

    await operator.change(linksIn(await operator.open("/console/dead-letters"), "Resend all")[0]);

    expect(called.sort()).toEqual(ids.slice(1).sort());
    const { entries } = await sluice.admin("/v1/admin/audit");
    expect(entries.map(({ details }) => details.count)).toEqual([1, 250]);
  });

  test("is offered an item to edit with every digit, or a broken line as it is", async () => {
    const { sluice, operator } = await startSignedIn();
    const body = '{"deviceId":9007199254740993}\n{"deviceId":';
    const headers = { "content-type": "application/x-ndjson" };
    const { requestId } = await sluice.ingest("readings", body, headers);
    const formOf = (index) =>
      operator.open(`/console/requests/${requestId}/items/${index}/resubmit`);

    expect(await formOf(0)).toContain("{\n  &quot;deviceId&quot;: 9007199254740993\n}</textarea>");
    expect(await formOf(1)).toContain(">{&quot;deviceId&quot;:</textarea>");
  });

  test("cancels a replay", async () => {
    const { sluice, operator } = await startSignedIn();
    await sluice.ingest("readings", reading());
    const path = "/console/replays/preview?mode=rebuild";
    const shown = hiddenFieldsIn(await operator.open(path));
    const started = await operator.post(path, { ...shown, reason: "x" });

    const html = await operator.change(`${started.headers.get("location")}/cancel`);

    expect(html).toContain(">cancelled<");
  });

  test("previews the example on a source's page, and nothing is written", async () => {
    const { sluice, operator } = await startSignedIn();
    for (const name of ["readings", "purchases"]) {
      const form = await operator.open(`/console/sources/${name}`);
      const [body, headers] = [...form.matchAll(/<textarea[^>]*>([^<]*)/g)].map(([, text]) =>
        text.replaceAll("&quot;", '"'),
      );
      const result = await operator.post(`/console/sources/${name}`, { body, headers });
      expect(await result.text(), name).toContain('<span class="badge good">applied</span>');
    }
    expect(sluice.usage.rowsWritten).toBe(0);
  });
});

test("under `basePath`, every link, form, asset, redirect and cookie stays within it", async () => {
  const sluice = await startSluice(options, { secrets });
  await sluice.ingest("readings", [reading(1), ...Array(30).fill({})]);
  sluice.deploy({ ...options, basePath: "/inbox" });

  const asked = await sluice.fetch("/inbox/console/requests?source=readings");
  const signedIn = await submit(sluice, asked.headers.get("location"), { token: ADMIN_TOKEN });
  expect(signedIn.headers.get("location")).toBe("/inbox/console/requests?source=readings");
  const [cookie, ...attributes] = signedIn.headers.get("set-cookie").split("; ");
  expect(attributes).toContain("Path=/inbox/console");

  const addresses = new Set(["/inbox/console"]);
  const kinds = new Set();
  let everything = "";
  for (const address of addresses) {
    const kind = address.replace(/=[^&]*|\d+$/g, "");
    if (kinds.has(kind) || address.endsWith("/sign-out")) continue;
    kinds.add(kind);
    const page = await sluice.fetch(address, { headers: { cookie } });
    const html = await page.text();
    expect([200, 400], address).toContain(page.status);
    everything += html;
    for (const [, found] of html.matchAll(/(?:href|src|action)="(\/[^"]*)"/g)) {
      expect(found).not.toContain("&amp;amp;");
      addresses.add(found.replaceAll("&amp;", "&"));
    }
  }
  expect([...addresses].filter((address) => !address.startsWith("/inbox/console"))).toEqual([]);
  expect([...addresses].join()).toMatch(/assets\/console\.css.*cursor=/);
  expect(everything).toContain(`${ORIGIN}/inbox/v1/ingest/readings`);
  const signedOut = await submit(sluice, "/inbox/console/sign-out", {}, { cookie });
  expect(signedOut.headers.get("set-cookie")).toContain("Path=/inbox/console");
});
