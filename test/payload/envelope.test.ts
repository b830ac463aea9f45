import { describe, expect, test } from "vitest";
import { z } from "zod";
import { target } from "../../src/sluice.ts";
import { some } from "../support/operator.ts";
import { startThings, things, thingsApp } from "../support/things.ts";

const rows = target(things, { key: ["k"] });
const keys = async (sluice) => (await sluice.sql("SELECT k FROM things")).map(({ k }) => k);
const batch = (envelope, records = [{ id: 1 }]) => ({ ...envelope, records });

const shopApp = (shopOf, event = {}, more = {}) =>
  thingsApp((item, context) => rows.upsert({ k: `${shopOf(context)}:${item.id}` }), {
    items: "records",
    event: { id: "id", ...event },
    ...more,
  });

async function outcomeOf(sluice, body, headers = {}) {
  const { counts, errors } = await sluice.ingest("things", body, headers);
  return errors[0]?.code ?? Object.keys(some({ ...counts, received: 0 })).join();
}

describe("selectors", () => {
  test.for([
    ["a path", { envelope: "meta.shop" }],
    ["a function", (_item, _headers, envelope) => envelope.meta.shop],
  ])("a scope from the envelope keeps two shops' events apart: %s", async ([, scope]) => {
    const sluice = await startThings(shopApp(({ envelope }) => envelope.meta.shop, { scope }));
    const outcomes = [];
    for (const shop of "ABA") outcomes.push(await outcomeOf(sluice, batch({ meta: { shop } })));

    expect(outcomes).toEqual(["applied", "applied", "duplicate"]);
    expect(await keys(sluice)).toEqual(["A:1", "B:1"]);
  });

  test.for([
    [{ envelope: "shopp" }, {}, "missing_event_id"],
    ["account", { account: { id: 7 } }, "missing_event_id"],
    ["account", { account: null }, "applied"],
    [({ live }) => live && "A", { live: false }, "applied"],
  ])("a scope at %j of %j ends as %s", async ([scope, item, outcome]) => {
    const sluice = await startThings(shopApp(() => "any", { scope }));

    expect(await outcomeOf(sluice, batch({ shop: "A" }, [{ id: 1, ...item }]))).toBe(outcome);
  });

  test("an event with an unusable scope is no copy of one that has none", async () => {
    const sluice = await startThings(shopApp(() => "any", { scope: { header: "x-shop" } }));

    expect(await outcomeOf(sluice, batch({}))).toBe("applied");
    expect(await outcomeOf(sluice, batch({}), { "x-shop": "x".repeat(600) })).toBe(
      "missing_event_id",
    );
  });

  test("the id, type, entity and schema version come from the envelope too", async () => {
    const event = {
      id: { envelope: "id" },
      type: { envelope: "type" },
      entity: { envelope: "of" },
    };
    const lift = { 1: ({ old }) => ({ id: old }) };
    const schemaVersion = { from: { envelope: "v" }, current: 2, lift };
    const sluice = await startThings(shopApp(() => "s", event, { schemaVersion }));
    const body = batch({ id: "e1", type: "made", of: "order-7", v: 1 }, [{ old: 1 }, { old: 2 }]);

    expect(await outcomeOf(sluice, body)).toBe("applied");
    expect(await outcomeOf(sluice, body)).toBe("duplicate");
    expect(await keys(sluice)).toEqual(["s:1", "s:2"]);
    const { arrivals } = await sluice.admin("/v1/admin/trace?entity=order-7");
    expect(arrivals).toMatchObject(Array(4).fill({ eventId: "e1", eventType: "made" }));
  });

  test("one that reads an envelope which the source cannot have fails at start-up", () => {
    expect(() => shopApp(() => "", { scope: { envelope: "shop" } }, { items: undefined })).toThrow(
      /Set `items`/,
    );
  });
});

