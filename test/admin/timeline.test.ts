import { integer, sqliteTable } from "drizzle-orm/sqlite-core";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { options } from "../../src/app/options.ts";
import { bearer, destination, source, target } from "../../src/sluice.ts";
import { linksIn, secrets, signIn } from "../console/operator.ts";
import { failing } from "../support/bindings.ts";
import { usesBucket } from "../support/calls.ts";
import { startSluice } from "../support/harness.ts";
import { REASON } from "../support/operator.ts";
import { changed, created } from "../support/samples.ts";

const DAY_MS = 86_400_000;

const trace = (sluice, query) => sluice.admin(`/v1/admin/trace?${new URLSearchParams(query)}`);
const statesOf = ({ arrivals }) => arrivals.map(({ textState }) => textState);
const history = [created("7"), changed("7", 2, "paid"), changed("7", 3, "refunded")];

describe("what each event said", () => {
  test("is its text or its edit, cut to 1,000 characters, beside the rows as they stand", async () => {
    const sluice = await startSluice();
    await sluice.ingest("purchases", [created("8"), ...history]);
    const { requestId } = await sluice.ingest("purchases", changed("7", 4, 0));
    const edit = JSON.stringify(changed("7", 4, "x".repeat(3000)));
    await sluice.sql("UPDATE sluice_items SET edit = ? WHERE outcome = 'rejected'", edit);
    await sluice.admin(`/v1/admin/requests/${requestId}/items/0/resubmit`, REASON);
    await sluice.drain();

    const { arrivals, rows, incomplete } = await trace(sluice, { entity: "7" });

    expect(arrivals.map(({ text, textState, edited }) => [text, textState, edited])).toEqual([
      ...history.map((event) => [JSON.stringify(event), "whole", false]),
      [edit.slice(0, 1000), "cut", true],
    ]);
    expect(rows).toMatchObject([
      { table: "purchases", row: { status: `${"x".repeat(499)}…` }, writers: [{ eventId: "7-4" }] },
      { table: "accounting_entries", key: { purchase_id: "7" }, row: { amount_minor: 2550 } },
      { table: "bonus_balances", key: { customer_id: "c1" }, row: { points: 25 } },
    ]);
    expect(incomplete).toEqual([]);
  });

  test("is read within a budget, in calls that do not grow with the page", async () => {
    const sluice = await startSluice();
    await sluice.ingest("purchases", history);
    const few = await sluice.measure(() => trace(sluice, { entity: "7" }));
    for (const sequence of [4, 5, 6]) await sluice.ingest("purchases", changed("7", sequence, "a"));
    await sluice.sql("UPDATE sluice_requests SET size_bytes = 10485760 WHERE seq IN (2, 3)");

    const more = await sluice.measure(() => trace(sluice, { entity: "7" }));

    const found = await trace(sluice, { entity: "7" });
    expect(statesOf(found)).toEqual(["whole", "whole", "whole", "unread", "whole", "whole"]);
    expect(found.incomplete).toEqual(["rows"]);
    expect(more.calls).toBe(few.calls);
    const page = await (await signIn(sluice)).open("/console/search?q=7");
    expect(page).toContain("What it said was not read for this page.");
  });

  test("comes from the bucket too, page by page, and is left out if that fails", async () => {
    const sluice = await startSluice(options, { hasBucket: true });
    await sluice.ingest("purchases", [created("8", { note: "x".repeat(70_000) }), ...history]);
    await sluice.ingest("purchases", changed("7", 4, "paid"));

    const first = await trace(sluice, { entity: "7", limit: 2 });
    const second = await trace(sluice, { entity: "7", cursor: first.nextCursor });
    expect(second.arrivals.map(({ text }) => JSON.parse(text).status)).toEqual([
      "refunded",
      "paid",
    ]);

    sluice.intercept = failing(usesBucket(), { times: Infinity });
    const found = await trace(sluice, { entity: "7" });
    expect(statesOf(found)).toEqual(["unread", "unread", "unread", "whole"]);
  });

  test("is said to be pruned, and the entity's own rows are still found", async () => {
    const sluice = await startSluice();
    await sluice.ingest("purchases", history);
    await sluice.ingest("purchases", [
      created("8", { customerId: "7" }),
      changed("8", 2, "paid", { customerId: "7" }),
    ]);
    await sluice.runFor(20 * DAY_MS, 10 * DAY_MS);

    const found = await trace(sluice, { entity: "7" });

    expect(statesOf(found)).toEqual(["pruned", "pruned", "pruned"]);
    expect(found.rows.map(({ table }) => table)).toEqual(["purchases", "accounting_entries"]);
    expect(found.incomplete).toEqual(["rows"]);
  });

  test("is still shown when a table is broken", async () => {
    const sluice = await startSluice();
    await sluice.ingest("purchases", history);
    await sluice.sql("DROP TABLE bonus_balances");

    expect(await trace(sluice, { entity: "7" })).toMatchObject({
      arrivals: { length: 3 },
      rows: [],
      incomplete: ["rows"],
    });
  });
});

