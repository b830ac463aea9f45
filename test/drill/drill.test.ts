import { env } from "cloudflare:workers";
import { expect, test } from "vitest";
import { options as exampleApp } from "../../src/app/options.ts";
import { drill } from "../../src/drill/drill.ts";
import drillWorker from "../../src/drill/worker.ts";
import { createWorker, target } from "../../src/sluice.ts";
import { changed, created, deleted, reading } from "../support/samples.ts";
import { patched, product, refund, saved } from "../support/shop.ts";
import { startThings, things, thingsApp } from "../support/things.ts";

const plain = target(things, { key: ["k"] });
const versioned = target(things, { key: ["k"], version: "integer" });

function drilled(app, source, items, headers = {}) {
  return drilledTogether(app, [[source, items]], headers);
}

async function drilledTogether(app, samples, headers = {}) {
  await startThings(app);
  const inputs = samples.map(([source, items]) => {
    const body = JSON.stringify(items);
    return {
      source,
      request: new Request("https://drill.test/", { method: "POST", body, headers }),
    };
  });
  const result = await drill(app, { DB: env.DB }, inputs);
  return result.ok ? result.value : result;
}

test("a sound source passes, crashed at every call and in every order tried", async () => {
  const report = await drilled(exampleApp, "purchases", [
    created("7"),
    changed("7", 2, "paid"),
    changed("7", 2, "paid", { eventId: "again" }),
    changed("7", 3, "closed"),
    created("8"),
    deleted("8", 2),
    created("9", { amountMinor: null }),
  ]);

  expect(report).toMatchObject({ passed: true, contestedRows: 2, rejected: [{ index: 6 }] });
  expect(report.drills.map(({ name }) => name)).toEqual(["twice", "shuffled", "crashed"]);
  expect(report.drills[2].runs).toBeGreaterThan(3);
});

test("a shop passes with its catalogue and orders shuffled together", async () => {
  const report = await drilledTogether(exampleApp, [
    ["products", [product("a"), product("b")]],
    [
      "orders",
      [
        saved("7", 1, ["a", "b"]),
        refund("7", "r", 5),
        saved("7", 2, ["a"]),
        patched("7", 3, { note: "x" }),
      ],
    ],
  ]);
  expect(report).toMatchObject({
    passed: true,
    sources: ["products", "orders"],
    counts: { applied: 6 },
  });
});

test("a source with no version fails, with the row, both values and the cause", async () => {
  const items = [reading(0, { value: 1 }), reading(1), reading(0, { value: 2 })];

  const report = await drilled(exampleApp, "readings", items);

  expect(report.passed).toBe(false);
  expect(report.causes).toEqual({ missing_version: expect.stringContaining("`version`") });
  expect(report.drills).toMatchObject([
    { passed: true },
    { rows: [{ table: "readings", expected: { value: 2 }, actual: { value: 1 }, items: [0, 2] }] },
    { passed: true },
  ]);
});

const upsert = ({ v, ...row }) => [versioned.upsert({ k: "x", ...row }, { version: v })];
let calls = 0;

test.each([
  [
    "equal_versions",
    upsert,
    [
      { v: 1, a: 1 },
      { v: 1, a: 2 },
    ],
  ],
  [
    "partial_writes",
    upsert,
    [
      { v: 1, a: 1 },
      { v: 2, b: 2 },
    ],
  ],
  ["first_wins", ({ a }) => [plain.insert({ k: "x", a })], [{ a: 1 }, { a: 2 }]],
  ["impure_handler", ({ k }) => [plain.upsert({ k, a: calls++ })], [{ k: "x" }]],
])("it names the cause %s", async (cause, handle, items) => {
  const report = await drilled(thingsApp(handle, { targets: [plain, versioned] }), "things", items);
  expect([report.passed, Object.keys(report.causes)]).toEqual([false, [cause]]);
});

test("a source whose event id comes in a header needs none in the sample", async () => {
  const issue = (state, second) => ({
    action: state,
    repository: { full_name: "o/r" },
    issue: { id: 1, number: 1, title: "t", state, updated_at: `2026-03-01T00:00:0${second}Z` },
  });
  const items = [issue("open", 1), issue("closed", 2)];

  const ping = await drilled(exampleApp, "github", items, { "x-github-event": "ping" });
  expect(ping.detail).toContain("--header");
  expect(await drilled(exampleApp, "github", items, { "x-github-event": "issues" })).toMatchObject({
    passed: true,
    counts: { applied: 2 },
  });
});

test("a sample that changes nothing does not pass", async () => {
  const waiting = await drilled(exampleApp, "purchases", [changed("7", 2, "approved")]);
  expect(waiting.detail).toContain("would prove nothing");
  expect((await drilled(exampleApp, "readings", [{}])).detail).toContain("/deviceId");
});

test("the drill's Worker finds a source with no reference to the Worker that has it", async () => {
  const app = thingsApp((item) => plain.upsert(item), { targets: [plain] });
  await startThings(app);
  createWorker(exampleApp);
  createWorker({ sources: { wrapped: app.sources.things } });

  const body = JSON.stringify([{ source: "wrapped", body: '{"k":"x"}', headers: {} }]);
  const request = new Request("https://drill.test/", { method: "POST", body });
  const response = await drillWorker.fetch(request, { DB: env.DB });

  expect(await response.json()).toMatchObject({ source: "wrapped", passed: true });
});

test("a source with tenants is drilled as one tenant, on one of its databases", async () => {
  const app = { ...exampleApp, databases: { bindings: ["DB", "DB_2"] } };
  const report = await drilled(app, "meters", [reading(0), reading(0, { value: 9 }), reading(1)]);

  expect(report).toMatchObject({
    rows: 2,
    contestedRows: 1,
    drills: [{ passed: true }, {}, { passed: true }],
  });
});
