import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { sign } from "@octokit/webhooks-methods";
import { Webhook } from "standardwebhooks";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { checksumsOf } from "../../scripts/release-checksums.mjs";
import { httpSurface } from "../support/http-surface.ts";
import { buildProject, startWorker, TOKEN } from "../support/local-worker.ts";
import { RELEASES, readReleased, VERSIONS } from "../support/releases.ts";
import { linesOf, missing } from "../support/surface.ts";

// If one of these fails, a user's program has broken. Change the library, never test/releases.

const GITHUB_WEBHOOK_SECRET = "secret-for-github";
const ACCOUNTING_SECRET = `whsec_${btoa("secret-for-accounting")}`;
const PATIENCE = { timeout: 60_000, interval: 100 };

test("the first release is among the frozen ones", () => {
  expect(VERSIONS).toContain("1.0.0");
});

test.for(VERSIONS)("the files of %s are as they were frozen", (version) => {
  const folder = `${RELEASES}/${version}`;
  expect(checksumsOf(folder)).toBe(readFileSync(`${folder}.sha256`, "utf8"));
});

test("each release's options and example app compile against today's library", () => {
  const { status, stdout } = spawnSync("npx", ["tsc", "--project", RELEASES], { encoding: "utf8" });
  expect({ status, stdout }).toEqual({ status: 0, stdout: "" });
});

describe.for(VERSIONS)("the example app of %s, on today's library", (version) => {
  const bookings = [];
  const accounting = createServer(async (request, response) => {
    bookings.push({ body: await text(request), headers: request.headers });
    response.end();
  });
  let worker = null;

  beforeAll(async () => {
    await once(accounting.listen(0, "127.0.0.1"), "listening");
    const ACCOUNTING_URL = `http://127.0.0.1:${accounting.address().port}`;
    const variables = { GITHUB_WEBHOOK_SECRET, ACCOUNTING_SECRET, ACCOUNTING_URL };
    const project = `${RELEASES}/${version}/example`;
    worker = await startWorker(buildProject(project), { project, variables });
  }, PATIENCE.timeout);

  afterAll(async () => {
    await worker?.stop();
    accounting.close();
  });

  async function call(path, init = {}) {
    const headers = { authorization: `Bearer ${TOKEN}` };
    return (await fetch(new URL(path, worker.url), { headers, ...init })).json();
  }

  /** Posts a body, and waits until the real queue's consumer has applied it. */
  async function ingest(source, body, init = {}) {
    const { requestId } = await call(`/v1/ingest/${source}`, { method: "POST", body, ...init });
    const receipt = () => call(`/v1/requests/${requestId}`);
    await expect.poll(receipt, PATIENCE).toMatchObject({ status: "succeeded" });
    return requestId;
  }

  const rowsOf = async (table) => (await worker.sql(`SELECT * FROM ${table}`)).results;

  test("has every route, parameter and field of that release", async () => {
    const promised = linesOf(readReleased(version, "http.txt"));
    expect(missing(promised, httpSurface(await call("/openapi.json")))).toEqual([]);
  });

  test("stores a reading, and traces its row to the request", async () => {
    const reading = { deviceId: "pump-1", at: "2026-03-01T11:00:00+01:00", value: 21.5 };
    const requestId = await ingest("readings", JSON.stringify({ records: [reading] }));

    expect(await rowsOf("readings")).toMatchObject([
      { device_id: "pump-1", at: "2026-03-01T10:00:00+00:00", value: 21.5, label: null },
    ]);
    const query = "table=readings&key=device_id=pump-1&key=at=2026-03-01T10:00:00Z";
    expect(await call(`/v1/admin/trace/row?${query}`)).toMatchObject({
      table: "readings",
      writers: [{ action: "write", source: "readings", requestId, index: 0 }],
    });
  });

  test("books a paid purchase once, and tells accounting", async () => {
    const purchase = { schemaVersion: 2, purchaseId: "p1", customerId: "c1", amountMinor: 2550 };
    const paid = { ...purchase, type: "purchase.status_changed", status: "paid" };
    const events = [
      { ...purchase, type: "purchase.created", eventId: "e1", sequence: 1 },
      { ...paid, eventId: "e2", sequence: 2 },
      { ...paid, eventId: "e3", sequence: 3 },
    ];
    await ingest("purchases", JSON.stringify(events));

    expect(await rowsOf("purchases")).toMatchObject([{ id: "p1", status: "paid" }]);
    expect(await rowsOf("accounting_entries")).toEqual([{ purchase_id: "p1", amount_minor: 2550 }]);
    expect(await rowsOf("bonus_balances")).toEqual([{ customer_id: "c1", points: 25 }]);
    await expect.poll(() => bookings, PATIENCE).toHaveLength(1);
    const [{ body, headers }] = bookings;
    const verified = new Webhook(ACCOUNTING_SECRET).verify(body, headers);
    expect(verified).toEqual({ purchaseId: "p1", amountMinor: 2550 });
  });

  test("stores an issue that GitHub signed", async () => {
    const issue = { id: 7, number: 1, title: "A leak", state: "open" };
    const body = JSON.stringify({
      action: "opened",
      repository: { full_name: "example/pumps" },
      issue: { ...issue, updated_at: "2026-03-01T10:00:00Z" },
    });
    const headers = {
      "x-hub-signature-256": await sign(GITHUB_WEBHOOK_SECRET, body),
      "x-github-delivery": "delivery-1",
      "x-github-event": "issues",
    };
    await ingest("github", body, { headers });

    expect(await rowsOf("github_issues")).toMatchObject([{ ...issue, id: "7" }]);
  });

  test("has doctor find each table that its migrations made, and no fault", async () => {
    const { findings } = await call("/v1/admin/doctor");
    const targets = findings.filter(({ check }) => check === "target");
    const { results } = await worker.sql(
      "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sluice_*' AND name NOT GLOB '_*' AND name NOT GLOB 'sqlite_*'",
    );
    expect(results).toContainEqual({ name: "readings" });
    expect(targets.map(({ subject, status }) => `${subject}: ${status}`).sort()).toEqual(
      results.map(({ name }) => `${name}: ok`).sort(),
    );
    expect(findings.filter(({ status }) => status === "failed")).toEqual([]);
  });
});