describe("a list that is cut", () => {
  test("leaves an item's deliveries to the next page, or counts them", async () => {
    const hook = destination({ url: "HOOK_URL", unsigned: true });
    const fan = source({
      auth: bearer("INGEST_TOKEN"),
      schema: z.object({ calls: z.int() }),
      event: { id: "id" },
      handle: ({ calls }) =>
        Array.from({ length: calls }, (_, n) => hook.send({}, { name: `c${n}` })),
    });
    const sluice = await startSluice({ sources: { fan }, destinations: { hook } });
    const events = [60, 40, 1, 101].map((calls, id) => ({ id, calls }));
    const { requestId } = await sluice.ingest("fan", events);

    const pages = [await trace(sluice, { requestId })];
    while (pages.at(-1).nextCursor) {
      pages.push(await trace(sluice, { requestId, cursor: pages.at(-1).nextCursor }));
    }

    const counts = ({ deliveries, deliveryCount }) => `${deliveries.length}/${deliveryCount}`;
    expect(pages.map(({ arrivals }) => arrivals.map(counts).join())).toEqual([
      "60/60,40/40",
      "1/1",
      "100/101",
    ]);
    const page = await (await signIn(sluice)).open("/console/search?q=3");
    expect(page).toContain("Only the first 100 of its 101 deliveries are shown.");
  });

  test("says so of rows, earlier runs, calls and pruned entries", async () => {
    const sluice = await startSluice(options, { secrets });
    const operator = await signIn(sluice);
    const many = Array.from({ length: 21 }, (_, n) => created(`p${n}`));
    const { requestId } = await sluice.ingest("purchases", [
      ...many,
      ...history,
      changed("9", 2, 0),
    ]);
    for (let run = 0; run < 11; run++) {
      await sluice.admin(`/v1/admin/requests/${requestId}/items/24/resubmit`, REASON);
      await sluice.drain();
    }
    await sluice.sql(
      "UPDATE sluice_deliveries SET attempts = json_set(attempts, '$[0].number', 6)",
    );
    await sluice.sql(`
      WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 100)
      INSERT INTO sluice_events
        (source, event_key, fingerprint, outcome, processed_at, attempt, request_id, item_index, permanent)
      SELECT 'purchases', json_array('old', i), '', 'applied', 0, 1, 'gone', i, 1 FROM n`);

    expect(await trace(sluice, { requestId })).toMatchObject({
      rows: { length: 20 },
      incomplete: ["rows"],
    });
    expect(await trace(sluice, { q: "old" })).toMatchObject({
      pruned: { length: 100 },
      incomplete: ["pruned"],
    });
    const page = await operator.open(`/console/search?q=${requestId}`);
    expect(page).toContain("may name rows that are not shown");
    expect(page.split("Only its latest runs are kept")).toHaveLength(2);
    expect(page).toContain("first 5 calls is no longer kept");
    expect(await operator.open("/console/search?q=old")).toContain("more entries with this id");
  });
});

