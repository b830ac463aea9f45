import { env } from "cloudflare:workers";
import { expect, test } from "vitest";
import { options } from "../../src/app/options.ts";
import { DAY_MS } from "../../src/base/time.ts";
import { effectOf } from "./calls.ts";
import { Driver } from "./driver.ts";
import { resetDatabase } from "./harness.ts";
import { replay } from "./operator.ts";
import { changed, created, deleted, readings } from "./samples.ts";

/** The tables that SQLite's compiled program opens for writing. */
async function writtenBy(sql: string, values: unknown[] = []) {
  const [program, schema] = await env.DB.batch([
    env.DB.prepare(`EXPLAIN ${sql}`).bind(...values),
    env.DB.prepare("SELECT rootpage, tbl_name FROM sqlite_schema WHERE name != 'sqlite_sequence'"),
  ]);
  const pages = program.results.filter(({ opcode }) => opcode === "OpenWrite").map(({ p2 }) => p2);
  const opened = schema.results.filter(({ rootpage }) => pages.includes(rootpage));
  return [...new Set(opened.map(({ tbl_name }) => tbl_name))];
}

test.for([
  ["select", `SELECT 'DELETE FROM readings' AS "update readings" -- INSERT INTO readings`],
  ["select", "SELECT replace(label, 'a', 'b') AS updated FROM readings"],
  ["insert", `insert or ignore\ninto"readings" (device_id, at, value) VALUES ('a', 'b', 1)`],
  ["insert", "INSERT INTO readings (value) VALUES (1) ON CONFLICT DO UPDATE SET value = 2"],
  ["update", "WITH one AS (SELECT 1 FROM purchases) UPDATE OR ABORT readings AS r SET value = 1"],
  ["delete", "/* UPDATE purchases */ DELETE FROM readings WHERE label = 'it''s'"],
])("a statement is seen to %s, however it is worded: %s", async ([verb, sql]) => {
  await resetDatabase();
  const [table] = await writtenBy(sql);
  expect(effectOf(sql)).toEqual({ verb, table });
});

test("Sluice's statements write the tables that SQLite says they do", async () => {
  await resetDatabase();
  const valuesBySql = new Map();
  const database = {
    prepare: (sql) => ({
      bind(...values) {
        valuesBySql.set(sql, values);
        return env.DB.prepare(sql).bind(...values);
      },
    }),
    batch: (statements) => env.DB.batch(statements),
  };
  const secrets = {
    ACCOUNTING_URL: "https://a.test/",
    ACCOUNTING_SECRET: `whsec_${"a".repeat(32)}`,
  };
  const sluice = new Driver(database, options, { secrets });
  await sluice.ingest("readings", readings(2));
  await sluice.ingest("purchases", changed("7", 2, "paid"));
  await sluice.ingest("purchases", [created("7"), deleted("7", 3)]);
  await replay(sluice, { mode: "rebuild", source: "readings" });
  await sluice.runFor(400 * DAY_MS, 200 * DAY_MS);

  expect(valuesBySql.size).toBeGreaterThan(30);
  for (const [sql, values] of valuesBySql) {
    const { table } = effectOf(sql);
    expect(await writtenBy(sql, values), sql).toEqual(table ? [table] : []);
  }
});
