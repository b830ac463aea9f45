import { env } from "cloudflare:workers";
import { options as exampleApp } from "../../src/app/options.ts";
import type { WorkerOptions } from "../../src/sluice.ts";
import { Driver } from "./driver.ts";

export { ADMIN_TOKEN, INGEST_TOKEN, START } from "./driver.ts";

/** The example app, or any other, on an empty database. `tables` is SQL for a test's own. */
export async function startSluice(
  options: WorkerOptions = exampleApp,
  { schema = env.MIGRATIONS, tables = [], ...settings } = {},
) {
  await resetDatabase([...schema, ...tables]);
  return new Driver(env.DB, options, settings);
}

/** Drops every table, and runs these statements. */
export async function resetDatabase(statements: string[] = env.MIGRATIONS) {
  const { results } = await env.DB.prepare(
    `SELECT name FROM sqlite_schema
     WHERE type = 'table' AND name NOT GLOB 'sqlite_*' AND name NOT GLOB '_cf_*'
     ORDER BY rowid DESC`,
  ).all();
  const drops = results.map(({ name }) => `DROP TABLE "${name}"`);
  await env.DB.batch([...drops, ...statements].map((sql) => env.DB.prepare(sql)));
}
