import * as fc from "fast-check";
import { expect, test } from "vitest";
import { z } from "zod";
import { source } from "../../src/define/source.ts";
import { layOutCsv } from "../../src/payload/csv.ts";
import { layOut } from "../../src/payload/lay-out.ts";
import { readerOf } from "../../src/payload/reader.ts";
import { scanJson } from "../../src/payload/scan.ts";
import { bearer } from "../../src/senders/bearer.ts";

function parses(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

async function open(text: string, path: string[]) {
  const reader = readerOf(text, { kind: "list", path });
  const items = await reader.read([...scanJson(text, path).found.starts.keys()], Infinity);
  return { items: items.map((item) => JSON.parse(item.text)), envelope: items[0]?.envelope() };
}

test("the scanner accepts exactly what JSON.parse accepts", () => {
  const patch = fc.constantFrom(...'{}[]",:\\/ \t\n\r\0\u00a0\ufeff01.eE+-utn', "");
  const damaged = fc
    .tuple(fc.json({ maxDepth: 4 }), fc.nat(), fc.nat(2), patch)
    .map(([json, seed, cut, text]) => {
      const at = seed % (json.length + 1);
      return json.slice(0, at) + text + json.slice(at + cut);
    });
  fc.assert(
    fc.property(damaged, (text) => scanJson(text).ok === parses(text)),
    { numRuns: 10_000 },
  );
});

test("a list splits into the items that JSON.parse finds", async () => {
  const values = fc.jsonValue({ maxDepth: 3 });
  await fc.assert(
    fc.asyncProperty(fc.array(values), values, fc.nat(2), async (list, other, indent) => {
      const text = JSON.stringify({ other, data: { list, other } }, null, indent);
      expect((await open(text, ["data", "list"])).items).toEqual(JSON.parse(text).data.list);
    }),
  );
});

test("of a repeated key the last wins, however it is spelled", async () => {
  const text = '{"records": [1], "x": {"records": [2]}, "rec\\u006frds": [3]}';
  expect(await open(text, ["records"])).toEqual({
    items: [3],
    envelope: { records: [], x: { records: [2] } },
  });
  expect(scanJson('{"a": {"b": [1]}, "a": {}}', ["a", "b"])).toEqual({ ok: true });
});

test("nested lists split as JSON.parse finds them, and a body of some items gives those", async () => {
  const groups = fc.array(fc.array(fc.jsonValue({ maxDepth: 2 })));
  const read = async (text) => {
    const { layout, itemCount } = layOut(text, "json", "entry.*.value.list").value;
    const reader = readerOf(text, layout);
    const items = await reader.read([...Array(itemCount).keys()], Infinity);
    return { reader, found: items.map((item) => [item.envelope(), JSON.parse(item.text)]) };
  };
  await fc.assert(
    fc.asyncProperty(groups, fc.nat(2), async (lists, indent) => {
      const entry = lists.map((list, id) => ({ value: { list }, id }));
      const text = JSON.stringify({ entry, page: 1 }, null, indent);
      const expected = JSON.parse(text).entry.flatMap(({ id, value }) =>
        value.list.map((item) => [{ page: 1, entry: { id, value: { list: [] } } }, item]),
      );
      const { reader, found } = await read(text);
      expect(found).toEqual(expected);
      const even = [...expected.keys()].filter((index) => index % 2 === 0);
      if (even.length === 0) return;
      expect((await read(await reader.bodyOf(even))).found).toEqual(even.map((at) => expected[at]));
    }),
  );
});

test("text around nested lists is refused once its copies would pass the limit, at any depth", () => {
  const around = (count) => ({ pad: "x".repeat(100_000), b: Array(count).fill({ c: [{}] }) });
  const laidOut = (body, path) => layOut(JSON.stringify(body), "json", path);
  const refusal = { code: "too_many_items", detail: expect.stringContaining("200,000,000") };

  expect(laidOut(around(1900), "b.*.c.*").value.itemCount).toBe(1900);
  expect(laidOut(around(2100), "b.*.c.*")).toMatchObject(refusal);
  expect(laidOut({ a: [around(1100), around(1100)] }, "a.*.b.*.c.*")).toMatchObject(refusal);
  // One envelope serves all the items of a single list.
  expect(laidOut(around(2100), "b").value.itemCount).toBe(2100);
});

test("rows of CSV come back cell for cell, in any order, however many are parsed at once", async () => {
  const cell = fc.string({ unit: fc.constantFrom(...'ab ,;"\n\r\té'), minLength: 1 });
  const table = fc.array(fc.tuple(cell, cell), { minLength: 1 });
  const schema = z.object({ x: z.string(), y: z.string() });
  const app = source({ auth: bearer("TOKEN"), schema, handle: () => [] });
  const endings = fc.constantFrom("\n", "\r\n", "\r");
  await fc.assert(
    fc.asyncProperty(table, fc.constantFrom(...",;\t"), endings, async (some, delimiter, end) => {
      const rows = Array.from({ length: 1100 }, (_, index) => some[index % some.length]);
      const quoted = (text) => `"${text.replaceAll('"', '""')}"`;
      const lines = [["x", "y"], ...rows.map((row) => row.map(quoted))];
      const text = lines.map((line) => line.join(delimiter)).join(end);
      const { layout, itemCount } = layOutCsv(text, app).value;
      const reader = readerOf(text, layout);
      const items = await reader.read([...Array(itemCount).keys(), 3], Infinity);
      const expected = [...rows, rows[3]].map(([x, y]) => JSON.stringify({ x, y }));
      expect(items.map((item) => item.text)).toEqual(expected);
    }),
    { numRuns: 40 },
  );
});
