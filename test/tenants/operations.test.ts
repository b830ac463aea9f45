import { describe, expect, test } from "vitest";
import { passThrough } from "../support/bindings.ts";
import { startSluice } from "../support/harness.ts";
import { as, billing, down, reading, spread, startBilling } from "../support/tenants.ts";

const reason = "A test";
const TENANTS = ["a", "b", "c", "d"];

/** Tenants a and d live in DB, b in DB_2 and c in DB_3. Each has sent two requests with a bad item. */
async function startWithRejections() {
  const sluice = await startSluice(spread(3));
  const keys = {};
  for (const tenant of TENANTS) keys[tenant] = await sluice.issueKey(tenant);
  const send = (tenant, body = [reading(1), { ...reading(1), value: "high" }]) => {
    sluice.advance(1000);
    return sluice.send("meters", body, keys[tenant].headers);
  };
  const ids = [];
  for (const tenant of [...TENANTS, ...TENANTS]) ids.push(await send(tenant));
  await sluice.drain();
  const [{ kind, name, cause }] = (await sluice.admin("/v1/admin/dead-letters")).groups;
  return { sluice, send, ids, group: { kind, name, cause } };
}

async function allPages(sluice, path: string, list: string) {
  const entries = [];
  for (let cursor = ""; cursor !== null; ) {
    const page = await sluice.admin(`${path}&limit=3${cursor && `&cursor=${cursor}`}`);
    entries.push(...page[list]);
    cursor = page.nextCursor;
  }
  return entries;
}

const deadLetters = async (sluice, query = "") =>
  (await sluice.admin(`/v1/admin/dead-letters?${query}`)).groups.map(({ count }) => count);

test("lists show one deployment in order, or one tenant, and name a database that is away", async () => {
  const { sluice, send, ids, group } = await startWithRejections();
  const idsIn = async (path, list) =>
    (await allPages(sluice, path, list)).map(({ requestId }) => requestId);
  const entries = `/v1/admin/dead-letters/entries?${new URLSearchParams(group)}`;

  expect(await idsIn("/v1/admin/requests?", "requests")).toEqual(ids.toReversed());
  expect(await idsIn("/v1/admin/requests?tenant=d", "requests")).toEqual([ids[7], ids[3]]);
  expect(await idsIn("/v1/admin/requests?tenant=d&status=partial", "requests")).toEqual([
    ids[7],
    ids[3],
  ]);
  expect(await idsIn(entries, "deadLetters")).toEqual(ids);
  expect(await idsIn(`${entries}&tenant=a`, "deadLetters")).toEqual([ids[0], ids[4]]);
  expect(await deadLetters(sluice)).toEqual([8]);
  expect(await deadLetters(sluice, "tenant=a")).toEqual([2]);
  expect(await allPages(sluice, "/v1/admin/audit?", "entries")).toHaveLength(4);
  expect(await allPages(sluice, "/v1/admin/keys?", "keys")).toHaveLength(4);
  expect(await allPages(sluice, "/v1/admin/keys?tenant=c", "keys")).toMatchObject([
    { tenant: "c", database: "DB_3", status: "active" },
  ]);
  expect((await sluice.adminFetch("/v1/admin/requests?tenant=A")).status).toBe(404);

  const { latest } = await sluice.admin("/v1/admin/requests");
  const later = [await send("c"), await send("b"), await send("a")];
  sluice.intercept = down("DB_2");
  const during = await sluice.admin(`/v1/admin/requests?since=${latest}`);
  expect(during).toMatchObject({
    requests: [{ requestId: later[0] }, { requestId: later[2] }],
    unreachable: ["DB_2"],
  });
  expect(await sluice.admin("/v1/admin/dead-letters")).toMatchObject({
    groups: [{ count: 6 }],
    unreachable: ["DB_2"],
  });
  sluice.intercept = passThrough;
  expect((await sluice.admin(`/v1/admin/requests?since=${during.latest}`)).requests).toMatchObject([
    { requestId: later[1] },
  ]);
});

test("a group is discarded for one tenant or for all, and never past what was confirmed", async () => {
  const { sluice, group } = await startWithRejections();
  const discard = (more) =>
    sluice.adminFetch("/v1/admin/dead-letters/discard", { ...group, reason, ...more });

  expect(await (await discard({ tenant: "a" })).json()).toEqual({ discarded: 2, hasMore: false });
  expect((await discard({ atMost: 5 })).status).toBe(409);
  sluice.intercept = down("DB_3");
  expect(await (await discard({ atMost: 6 })).json()).toEqual({
    discarded: 4,
    hasMore: false,
    unreachable: ["DB_3"],
  });

  sluice.intercept = passThrough;
  expect(await deadLetters(sluice)).toEqual([2]);
});

