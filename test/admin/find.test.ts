import { describe, expect, test } from "vitest";
import { options } from "../../src/app/options.ts";
import { MINUTE_MS } from "../../src/base/time.ts";
import { resolveConfig } from "../../src/define/config.ts";
import { createApp } from "../../src/worker/http.ts";
import { ADMIN_TOKEN, INGEST_TOKEN, startSluice } from "../support/harness.ts";
import { seedHistory } from "../support/history.ts";
import { deadLetterGroups, REASON, refusal, replay, sendToDie } from "../support/operator.ts";
import { startOrders, status } from "../support/orders.ts";
import { changed, created, reading, readings } from "../support/samples.ts";

/** Every row of a list, read two at a time. */
async function pageThrough(sluice, list, field, query = {}) {
  const rows = [];
  let cursor = null;
  do {
    const search = new URLSearchParams({ ...query, limit: "2", ...(cursor && { cursor }) });
    const page = await sluice.admin(`/v1/admin/${list}?${search}`);
    rows.push(...page[field]);
    cursor = page.nextCursor;
  } while (cursor);
  return rows;
}

describe("lists", () => {
  test("requests come newest first, each once, by source, status and time", async () => {
    const sluice = await startSluice();
    const all = [];
    for (let n = 0; n < 9; n++) {
      const [source, body] = n % 2 ? ["purchases", created(`p${n}`)] : ["readings", reading(n)];
      all.unshift(await sluice.ingest(source, n % 3 ? body : {}));
      // Several share a millisecond, so time alone could not page them.
      if (n % 4 === 3) sluice.advance(MINUTE_MS);
    }
    const expectList = async (query, isListed) => {
      const listed = await pageThrough(sluice, "requests", "requests", query);
      const idsOf = (requests) => requests.map(({ requestId }) => requestId);
      expect(idsOf(listed)).toEqual(idsOf(all.filter(isListed)));
    };

    await expectList({}, () => true);
    await expectList({ source: "Readings" }, ({ source }) => source === "readings");
    await expectList({ status: "FAILED, dead" }, ({ status }) => status === "failed");
    await expectList(
      { from: "2026-03-02T05:01:00+05:00", to: "2026-03-02 00:02:00z" },
      ({ receivedAt }) => receivedAt === "2026-03-02T00:01:00.000Z",
    );
  });

  test("following new requests misses none", async () => {
    const sluice = await startSluice();
    await sluice.send("readings", reading());
    let { latest } = await sluice.admin("/v1/admin/requests");
    const sent = [];
    for (const item of readings(3)) sent.push(await sluice.send("readings", item));
    const seen = [];
    for (let polls = 0; polls < 3; polls++) {
      const page = await sluice.admin(`/v1/admin/requests?since=${latest}&limit=2`);
      seen.push(...page.requests.map(({ requestId }) => requestId));
      latest = page.latest;
    }
    expect(seen).toEqual(sent);
  });

  test("dead letters group by cause, whatever values they quote", async () => {
    const sluice = await startSluice();
    const impossible = [29, 30, 31].map((day) => reading(0, { at: `2026-02-${day}T10:00:00Z` }));
    const first = await sluice.ingest("readings", [reading(), ...impossible]);
    const second = await sluice.ingest("readings", [impossible[0], reading(1, { value: null })]);
    const dead = await sendToDie(sluice, "purchases", created("p1"));
    const groups = await pageThrough(sluice, "dead-letters", "groups");
    const entriesOf = ({ kind, name, cause }) =>
      pageThrough(sluice, "dead-letters/entries", "deadLetters", { kind, name, cause });

    expect(groups).toMatchObject([
      {
        kind: "item",
        name: "readings",
        count: 4,
        cause: expect.stringMatching(/^invalid at \/at/),
      },
      { kind: "item", name: "readings", count: 1 },
      { kind: "request", name: "purchases", count: 1, cause: "D1_ERROR: outage" },
    ]);
    expect((await entriesOf(groups[0])).map(({ requestId, index }) => [requestId, index])).toEqual([
      ...[1, 2, 3].map((index) => [first.requestId, index]),
      [second.requestId, 0],
    ]);
    expect(await entriesOf(groups[2])).toMatchObject([{ requestId: dead }]);
    expect(await deadLetterGroups(sluice, "?source=purchases")).toEqual([groups[2]]);
    expect(await deadLetterGroups(sluice, "?from=2026-03-03T00:00:00Z")).toEqual([]);
  });

  test("deliveries are found by destination and status, and dead ones by answer", async () => {
    const orders = await startOrders({}, { others: ["crm"] });
    const { sluice } = orders;
    orders.answer = ({ url }) => status(url.includes("crm") ? 422 : 200);
    await orders.place(3, ["shop", "crm"]);
    await sluice.drain();
    const keys = async (query) =>
      new Set((await pageThrough(sluice, "deliveries", "deliveries", query)).map(({ key }) => key));

    expect((await keys({ source: "orders" })).size).toBe(6);
    expect((await keys({ status: "dead" })).size).toBe(3);
    expect(await keys({ destination: "crm" })).toEqual(await keys({ status: "dead" }));
    expect(await deadLetterGroups(sluice, "?destination=crm")).toMatchObject([
      { kind: "delivery", cause: "dead: HTTP 422", count: 3 },
    ]);
    const [{ key, body }] = orders.calls;
    expect(await sluice.admin(`/v1/admin/deliveries/${key}`)).toMatchObject({ key, body });
  });

  test("replays and the audit log come newest first", async () => {
    const sluice = await startSluice();
    for (const reason of "abcde") await replay(sluice, { mode: "retry", reason });

    for (const [list, field] of [
      ["replays", "replays"],
      ["audit", "entries"],
    ]) {
      const rows = await pageThrough(sluice, list, field);
      expect(rows.map(({ reason }) => reason).join("")).toBe("edcba");
    }
  });

  test("a slip in a filter is refused, not answered with an empty page", async () => {
    const sluice = await startSluice();
    for (const query of ["status=done", "limit=0", "limit=201", "cursor=x", "from=2026-02-30"]) {
      expect(await refusal(sluice, `/v1/admin/requests?${query}`)).toBe("400 invalid_request");
    }
    expect(await refusal(sluice, "/v1/admin/requests?source=nope")).toBe("404 unknown_source");
  });

  test("a first page reads no more rows with 100,000 finished requests than with 10,000", async () => {
    const sluice = await startSluice();
    await sluice.ingest("purchases", [created("p1"), changed("p1", 2, "paid"), {}]);
    await sendToDie(sluice, "purchases", created("p2"));
    await sluice.admin("/v1/admin/replays", { ...REASON, mode: "rebuild" });
    const [{ kind, name, cause }] = await deadLetterGroups(sluice);
    const lists = [
      "requests",
      "requests?source=readings",
      "requests?status=dead",
      "requests?to=2026-03-02T00:00:01Z",
      "deliveries",
      "deliveries?status=dead",
      "deliveries?source=readings",
      "deliveries?to=2026-03-02T00:00:01Z",
      "dead-letters",
      `dead-letters/entries?${new URLSearchParams({ kind, name, cause })}`,
      "replays",
      "audit",
    ];
    const rowsRead = async () => {
      const read = {};
      for (const list of lists) {
        read[list] = (await sluice.measure(() => sluice.admin(`/v1/admin/${list}`))).rowsRead;
      }
      const dryRun = () => sluice.admin("/v1/admin/replays", { mode: "retry", dryRun: true });
      return { ...read, retry: (await sluice.measure(dryRun)).rowsRead };
    };

    await seedHistory(sluice, 10_000);
    const small = await rowsRead();
    await seedHistory(sluice, 90_000);
    expect(await rowsRead()).toEqual(small);
    expect(Math.max(...Object.values(small))).toBeLessThan(1000);
  });
});

