import { sqliteTable, text } from "drizzle-orm/sqlite-core";
import { expect, test } from "vitest";
import { target } from "../../src/sluice.ts";
import { refusal } from "../support/operator.ts";
import { startThings, thingsApp } from "../support/things.ts";

const NAMES = ["apples", "pears"];
const TABLES = NAMES.map((name) => `CREATE TABLE ${name} (k text PRIMARY KEY, stamp text)`);
const [apples, pears] = NAMES.map((name) =>
  target(sqliteTable(name, { k: text("k").primaryKey(), stamp: text("stamp") }), { key: ["k"] }),
);
const handle = ({ k, into }) => ({ apples, pears })[into].upsert({ k });

async function checkedTables(sluice) {
  const { findings } = await sluice.admin("/v1/admin/doctor");
  return findings.filter(({ check }) => check === "target").map(({ subject }) => subject);
}

test("two Workers in one isolate do not see each other's tables", async () => {
  const first = await startThings(thingsApp(handle, { targets: [apples] }), TABLES);
  const second = await startThings(thingsApp(handle, { targets: [pears] }), TABLES);

  expect(await checkedTables(first)).toEqual(["apples"]);
  expect(await checkedTables(second)).toEqual(["pears"]);
  await second.ingest("things", { k: "a", into: "pears" });
  const path = "/v1/admin/trace/row?table=pears&key=a";
  expect((await second.adminFetch(path)).status).toBe(200);
  expect(await refusal(first, path)).toBe("404 not_found");
});

test("an item that writes a target which its source does not list is rejected", async () => {
  const sluice = await startThings(thingsApp(handle, { targets: [apples] }), TABLES);

  const { counts, errors } = await sluice.ingest(
    "things",
    NAMES.map((into) => ({ k: "a", into })),
  );

  expect(counts).toMatchObject({ applied: 1, rejected: 1 });
  expect(errors).toMatchObject([{ index: 1, message: expect.stringMatching(/pears.*`targets`/) }]);
  expect(await sluice.sql("SELECT k FROM pears")).toEqual([]);
});

test("a source that lists no targets has every one that was made in the isolate", async () => {
  const sluice = await startThings(thingsApp(handle), TABLES);

  const { counts } = await sluice.ingest(
    "things",
    NAMES.map((into) => ({ k: "a", into })),
  );

  expect(counts.applied).toBe(2);
  expect(await checkedTables(sluice)).toEqual(expect.arrayContaining(NAMES));
});

test("a table in place of a target fails at start-up", () => {
  const table = sqliteTable("apples", { k: text("k").primaryKey() });
  expect(() => thingsApp(handle, { targets: [table] })).toThrow("made with target()");
});
