import { expect, test } from "vitest";
import { options } from "../../src/app/options.ts";
import { failing, passThrough } from "../support/bindings.ts";
import { writes } from "../support/calls.ts";
import { startSluice } from "../support/harness.ts";
import { readOpenApi } from "../support/openapi.ts";
import { changed, created, reading } from "../support/samples.ts";

const secrets = {
  ACCOUNTING_URL: "https://accounting.test/entries",
  ACCOUNTING_SECRET: `whsec_${btoa("a secret for the tests of OpenAPI")}`,
};

test("the real answers of every route match the OpenAPI document", async () => {
  const { readings, purchases, products, orders, meters } = options.sources;
  const app = {
    ...options,
    sources: {
      readings: { ...readings, successStatus: 200 },
      purchases,
      products,
      orders,
      meters,
      replies: options.sources["crm-replies"],
    },
  };
  const sluice = await startSluice(app, { secrets });
  const document = await sluice.admin("/openapi.json");
  const { operations, faultsOf } = readOpenApi(document);
  const answered = new Set();
  const fetch = sluice.fetch.bind(sluice);
  sluice.fetch = async (url, init = {}) => {
    const response = await fetch(url, init);
    const operation = operations.find(
      ({ path, method }) =>
        method === (init.method ?? "GET").toLowerCase() &&
        new RegExp(`^${path.replace(/\{\w+\}/g, "[^/?]+")}(\\?|$)`).test(url),
    );
    const { responses } = document.paths[operation.path][operation.method];
    const status = response.status in responses ? response.status : "default";
    const [type] = response.headers.get("content-type").split(";");
    const body = await response.clone()[type.endsWith("json") ? "json" : "text"]();
    expect(faultsOf(body, operation, "responses", status, "content", type), url).toEqual([]);
    if (response.ok) answered.add(operation);
    return response;
  };

  await useEveryRoute(sluice);

  expect(operations.filter((operation) => !answered.has(operation))).toEqual([]);
});

async function useEveryRoute(sluice) {
  const get = (path) => sluice.admin(`/v1/admin/${path}`);
  const change = (path, body) => sluice.admin(`/v1/admin/${path}`, { reason: "a test", ...body });

  sluice.outbound = async () => new Response("no", { status: 400 });
  const bad = (id) => created(id, { amountMinor: "much" });
  const events = [
    ...["1", "2", "3"].map(bad),
    ...["7", "8"].flatMap((id) => [created(id), changed(id, 2, "paid")]),
    changed("9", 2, "approved"),
  ];
  await sluice.admin("/v1/admin/sources/purchases/preview", events);
  const { requestId, deliveries } = await sluice.ingest("purchases", events);
  sluice.intercept = failing(writes("readings"), { times: Infinity });
  const dead = await sluice.ingest("readings", reading());
  await sluice.runFor(4 * 3_600_000, 3_600_000);
  sluice.intercept = passThrough;

  const exported = [created("7"), created("10"), bad("11")];
  await sluice.admin("/v1/admin/sources/purchases/reconcile?table=purchases", exported);
  const { probe } = await sluice.admin("/v1/admin/doctor/probes", {});
  await sluice.fetch("/health");
  await sluice.adminFetch("/metrics");
  const request = `requests/${requestId}`;
  const [first, second] = deliveries.map(({ key }) => `deliveries/${encodeURIComponent(key)}`);
  const [{ kind, name, cause }] = (await get("dead-letters?kind=item")).groups;
  for (const path of [
    ...[
      "status",
      "sources",
      "requests",
      "deliveries",
      "blocked-keys",
      first,
      `doctor?probe=${probe}`,
    ],
    ...[`trace?q=${requestId}`, "trace/row?table=purchases&key=7"],
    ...[`${request}/payload`, `${request}/items/0`],
    `dead-letters/entries?${new URLSearchParams({ kind, name, cause })}`,
  ]) {
    await get(path);
  }

  await change(`${request}/items/0/discard`);
  await change(`${request}/items/1/resubmit`, { edit: JSON.stringify(created("2")) });
  await sluice.drain();
  await change("dead-letters/discard", { kind, name, cause });
  await change("dead-letters/resend", { kind: "delivery", name: "accounting", cause: "none" });
  await change(`requests/${dead.requestId}/discard`);
  await change(`${first}/discard`);
  await change(`${second}/resend`);
  await change(`${second}/mark-delivered`);
  await change("rows/reset-stamp", { table: "purchases", key: "7" });
  await change("pause", { kind: "source", name: "readings" });
  await change("resume", { kind: "source", name: "readings" });
  await change("try-now", { kind: "source", name: "readings" });
  await sluice.admin("/v1/admin/sources/products/preview", []);
  for (const verb of ["dismiss", "confirm"]) {
    const held = await sluice.ingest("products", []);
    await get("snapshots");
    await change(`snapshots/${held.requestId}/${verb}`);
  }
  await change("replays", { mode: "rebuild", dryRun: true });
  const { replay } = await change("replays", { mode: "rebuild" });
  await change(`replays/${replay.replayId}/cancel`);
  for (const path of ["replays", `replays/${replay.replayId}`, "audit"]) await get(path);
  await sluice.ingest("orders", { type: "order.viewed", eventId: "1", customerId: "7" });
  await change("erasures", { subject: "7", dryRun: true });
  const { erasure } = await change("erasures", { subject: "7" });
  await sluice.drain();
  for (const path of ["erasures", `erasures/${erasure.erasureId}`]) await get(path);
  await change("erasures/lift", { subject: "7" });
  const { keyId, headers } = await sluice.issueKey("acme");
  await sluice.send("meters", { records: [reading()] }, headers);
  await sluice.drain();
  for (const path of ["keys", "requests?tenant=acme"]) await get(path);
  await change(`keys/${keyId}/revoke`);

  sluice.advance(3_600_000);
  const refusals = [
    await sluice.fetch("/health"),
    await sluice.fetch("/v1/admin/status"),
    await sluice.post("readings", "{"),
    await sluice.adminFetch("/v1/admin/replays", {}),
  ];
  expect(refusals.map(({ status }) => status)).toEqual([503, 401, 400, 400]);
}
