import { sqliteTable, text } from "drizzle-orm/sqlite-core";
import { expect, test } from "vitest";
import { z } from "zod";
import { parseJson, stringifyJson } from "../../src/base/json.ts";
import { bearer, decimal, id, source, target } from "../../src/sluice.ts";
import { ADMIN_TOKEN, startSluice } from "../support/harness.ts";

const CSV = { "content-type": "text/csv" };
const FORM = { "content-type": "application/x-www-form-urlencoded" };

const seenRows = target(sqliteTable("seen", { item: text("item").primaryKey() }), {
  key: ["item"],
});

/** A source that stores each item whole, as its handler sees it, with any envelope. */
function appOf(schema, options = {}) {
  const handle = (item, { envelope }) =>
    seenRows.insert({ item: stringifyJson(envelope ? { item, envelope } : item) });
  const hook = source({
    auth: bearer("INGEST_TOKEN"),
    schema,
    handle,
    targets: [seenRows],
    ...options,
  });
  return { sources: { hook } };
}

async function start(schema, options = {}) {
  const tables = ["CREATE TABLE seen (item TEXT PRIMARY KEY NOT NULL)"];
  const sluice = await startSluice(appOf(schema, options), { tables });
  const seen = async () =>
    (await sluice.sql("SELECT item FROM seen ORDER BY item")).map(({ item }) => parseJson(item));
  return { sluice, seen };
}

const PRICED = z.object({ sku: id(), price: z.number() });

test("cells become what the schema's fields want", async () => {
  const { sluice, seen } = await start(
    z.object({
      sku: id(),
      count: z.int(),
      big: z.union([z.int(), z.bigint()]),
      amount: decimal(),
      isNew: z.boolean(),
      size: z.literal([1, 2]),
      tags: z.array(z.string()),
      box: z.object({ w: z.number() }).meta({ id: "Box" }),
      note: z.string().optional(),
      rank: z.number().default(7),
      owner: z.string().nullable(),
      poem: z.string(),
    }),
  );
  const body =
    "sku,count,big,amount,is_new,size,tags,box,note,rank,owner,poem\n" +
    '00123,007,9007199254740993,12345678901234.56789,TRUE,2,"[""a""]","{""w"":1}",,,," one\ntwo "\n';

  expect((await sluice.ingest("hook", body, CSV)).errors).toEqual([]);

  expect(await seen()).toEqual([
    {
      sku: "00123",
      count: 7,
      big: 9007199254740993n,
      amount: "12345678901234.56789",
      isNew: true,
      size: 2,
      tags: ["a"],
      box: { w: 1 },
      rank: 7,
      owner: null,
      poem: " one\ntwo ",
    },
  ]);
});

test("a union needs only the columns that all its options need, and a selector finds its own", async () => {
  const { sluice, seen } = await start(
    z.discriminatedUnion("type", [
      z.object({ type: z.literal("paid"), sum: z.number() }),
      z.object({ type: z.literal("noted"), note: z.string() }),
    ]),
    { event: { id: "eventId" } },
  );
  const receipt = await sluice.ingest("hook", "Event ID,Type,Sum\ne1,paid,5\ne1,paid,5\n", CSV);
  expect(receipt.counts).toMatchObject({ applied: 1, duplicate: 1 });
  expect(await seen()).toEqual([{ type: "paid", sum: 5 }]);
  const refused = await sluice.post("hook", "Type,Sum\npaid,5\n", CSV);
  expect((await refused.json()).detail).toContain("no column for eventId");
});

test("a mapped header wins over a column with the field's own name", async () => {
  const { sluice, seen } = await start(PRICED, { csv: { columns: { price: "Net (EUR)" } } });
  await sluice.ingest("hook", "SKU,net (eur),price\na,10,12\n", CSV);
  await sluice.ingest("hook", "SKU,Price\nb,12\n", CSV);
  expect(await seen()).toEqual([
    { sku: "a", price: 10 },
    { sku: "b", price: 12 },
  ]);
});

