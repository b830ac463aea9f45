import { env } from "cloudflare:workers";
import { options as exampleApp } from "../../src/app/options.ts";
import type { WorkerOptions } from "../../src/sluice.ts";
import { Driver } from "./driver.ts";

export { ADMIN_TOKEN, INGEST_TOKEN, START } from "./driver.ts";

/** The example app, or any other, on empty databases. `tables` is SQL for a test's own. */
export async function startSluice(
  options: WorkerOptions = exampleApp,
  {
    schema = env.MIGRATIONS,
    /** By binding, for one that is not to have `schema`. */
    schemas = {},
    tables = [],
    hasBucket = false,
    databases = options.databases?.bindings ?? ["DB"],
    ...settings
  } = {},
) {
  for (const name of databases)
    await resetDatabase([...(schemas[name] ?? schema), ...tables], name);
  return new Driver(env.DB, options, {
    ...settings,
    otherDatabases: Object.fromEntries(databases.map((name) => [name, env[name]])),
    bucket: hasBucket ? await emptyBucket() : undefined,
  });
}

/** The binding has another name, so that a test which passes `env` on has no bucket. */
async function emptyBucket(): Promise<R2Bucket> {
  for (;;) {
    const { objects } = await env.BUCKET.list();
    if (objects.length === 0) return env.BUCKET;
    await env.BUCKET.delete(objects.map(({ key }) => key));
  }
}

const SCHEMA =
  "SELECT type, name, sql FROM sqlite_schema WHERE name NOT GLOB '_cf_*' ORDER BY rowid DESC";

/** By binding: the statements of the last rebuild, and the schema that they made. */
const lastBuilt = {};

/** Leaves the database as these statements would leave a new one. */
export async function resetDatabase(statements: string[] = env.MIGRATIONS, binding = "DB") {
  const batch = (list: string[]) =>
    env[binding].batch(list.map((sql) => env[binding].prepare(sql)));
  const [{ results: schema }] = await batch([SCHEMA]);
  const tables = schema.filter(({ type }) => type === "table").map(({ name }) => name);
  // Emptying the tables takes a third of the time that making them does.
  if (lastBuilt[binding] === JSON.stringify([statements, schema]) && statements.every(addsNoRow)) {
    const deletes = tables.map((name) => `DELETE FROM "${name}"`);
    await batch(["PRAGMA defer_foreign_keys = true", ...deletes]);
    return;
  }
  const drops = tables
    .filter((name) => !name.startsWith("sqlite_"))
    .map((name) => `DROP TABLE "${name}"`);
  const results = await batch([...drops, ...statements, SCHEMA]);
  lastBuilt[binding] = JSON.stringify([statements, results.at(-1).results]);
}

/** Neither by itself, nor by a trigger that fires as the tables are emptied. */
function addsNoRow(sql: string): boolean {
  return (
    /^\s*(CREATE|ALTER|DROP INDEX)\b/i.test(sql) && !/\bDELETE\s+ON\b|\bAS\s+SELECT\b/i.test(sql)
  );
}
