import Ajv from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { options } from "../../src/app/options.ts";
import { exampleOf } from "../../src/console/example.ts";
import { evaluateItems, itemsBetween, openRequest } from "../../src/engine/items.ts";
import { decodeBody } from "../../src/payload/decode.ts";
import { keptHeaders } from "../../src/payload/new-requests.ts";
import { readerOf } from "../../src/payload/reader.ts";
import { open, source } from "../../src/sluice.ts";
import { Driver, START } from "../support/driver.ts";
import { readOpenApi } from "../support/openapi.ts";
import { created } from "../support/samples.ts";

const tree = z.object({
  name: z.string().min(10),
  get children() {
    return z.array(tree).optional();
  },
});
const same = (item) => item;
const plain = (more) => source({ auth: open(), schema: z.object({}), handle: () => [], ...more });

const sources = {
  ...options.sources,
  nested: plain({
    event: { id: "meta.id", type: "meta.type", types: ["made"] },
    schemaVersion: { from: "meta.v", versions: ["a", "b", "c"], lift: { a: same } },
  }),
  declared: plain({
    schema: z.object({ v: z.number(), kind: z.string() }).meta({ id: "Declared" }),
    event: { id: "id", type: "kind", types: ["made"] },
    schemaVersion: { from: "v", current: 3 },
  }),
  assumed: plain({ schemaVersion: { from: "v", current: 2, assume: 2, lift: { 1: same } } }),
  trees: plain({ schema: tree, event: { id: "id" } }),
  wrapped: plain({
    items: "entry.*.changes",
    event: { id: { header: "X-Id" } },
    schemaVersion: { from: { envelope: "entry.v" }, current: 2 },
  }),
};

const sluice = new Driver({}, { ...options, sources });
const document = await sluice.admin("/openapi.json");
const described = (await sluice.admin("/v1/admin/sources")).sources;
const shownOf = (name) => described.find((one) => one.name === name);

function isValid(name, body) {
  const operation = { path: `/v1/ingest/${name}`, method: "post" };
  const [type] = Object.keys(document.paths[operation.path].post.requestBody.content);
  return api.faultsOf(body, operation, "requestBody", "content", type).length === 0;
}
const api = readOpenApi(document);

/** What the consumer makes of a body's first item. */
async function evaluated(name, body, given = {}) {
  const headers = new Headers(given);
  const bytes = new TextEncoder().encode(JSON.stringify(body));
  const { text, layout } = decodeBody(bytes, headers, sources[name]).value;
  const tenant = name === "meters" ? "acme" : undefined;
  const origin = { id: "", source: name, tenant, receivedAt: START };
  const kept = keptHeaders(sources[name], headers);
  const request = openRequest({ ...origin, headers: kept }, sources[name], readerOf(text, layout));
  const [entry] = await evaluateItems(new Map([[1, request]]), itemsBetween(1, 0, 1), START);
  return entry.evaluation;
}

test.each(described.filter(({ path }) => path).map(({ name }) => name))(
  "the console's example for %s fits the shown schema, and is accepted",
  async (name) => {
    const { item, headers } = exampleOf(sources[name]);
    const { rejection, event } = await evaluated(name, item, headers);

    expect(rejection).toBeNull();
    expect(sources[name].event?.types ?? [event?.type]).toContain(event?.type);
    expect(isValid(name, item)).toBe(true);
    if (sources[name].items) return;
    const ajv = addFormats(new Ajv({ strict: false }));
    expect(ajv.validate(shownOf(name).itemSchema, item)).toBe(true);
  },
);

test.each([
  ["purchases", created("7"), true],
  ["purchases", created("7", { schemaVersion: "2" }), true],
  ["purchases", created("7", { schemaVersion: undefined }), false],
  ["purchases", created("7", { schemaVersion: 3 }), false],
  ["nested", { meta: { id: 1, v: "b" } }, true],
  ["nested", { meta: { v: "c" } }, false],
  ["nested", { meta: { id: 1 } }, false],
  ["declared", { id: 1, kind: "made", v: 3 }, true],
  ["declared", { id: 1, kind: "made", v: 1 }, false],
  ["assumed", {}, true],
  ["trees", { id: 1, name: "a long name", children: [{ name: "a long name" }] }, true],
  ["trees", { name: "a long name" }, false],
])("the schema of %s agrees with the source that %j is %s", async (name, item, isAccepted) => {
  const ajv = new Ajv({ strict: false });
  expect((await evaluated(name, item)).rejection === null).toBe(isAccepted);
  expect(ajv.validate(shownOf(name).itemSchema, item)).toBe(isAccepted);
  expect(isValid(name, item)).toBe(isAccepted);
});

test("a header and a field of the envelope are shown as required", () => {
  const { parameters, requestBody } = document.paths["/v1/ingest/wrapped"].post;
  const envelope = requestBody.content["application/json"].schema.anyOf.at(-1);

  expect(parameters).toContainEqual(expect.objectContaining({ name: "x-id", required: true }));
  expect(envelope.properties.entry.items.required).toEqual(["changes", "v"]);
  expect(shownOf("wrapped").requires.map(({ field }) => field)).toEqual([
    "the header X-Id",
    "the envelope's field entry.v",
  ]);
});

describe("a rejection names the field", () => {
  test.each([
    ["purchases", { schemaVersion: undefined }, /field schemaVersion is missing.* are: 1, 2\.$/],
    ["purchases", { schemaVersion: 3 }, /field schemaVersion is 3, which .* are: 1, 2\.$/],
    ["purchases", { schemaVersion: "v2" }, /field schemaVersion is not a whole .* are: 1, 2\.$/],
    ["purchases", { eventId: undefined }, /no id in the field eventId/],
    ["nested", { meta: { id: 1, v: "d" } }, /field meta\.v is "d", .* are: a, b, c\.$/],
  ])("of %s, given %j", async (name, fields, message) => {
    expect((await evaluated(name, created("7", fields))).rejection.message).toMatch(message);
  });
});