describe("the start of an id", () => {
  test("finds a request, a delivery or a replay through its index", async () => {
    const sluice = await startSluice(options, { secrets });
    const { requestId, deliveries } = await sluice.ingest("purchases", history);
    const rebuild = { ...REASON, mode: "rebuild", source: "purchases" };
    const { replayId } = (await sluice.admin("/v1/admin/replays", rebuild)).replay;
    const short = requestId.slice(0, 8);

    await sluice.sql(
      "INSERT INTO sluice_aliases (id, request_id) VALUES ('repeated', ?)",
      requestId,
    );

    for (const query of [{ q: short.toUpperCase() }, { requestId: short }, { q: "repeated" }]) {
      expect(await trace(sluice, query)).toEqual(await trace(sluice, { requestId }));
    }
    expect((await trace(sluice, { q: requestId.slice(0, 7) })).request).toBeNull();
    expect((await trace(sluice, { q: short, source: "readings" })).matches).toEqual([]);
    expect((await trace(sluice, { q: deliveries[0].key.slice(0, 12) })).matches).toMatchObject([
      { kind: "delivery", id: deliveries[0].key, destination: "accounting" },
    ]);
    const found = await (await signIn(sluice)).get(`/console/search?q=${replayId.slice(0, 8)}`);
    expect(found.headers.get("location")).toBe(`/console/replays/${replayId}`);

    const before = await sluice.measure(() => trace(sluice, { q: short }));
    await addRequests(sluice, "zzzzzzzz", 200);
    const after = await sluice.measure(() => trace(sluice, { q: short }));
    expect(after.rowsRead).toBeLessThan(before.rowsRead + 10);
  });

  test("lists the candidates, and hides no event id or entity key", async () => {
    const sluice = await startSluice();
    await addRequests(sluice, "aaaaaaaa", 2);
    await addRequests(sluice, "bbbbbbbb", 21);
    await addRequests(sluice, "12345678", 1);
    await sluice.ingest("purchases", created("12345678"));

    const page = await (await signIn(sluice)).open("/console/search?q=aaaaaaaa");
    expect(linksIn(page, "<code>").sort()).toEqual(
      [1, 2].map((n) => `/console/search?q=aaaaaaaa-${n}`),
    );
    expect(await trace(sluice, { q: "bbbbbbbb" })).toMatchObject({
      request: null,
      matches: { length: 20 },
      incomplete: ["matches"],
    });
    expect(await trace(sluice, { q: "12345678" })).toMatchObject({
      request: null,
      arrivals: [{ entity: "12345678" }],
      matches: [{ kind: "request", id: "12345678-1" }],
    });
  });
});

test("the row lookup shows a key's fault at its field", async () => {
  const seats = sqliteTable("seats", { id: integer("id").primaryKey() });
  const targets = [target(seats, { key: ["id"] })];
  const booked = source({
    auth: bearer("INGEST_TOKEN"),
    schema: z.object({}),
    targets,
    handle: () => [],
  });
  const tables = ["CREATE TABLE seats (id integer PRIMARY KEY)"];
  const operator = await signIn(await startSluice({ sources: { booked } }, { tables }));

  const page = await operator.get("/console/rows?table=seats&key.id=seven");

  expect(page.status).toBe(400);
  expect(await page.text()).toMatch(
    /value="seven"[^>]*><span class="fault"[^>]*>It takes a number/,
  );
  expect(await operator.open("/console/rows?table=seats&key.id=7")).toContain("no such row");
});

function addRequests(sluice, prefix, count) {
  return sluice.sql(`
    WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${count})
    INSERT INTO sluice_requests
      (id, source, received_at, item_count, size_bytes, layout, headers, status)
    SELECT '${prefix}-' || i, 'purchases', i, 0, 0, '{"kind":"one"}', '{}', 'succeeded' FROM n`);
}