test("with no fields to go by, the header is the first full row, and every cell is text", async () => {
  const { sluice, seen } = await start(z.unknown());
  await sluice.ingest("hook", "Stock\na;b;__proto__\n1,5;2,5;x\n", CSV);
  expect(stringifyJson(await seen())).toBe('[{"a":"1,5","b":"2,5","__proto__":"x"}]');
});

test("a ragged row is rejected alone, with its line, and an edit mends it", async () => {
  const { sluice, seen } = await start(PRICED);
  const body = 'Prices\n\nsku,price\n"a\nb",1\n42\nc,2,5\nsku,price\nd,3\n';

  const { errors, requestId } = await sluice.ingest("hook", body, CSV);

  expect(errors).toMatchObject([
    { index: 1, code: "invalid", message: "Line 6 has 1 cell, and the header has 2." },
    { index: 2, message: expect.stringMatching(/^Line 7 has 3 cells.*in quotes/) },
    { index: 3, message: "Line 8 repeats the header." },
  ]);
  const item = `/v1/admin/requests/${requestId}/items/2`;
  expect((await sluice.admin(item)).text).toBe("c,2,5");
  await sluice.admin(`${item}/resubmit`, { reason: "mend", edit: '{"sku":"c","price":2.5}' });
  await sluice.drain();
  expect((await seen()).map(({ price }) => price)).toEqual([1, 2.5, 3]);
});

test("a decimal comma is an option, and neither separator is ever guessed", async () => {
  const schema = z.object({ price: z.number(), amount: decimal() });
  const body = "price;amount\n21,5;1.234,50\n1.234;1\n2;1.234\n";
  const { sluice, seen } = await start(schema);
  expect((await sluice.ingest("hook", body, CSV)).errors).toMatchObject([
    { index: 0, pointer: "/price", message: expect.stringContaining("decimalComma: true") },
  ]);

  await sluice.sql("DELETE FROM seen");
  sluice.deploy(appOf(schema, { csv: { decimalComma: true } }));
  expect((await sluice.ingest("hook", body, CSV)).errors).toMatchObject([
    { index: 1, pointer: "/price", message: expect.stringContaining("has a point") },
    { index: 2, pointer: "/amount", message: expect.stringContaining("has a point") },
  ]);
  expect(await seen()).toEqual([{ price: 21.5, amount: "1234.5" }]);
});

test.for([
  ["CSV", "Code;Price\r\n007;1,5\r\n", "text/csv"],
  ["a form", "sku=007&price=1.5", FORM["content-type"]],
])("%s keeps its items and its text after the source changes", async ([, body, type]) => {
  const csv = { columns: { sku: "Code" }, decimalComma: true };
  const { sluice, seen } = await start(PRICED, { csv });
  const requestId = await sluice.send("hook", body, { "content-type": type });

  sluice.deploy(appOf(z.unknown()));
  await sluice.drain();

  expect(await seen()).toEqual([{ sku: "007", price: 1.5 }]);
  const download = await sluice.adminFetch(`/v1/admin/requests/${requestId}/payload`);
  expect(download.headers.get("content-type")).toContain(type);
  expect(await download.text()).toBe(body);
});

test("reconcile hands back the missing rows under their header", async () => {
  const { sluice } = await start(PRICED);
  await sluice.ingest("hook", { sku: "a", price: 1 });
  const response = await sluice.fetch("/v1/admin/sources/hook/reconcile", {
    method: "POST",
    headers: { ...CSV, authorization: `Bearer ${ADMIN_TOKEN}` },
    body: "Title\nSKU;Price\na;1\nb;2\n",
  });
  expect(await response.json()).toMatchObject({
    counts: { missing: 1 },
    resend: "SKU;Price\nb;2\n",
  });
});