test("a payload is downloaded as it was sent, and never as a page", async () => {
  const sluice = await startSluice();
  const body = '{"n": 9007199254740993, "s":"<b>\\u00E9"}\r\n\r\nbroken\n';
  const id = await sluice.send("readings", body, { "content-type": "application/x-ndjson" });
  const response = await sluice.adminFetch(`/v1/admin/requests/${id}/payload`);

  expect(new TextDecoder().decode(await response.arrayBuffer())).toBe(body);
  expect(response.headers.get("content-disposition")).toBe(`attachment; filename="${id}.ndjson"`);
  expect((await sluice.admin(`/v1/admin/requests/${id}/items/1`)).text).toBe("broken");
  expect(await refusal(sluice, `/v1/admin/requests/${id}/items/2`)).toBe("404 not_found");
});

test("no admin route is open to a missing or an ingest token", async () => {
  const sluice = await startSluice();
  // Any route but these counts, so one that is added under another prefix fails here.
  const hasOwnRules = /^\/(v1\/ingest\/|v1\/requests\/|health$|openapi\.json$|console(\/|$))/;
  const routes = new Set(
    createApp(resolveConfig(options))
      .routes.filter(({ method, path }) => method !== "ALL" && !hasOwnRules.test(path))
      .map(({ method, path }) => `${method} ${path.replace(/:\w+/g, "0")}`),
  );
  const statusOf = async (route, token) => {
    const [method, path] = route.split(" ");
    const headers = token === undefined ? {} : { authorization: `Bearer ${token}` };
    return (await sluice.fetch(path, { method, headers })).status;
  };

  expect([...routes]).toEqual(expect.arrayContaining(["GET /metrics", "POST /v1/admin/replays"]));
  for (const route of routes) {
    const { calls } = await sluice.measure(async () => {
      for (const token of [undefined, "", INGEST_TOKEN]) {
        expect(await statusOf(route, token), route).toBe(401);
      }
    });
    expect(calls, route).toBe(0);
  }
  expect(await statusOf("GET /v1/admin/audit", ADMIN_TOKEN)).toBe(200);
  sluice.env.ADMIN_TOKEN = "";
  for (const route of routes) expect(await statusOf(route, ""), route).toBe(503);
});
