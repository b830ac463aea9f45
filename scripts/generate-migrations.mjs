// Has drizzle-kit write the next migration of each history. Usage: generate-migrations.mjs [NAME]
import { execFileSync } from "node:child_process";
import { globSync, readFileSync, writeFileSync } from "node:fs";

const ownMigrations = () => globSync("drizzle/sluice/*.sql");
const before = new Set(ownMigrations());
const name = process.argv[2] ? ["--name", process.argv[2]] : [];

for (const history of ["sluice", "app"]) {
  const config = `drizzle/${history}.config.ts`;
  execFileSync("npx", ["drizzle-kit", "generate", "--config", config, ...name], {
    stdio: "inherit",
  });
}

// A key that is not the rowid gets an index of its own, and D1 bills each write to it as one more
// row. WITHOUT ROWID saves that row, but Drizzle has no way to ask for it.
const hasOwnKey = (table) => /PRIMARY KEY\(|text PRIMARY KEY/.test(table);
for (const file of ownMigrations().filter((file) => !before.has(file))) {
  const migration = readFileSync(file, "utf8").replace(/CREATE TABLE[^;]*\)(?=;)/g, (table) =>
    hasOwnKey(table) ? `${table} WITHOUT ROWID` : table,
  );
  writeFileSync(file, migration);
}