test.for([URLSearchParams, FormData])("the fields of a %o are one item", async (Form) => {
  const { sluice, seen } = await start(
    z.looseObject({
      count: z.int(),
      sizes: z.array(z.int()),
      rank: z.int().optional(),
      body: z.string(),
      agreed: z.boolean(),
    }),
  );
  const form = new Form();
  const fields = "count=2&sizes=5&rank=&body=&agreed=on&to=%2B47+é&to=100%25&payload=text";
  for (const field of new URLSearchParams(fields)) form.append(...field);
  const encoded = new Response(form);
  const headers = { "content-type": encoded.headers.get("content-type") };

  await sluice.ingest("hook", await encoded.bytes(), headers);

  expect(await seen()).toEqual([
    { count: 2, sizes: [5], body: "", agreed: true, to: ["+47 é", "100%"], payload: "text" },
  ]);
});

test("the fields beside a file are its envelope, and the whole form is stored", async () => {
  const { sluice, seen } = await start(PRICED);
  const form = new FormData();
  form.append("shop", "north");
  form.append("file", new File(["sku,price\na,1\n"], "prices.csv"));
  const encoded = new Response(form);
  const headers = { "content-type": encoded.headers.get("content-type") };
  const body = await encoded.text();

  const { requestId } = await sluice.ingest("hook", body, headers);

  expect(await seen()).toEqual([{ item: { sku: "a", price: 1 }, envelope: { shop: "north" } }]);
  expect(await (await sluice.adminFetch(`/v1/admin/requests/${requestId}/payload`)).text()).toBe(
    body,
  );
});

test("an item of a nested list sees the objects around it, and an element with no list is an item", async () => {
  const event = { id: "n", scope: { envelope: "entry.id" } };
  const { sluice, seen } = await start(z.object({ n: z.int() }), {
    items: "entry.*.changes.*",
    event,
  });
  const entry = [
    { id: "a", changes: [{ n: 1 }, { n: 2 }] },
    { id: "b", changes: [] },
    { id: "c", messaging: [{ n: 3 }] },
    { id: "d", changes: [{ n: 1 }] },
  ];

  const receipt = await sluice.ingest("hook", { object: "page", entry });

  expect(receipt).toMatchObject({ counts: { received: 4, applied: 3 }, errors: [{ index: 2 }] });
  const within = (id, n) => ({
    item: { n },
    envelope: { object: "page", entry: { id, changes: [] } },
  });
  expect(await seen()).toEqual([within("a", 1), within("d", 1), within("a", 2)]);
  const resent = await sluice.ingest("hook", { object: "page", entry: [entry[3]] });
  expect(resent.counts).toMatchObject({ duplicate: 1 });
  for (const sizes of [[100_001], [60_000, 60_000]]) {
    const large = sizes.map((size) => ({ changes: Array(size).fill(0) }));
    expect((await sluice.post("hook", { entry: large })).status).toBe(413);
  }
});

test("an upload that is sent again under another boundary is a repeat", async () => {
  const { sluice } = await start(PRICED);
  const send = (boundary) =>
    sluice.send(
      "hook",
      `--${boundary}\r\nContent-Disposition: form-data; name=sku\r\n\r\na\r\n--${boundary}--`,
      { "content-type": `multipart/form-data; boundary=${boundary}`, "idempotency-key": "k" },
    );
  expect(await send("second")).toBe(await send("first"));
});

test("no row is dropped for a header further down, and a repeated one is no data", async () => {
  const { sluice, seen } = await start(PRICED.extend({ note: z.string().optional() }));
  const joined = "[Export]\nsku,price\na,1\nSKU,Price\nsku,price,note\nb,2,x\n";
  const { counts } = await sluice.ingest("hook", joined, { "content-type": "text/plain" });
  expect(counts).toMatchObject({ received: 4, applied: 1, rejected: 3 });
  expect(await seen()).toEqual([{ sku: "a", price: 1 }]);
});

test("a form's field that is named payload need not be JSON", async () => {
  const { sluice, seen } = await start(z.object({ payload: z.string() }));
  await sluice.ingest("hook", "payload=[urgent]+hi", FORM);
  expect(await seen()).toEqual([{ payload: "[urgent] hi" }]);
});
