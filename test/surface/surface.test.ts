import { expect, test } from "vitest";
import * as sluiceExports from "../../src/sluice.ts";
import entry from "../../src/sluice.ts?raw";
import * as testingExports from "../../src/testing.ts";
import { startSluice } from "../support/harness.ts";
import { httpSurface } from "../support/http-surface.ts";
import { linesOf, listed, missing } from "../support/surface.ts";

// After adding a name, `npm test -- surface -u` lists it, so that it shows in review.
// That cannot excuse a removal: nothing rewrites test/releases.

const exported = [
  ...Object.keys(sluiceExports),
  ...Object.keys(testingExports).map((name) => `testing: ${name}`),
  ...entry.matchAll(/\btype (?:{ )?(\w+)/g).map(([, name]) => `type ${name}`),
];

test("test/surface lists the package's exports", async () => {
  await expect(listed(exported)).toMatchFileSnapshot("exports.txt");
});

test("test/surface lists the routes, with their parameters and fields", async () => {
  const document = await (await startSluice()).admin("/openapi.json");
  await expect(listed(httpSurface(document))).toMatchFileSnapshot("http.txt");
});

const releasedExports = import.meta.glob("../releases/*/exports.txt", { query: "?raw" });
const releasedOptions = import.meta.glob("../releases/*/options.ts");

test("the package has every export of each release", async () => {
  const files = await Promise.all(Object.values(releasedExports).map((load) => load()));
  const promised = files.flatMap((file) => linesOf(file.default));
  expect(promised).toContain("createWorker");
  expect(missing(promised, exported)).toEqual([]);
});

test("no option of any release is refused at start-up", async () => {
  const modules = await Promise.all(Object.values(releasedOptions).map((load) => load()));
  expect(modules).not.toEqual([]);
});
