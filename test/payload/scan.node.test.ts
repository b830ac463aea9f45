import * as fc from "fast-check";
import { expect, test } from "vitest";
import { readerOf } from "../../src/payload/reader.ts";
import { scanJson } from "../../src/payload/scan.ts";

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
  const texts = await reader.read([...scanJson(text, path).found.starts.keys()], Infinity);
  return { items: texts.map((item) => JSON.parse(item)), envelope: reader.envelope() };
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