describe("a replay", () => {
  const start = (sluice, more) =>
    sluice.admin("/v1/admin/replays", { mode: "rebuild", reason, ...more });
  const rowsIn = async (sluice) => {
    const all = Object.keys(sluice.databases).map((name) =>
      sluice.sqlIn(name, "SELECT tenant FROM meter_readings"),
    );
    return (await Promise.all(all))
      .flat()
      .map(({ tenant }) => tenant)
      .sort();
  };
  const startEmptied = async () => {
    const started = await startWithRejections();
    for (const name of Object.keys(started.sluice.databases))
      await started.sluice.sqlIn(name, "DELETE FROM meter_readings");
    return started;
  };

  test("of one tenant leaves the others alone, and one of all shows as one", async () => {
    const { sluice, send } = await startEmptied();
    await start(sluice, { tenant: "d" });
    await sluice.runFor(60_000);
    expect(await rowsIn(sluice)).toEqual(["d"]);

    const { preview, confirmation } = await start(sluice, { dryRun: true });
    await send("c", [reading(2, "late")]);
    await sluice.drain();
    const { replay } = await start(sluice, { confirmation });
    expect(await start(sluice, { confirmation })).toMatchObject({ isRepeat: true });
    await sluice.runFor(60_000);

    expect(preview).toMatchObject({ requests: 8, items: 16, sample: { items: 16 } });
    expect(await rowsIn(sluice)).toEqual(["a", "b", "c", "c", "d"]);
    const whole = {
      replayId: replay.replayId,
      status: "finished",
      done: { requests: 8, items: 16 },
    };
    expect((await sluice.admin("/v1/admin/replays")).replays).toMatchObject([
      whole,
      { tenant: "d" },
    ]);
    sluice.intercept = down("DB_2");
    expect(await sluice.admin(`/v1/admin/replays/${replay.replayId}`)).toMatchObject({
      status: "running",
      error: expect.stringContaining("DB_2"),
    });
  });

  test("that never began in one database has failed", async () => {
    const { sluice } = await startEmptied();
    const starts = (call) => call.statements.some(({ table }) => table === "sluice_replays");
    sluice.intercept = (call, proceed) => (starts(call) ? down("DB_3")(call, proceed) : proceed());
    await expect(start(sluice, {})).rejects.toThrow(/No answer came from DB_3/);
    sluice.intercept = passThrough;

    await sluice.runFor(60_000);

    expect((await sluice.admin("/v1/admin/replays")).replays).toMatchObject([
      { status: "failed", error: "It never began in DB_3. Start it again." },
    ]);
  });

  test("is cancelled in every database", async () => {
    const { sluice } = await startEmptied();
    const { replay } = await start(sluice, {});

    const cancelled = await sluice.admin(`/v1/admin/replays/${replay.replayId}/cancel`, { reason });
    await sluice.runFor(60_000);

    expect(cancelled.status).toBe("cancelled");
    expect(await rowsIn(sluice)).toEqual([]);
  });
});

test("a pause holds one tenant, or a source in every database", async () => {
  const { sluice, send } = await startWithRejections();
  const change = (action, more = {}) =>
    sluice.admin(`/v1/admin/${action}`, { kind: "source", name: "meters", reason, ...more });
  const statusesOf = async (ids) => {
    await sluice.drain();
    return Promise.all(ids.map(async (id) => (await sluice.receipt(id)).status));
  };

  await change("pause", { tenant: "a" });
  const first = [await send("a"), await send("d")];
  expect(await statusesOf(first)).toEqual(["queued", "partial"]);

  await change("pause");
  const second = [await send("b"), await send("c")];
  expect(await change("resume", { tenant: "a" })).toMatchObject({ changed: true, paused: true });
  expect(await statusesOf([first[0], ...second])).toEqual(["queued", "queued", "queued"]);

  await change("resume");
  expect(await statusesOf([first[0], ...second])).toEqual(["partial", "partial", "partial"]);
});

test("a preview and a reconcile see one tenant's rows, in its own database", async () => {
  const { sluice } = await startWithRejections();
  const attempt = (action, query) =>
    sluice.adminFetch(`/v1/admin/sources/meters/${action}?${query}`, [reading(1)]);

  for (const tenant of ["b", "d"]) {
    const reconciled = await (
      await attempt("reconcile", `tenant=${tenant}&table=meter_readings`)
    ).json();
    expect(reconciled).toMatchObject({ clean: true });
  }
  expect((await (await attempt("preview", "tenant=new")).json()).items).toMatchObject([
    { outcome: "applied", rows: [{ key: { tenant: "new" } }] },
  ]);
  expect((await attempt("preview", "")).status).toBe(400);
  expect(await sluice.sql("SELECT name FROM sluice_placements WHERE name = 'new'")).toEqual([]);
});

test("a delivery is found and repaired in whichever database has it", async () => {
  const sluice = await startBilling(spread(2, {}, billing));
  const succeed = sluice.outbound;
  sluice.outbound = async () => new Response("No", { status: 422 });
  for (const tenant of ["a", "b"])
    await sluice.ingest("invoices", { eventId: "e", id: "7", paid: 5 }, as(tenant));
  const { deliveries } = await sluice.admin("/v1/admin/deliveries?tenant=b");
  expect(deliveries).toMatchObject([{ tenant: "b", status: "dead" }]);
  sluice.outbound = succeed;

  await sluice.admin(`/v1/admin/deliveries/${deliveries[0].key}/resend`, { reason });
  await sluice.runFor(60_000);

  expect(await sluice.sqlIn("DB_2", "SELECT org, remote_id FROM org_invoices")).toEqual([
    { org: "b", remote_id: "of b" },
  ]);
  sluice.intercept = down("DB_2");
  expect((await sluice.adminFetch(`/v1/admin/deliveries/${deliveries[0].key}`)).status).toBe(503);
});
