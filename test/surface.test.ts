import { expect, test } from "vitest";
import * as sluiceExports from "../src/sluice.ts";
import entry from "../src/sluice.ts?raw";
import * as testingExports from "../src/testing.ts";
import { startSluice } from "./support/harness.ts";

// After adding a name, `npm test -- surface -u` lists it. No line may ever leave these lists.

const listed = (names) => `${[...new Set(names)].sort().join("\n")}\n`;

test("the package exports what it has promised, and no more", async () => {
  const names = [
    ...Object.keys(sluiceExports),
    ...Object.keys(testingExports).map((name) => `testing: ${name}`),
    ...entry.matchAll(/\btype (?:{ )?(\w+)/g).map(([, name]) => `type ${name}`),
  ];
  await expect(listed(names)).toMatchFileSnapshot("surface/exports.txt");
});

test("the routes have the parameters and fields that they have promised, and no more", async () => {
  const { paths, components } = await (await startSluice()).admin("/openapi.json");
  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => [`${method} ${path}`, operation]),
  );
  const bodiesOf = (message) => Object.values(message?.content ?? {}).map(({ schema }) => schema);
  const names = operations.flatMap(([route, { parameters = [], requestBody, responses }]) => {
    const answers = Object.entries(responses).filter(([status]) => status.startsWith("2"));
    // The body of these is the source's own.
    const takesItems = /\/(ingest\/.*|preview|reconcile)$/.test(route);
    return [
      route,
      ...parameters.map(({ name, in: place }) => `${route} ${place} ${name}`),
      ...bodiesOf(takesItems ? null : requestBody).flatMap((it) => fieldsOf(it, `${route} body`)),
      ...answers
        .flatMap(([, answer]) => bodiesOf(answer))
        .flatMap((schema) => fieldsOf(schema, `${route} answer`)),
    ];
  });
  const shared = Object.entries(components.schemas).flatMap(([name, it]) => fieldsOf(it, name));
  await expect(listed([...names, ...shared])).toMatchFileSnapshot("surface/http.txt");
});

/** A line for each leaf of a JSON schema, and for each value that it lists. */
function fieldsOf(schema, path: string): string[] {
  if (schema.$ref) return [`${path}: ${schema.$ref.split("/").at(-1)}`];
  if (schema.enum) return schema.enum.map((value) => `${path} = ${value}`);
  const alike = [schema.items ?? [], schema.allOf ?? [], schema.anyOf ?? [], schema.oneOf ?? []];
  const lines = [
    ...alike.flat().flatMap((part) => fieldsOf(part, path)),
    ...Object.entries(schema.properties ?? {}).flatMap(([name, member]) =>
      fieldsOf(member, `${path}.${name}`),
    ),
  ];
  return lines.length > 0 ? lines : [path];
}
