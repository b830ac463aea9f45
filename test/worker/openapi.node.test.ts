import { Validator } from "@seriousme/openapi-schema-validator";
import { expect, test } from "vitest";
import { z } from "zod";
import { options } from "../../src/app/options.ts";
import { resolveConfig } from "../../src/define/config.ts";
import { bearer, open, source } from "../../src/sluice.ts";
import { createApp } from "../../src/worker/http.ts";
import { Driver } from "../support/driver.ts";
import { readOpenApi } from "../support/openapi.ts";
import { changed, reading } from "../support/samples.ts";

const tree = z.object({
  name: z.string(),
  get children() {
    return z.array(tree);
  },
});

/** The example app, and two sources with unusual schemas. */
const app = {
  ...options,
  sources: {
    ...options.sources,
    trees: source({ auth: open(), schema: tree, successStatus: 200, handle: () => [] }),
    scans: source({
      auth: bearer("INGEST_TOKEN"),
      cloudEvents: true,
      schema: z.object({ data: z.object({ place: z.string() }).meta({ id: "Place" }) }),
      handle: () => [],
    }),
  },
};

const documentOf = (worker) => new Driver({}, worker).admin("/openapi.json");
const document = await documentOf(app);
const { operations, faultsOf } = readOpenApi(document);

test("the document is valid OpenAPI 3.1, and every reference in it resolves", async () => {
  for (const each of [document, await documentOf(options)]) {
    const validator = new Validator();
    expect(await validator.validate(structuredClone(each))).toEqual({ valid: true });
    expect(validator.version).toBe("3.1");
    validator.resolveRefs();
  }
});

test("it lists every route of the API", () => {
  const served = createApp(resolveConfig(app))
    .routes.filter(({ method, path }) => method !== "ALL" && !/^\/(console|openapi|$)/.test(path))
    .map(({ method, path }) => `${method.toLowerCase()} ${path.replace(/:(\w+)/g, "{$1}")}`);
  const ingest = Object.keys(app.sources)
    .filter((name) => name !== "crm-replies")
    .map((name) => `post /v1/ingest/${name}`);

  expect(new Set(operations.map(({ method, path }) => `${method} ${path}`))).toEqual(
    new Set([...served, ...ingest]),
  );
});

test.each([
  ["readings", [reading()], true],
  ["readings", { records: [reading(0, { deviceId: 7 })] }, true],
  ["readings", [reading(0, { value: "high" })], false],
  ["purchases", changed("7", 2, "paid"), true],
  ["purchases", changed("7", 2, undefined), false],
  ["trees", { name: "a", children: [{ name: "b", children: [] }] }, true],
  ["trees", { name: "a", children: [{ name: 1, children: [] }] }, false],
])("it holds the item schema of %s: %j is %s", (name, body, isValid) => {
  const operation = { path: `/v1/ingest/${name}`, method: "post" };
  const faults = faultsOf(body, operation, "requestBody", "content", "application/json");
  expect(faults.length === 0).toBe(isValid);
});