describe("without a scope", () => {
  const shopSchema = z.object({ meta: z.object({ shop: z.string().optional() }) });

  test.for([
    ["by name", ({ envelope }) => envelope.meta.shop],
    ["through a schema", ({ envelope }) => shopSchema.parse(envelope).meta.shop],
    ["by asking for it", ({ envelope }) => "shop" in envelope.meta],
  ])("a field that was read %s makes a conflict, and no other does", async ([, shopOf]) => {
    const sluice = await startThings(shopApp(shopOf));
    const send = (meta) => outcomeOf(sluice, batch({ meta, sentAt: meta.sentAt }));

    expect(await send({ shop: "A", sentAt: 1 })).toBe("applied");
    expect(await send({ sentAt: 2, shop: "A" })).toBe("duplicate");
    expect(await send({ shop: "B", sentAt: 1 })).toBe("conflict");
    expect(await send({ sentAt: 1 })).toBe("conflict");
  });

  test.for([
    ["spreads", ({ envelope }) => ({ ...envelope }).shop],
    ["clones", ({ envelope }) => structuredClone(envelope).shop],
    ["copies its context", (context) => ({ ...context }).envelope.shop],
  ])("a handler that %s is covered, less what is volatile", async ([, shopOf]) => {
    const sluice = await startThings(shopApp(shopOf, { volatile: [{ envelope: "sentAt" }] }));

    expect(await outcomeOf(sluice, batch({ shop: "A", sentAt: 1 }))).toBe("applied");
    expect(await outcomeOf(sluice, batch({ shop: "A", sentAt: 2 }))).toBe("duplicate");
    expect(await outcomeOf(sluice, batch({ shop: "B", sentAt: 1 }))).toBe("conflict");
  });

  test("copies in one transaction conflict too, and the error names the field", async () => {
    const sluice = await startThings(shopApp(({ envelope }) => envelope.shop));
    await sluice.send("things", batch({ shop: "A" }));
    const { errors } = await sluice.ingest("things", batch({ shop: "B" }));

    expect(errors[0].message).toMatch(/envelope\.shop.*event\.scope.*\{ envelope: "shop" \}/);
    expect(await keys(sluice)).toEqual(["A:1"]);
  });

  test("a header counts if it was read, even while it was absent", async () => {
    const more = { headers: ["x-shop", "x-sent-at"] };
    const sluice = await startThings(shopApp(({ headers }) => headers["x-shop"], {}, more));

    expect(await outcomeOf(sluice, { id: 1 }, { "x-sent-at": "1" })).toBe("applied");
    expect(await outcomeOf(sluice, { id: 1 }, { "x-sent-at": "2" })).toBe("duplicate");
    expect(await outcomeOf(sluice, { id: 1 }, { "x-shop": "B" })).toBe("conflict");
  });

  test("an event that first came with no envelope is compared by what its copy reads", async () => {
    const sluice = await startThings(shopApp(({ envelope }) => envelope?.shop));

    expect(await outcomeOf(sluice, [{ id: 1 }])).toBe("applied");
    expect(await outcomeOf(sluice, batch({ sentAt: 1 }))).toBe("duplicate");
    expect(await outcomeOf(sluice, batch({ shop: "B" }))).toBe("conflict");
  });

  test("a deploy that reads more fields, or rejects the item, leaves a repeat a duplicate", async () => {
    const sluice = await startThings(shopApp(({ envelope }) => envelope.shop));
    await outcomeOf(sluice, batch({ shop: "A", region: "n" }));

    sluice.deploy(shopApp(({ envelope }) => envelope.shop + envelope.region));
    expect(await outcomeOf(sluice, batch({ shop: "A", region: "n" }))).toBe("duplicate");
    sluice.deploy(shopApp(() => "", {}, { schema: z.never() }));
    expect(await outcomeOf(sluice, batch({ shop: "A" }))).toBe("duplicate");
    expect(await outcomeOf(sluice, batch({ shop: "B" }))).toBe("conflict");
  });

  test("an event that the first release recorded, with no reads, stays a duplicate", async () => {
    const sluice = await startThings(shopApp(({ envelope }) => envelope.shop));
    await outcomeOf(sluice, batch({ shop: "A" }));
    await sluice.sql("UPDATE sluice_events SET reads = NULL");

    expect(await outcomeOf(sluice, batch({ shop: "A" }))).toBe("duplicate");
  });
});

describe("Idempotency-Key", () => {
  const deviceApp = (headers) =>
    thingsApp((_item, context) => rows.upsert({ k: context.headers["x-device"] ?? "-" }), {
      headers,
    });
  const post = (sluice, headers) =>
    sluice.post("things", {}, { "idempotency-key": "k", ...headers });

  test.for([
    [{ "x-device": "d1" }, { "x-device": "d2" }],
    [{ "x-device": "d1" }, {}],
    [{}, { "x-device": "d2" }],
  ])("covers the source's headers: %o, then %o", async ([first, second]) => {
    const sluice = await startThings(deviceApp(["x-device"]));
    const accepted = await (await post(sluice, first)).json();
    const refused = await post(sluice, second);

    expect(refused.status).toBe(422);
    expect((await refused.json()).detail).toContain("x-device");
    expect(await (await post(sluice, { ...first, "x-other": "1" })).json()).toEqual(accepted);
    await sluice.drain();
    expect(await keys(sluice)).toEqual([first["x-device"] ?? "-"]);
  });

  test("a header that the source did not keep at the time makes no difference", async () => {
    const sluice = await startThings(deviceApp([]));
    const accepted = await (await post(sluice, { "x-device": "d1" })).json();
    sluice.deploy(deviceApp(["x-device"]));

    expect(await (await post(sluice, { "x-device": "d1" })).json()).toEqual(accepted);
  });
});

describe("text schema versions", () => {
  const versions = ["2024-09-30.a", "2024-12-18.a", "2025-03-31.b"];
  const lift = { "2024-12-18.a": ({ total, ...rest }) => ({ ...rest, a: total }) };
  const app = (more = {}) =>
    thingsApp(({ k, a }) => rows.upsert({ k, a }), {
      schemaVersion: { from: "v", versions, lift, ...more },
    });

  test("are lifted in order, and an unknown or missing one is rejected", async () => {
    const sluice = await startThings(app());
    const { errors } = await sluice.ingest("things", [
      { k: "x", v: versions[0], total: 1 },
      { k: "y", v: versions[2], a: 2 },
      { k: "z", v: "2026-01-01.c", a: 3 },
      { k: "w", a: 4 },
    ]);

    expect(await sluice.sql("SELECT k, a FROM things")).toEqual([
      { k: "x", a: 1 },
      { k: "y", a: 2 },
    ]);
    expect(errors).toMatchObject([
      {
        code: "unknown_schema_version",
        message: expect.stringMatching(/2026-01-01\.c.*2025-03-31\.b/),
      },
      { code: "unknown_schema_version", message: expect.stringContaining("missing") },
    ]);
  });

  test.for([
    { assume: "1" },
    { lift: { "2025-03-31.b": (item) => item } },
    { versions: [] },
    { current: 1 },
  ])("a mistake fails at start-up: %o", (mistake) =>
    expect(() => app(mistake)).toThrow(/schemaVersion/),
  );
});
