import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { unstable_splitSqlQuery as split } from "wrangler";
import { refuseCascades } from "../../src/cli/migrate/cascades/refuse.ts";
import { readMigrations } from "../../src/cli/migrate/migration-files.ts";
import { followAdvice } from "../support/migration-advice.ts";

const unused = Array.from({ length: 24 }, (_, index) => `DB${index}`);
const runtime = new Miniflare(
  convertV4MiniflareOptions({ modules: true, script: "", d1Databases: [...unused] }),
);
afterAll(() => runtime.dispose());

/** A local D1 database that holds `setUp`. */
async function database(setUp) {
  const db = await runtime.getD1Database(unused.pop());
  const apply = (sql) => db.batch(split(sql).map((statement) => db.prepare(statement)));
  const query = async (sql) => (await db.prepare(sql).all()).results;
  await apply(`CREATE TABLE d1_migrations (name); ${setUp}`);
  /** The message of the refusal, if there is one. */
  const refusal = (...files) =>
    refuseCascades(
      files.map((sql, index) => ({ history: "d1_migrations", name: `${index}.sql`, sql })),
      query,
    ).catch(({ message }) => message);
  return { apply, query, refusal };
}

/** As drizzle-kit writes it. */
const rebuild = (table, columns) => `PRAGMA foreign_keys=OFF;--> statement-breakpoint
CREATE TABLE \`__new_${table}\` (${columns});--> statement-breakpoint
INSERT INTO \`__new_${table}\` SELECT * FROM \`${table}\`;--> statement-breakpoint
DROP TABLE \`${table}\`;--> statement-breakpoint
ALTER TABLE \`__new_${table}\` RENAME TO \`${table}\`;--> statement-breakpoint
PRAGMA foreign_keys=ON;`;

const ID = "id INTEGER PRIMARY KEY";
const ORDERS = `CREATE TABLE orders (${ID}); INSERT INTO orders VALUES (1);`;
const REBUILD = rebuild("orders", ID);
const line = (action) => `${ID}, order_id DEFAULT NULL REFERENCES Orders (id) ON DELETE ${action}`;
const lines = (action, row = "7, 1") =>
  `CREATE TABLE lines (${line(action)}); INSERT INTO lines VALUES (${row});`;
const TREE = `${ID}, parent REFERENCES orders (id) ON DELETE CASCADE`;

test.each([
  ["a cascade", ORDERS + lines("CASCADE"), REBUILD, /delete rows of lines/],
  ["SET NULL", ORDERS + lines("SET NULL"), REBUILD, /lines\.order_id.*SET NULL/],
  ["SET DEFAULT", ORDERS + lines("SET DEFAULT"), REBUILD, /lines\.order_id.*SET DEFAULT/],
  [
    "a chain, beside a key that restricts",
    `${ORDERS}${lines("CASCADE")}
    CREATE TABLE "line notes" (line REFERENCES lines ON DELETE CASCADE, twice AS (line * 2));
    CREATE TABLE bills (order_id REFERENCES orders ON DELETE RESTRICT);
    INSERT INTO "line notes" VALUES (7); INSERT INTO bills VALUES (1);`,
    REBUILD,
    /rows of lines.*rows of line notes/s,
  ],
  [
    "a self reference",
    `CREATE TABLE orders (${TREE}); INSERT INTO orders VALUES (1, NULL), (2, 1);`,
    rebuild("orders", TREE),
    /rows of __new_orders/,
  ],
])("%s is refused, and the advice keeps every row", async (_, setUp, migration, named) => {
  const { apply, query, refusal } = await database(setUp);
  const contents = async () => {
    const tables = await query(
      "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_cf*' ORDER BY name",
    );
    return Promise.all(tables.map(({ name }) => query(`SELECT * FROM "${name}"`)));
  };
  const before = await contents();

  const message = await refusal(migration);
  expect(message).toMatch(named);

  const safe = followAdvice(migration, message);
  expect(await refusal(safe)).toBeUndefined();
  await apply(safe);
  expect(await contents()).toEqual(before);
});

const ADD_KEY = "ALTER TABLE lines ADD other REFERENCES orders ON DELETE SET NULL;";
const PLAIN_LINES = `${ORDERS} CREATE TABLE lines (${ID}, order_id); INSERT INTO lines VALUES (7, 1);`;

test.each([
  ["a key from an earlier rebuild", PLAIN_LINES, [rebuild("lines", line("CASCADE")), REBUILD]],
  ["a key that is added and filled", PLAIN_LINES, [ADD_KEY, "UPDATE lines SET other = 1", REBUILD]],
  ["rows that the history inserts", "", [ORDERS + lines("CASCADE"), REBUILD]],
  ["a lone drop", ORDERS + lines("CASCADE"), ["-- Unused\ndrop /* it */ table if exists ORDERS"]],
  [
    "a drop under another name",
    ORDERS + lines("CASCADE"),
    ["ALTER TABLE orders RENAME TO old; DROP TABLE old;"],
  ],
  [
    "a child that is rebuilt too late",
    ORDERS + lines("CASCADE"),
    [REBUILD + rebuild("lines", `${ID}, order_id`)],
  ],
  [
    "a child that is only partly emptied",
    ORDERS + lines("CASCADE"),
    [`DELETE FROM lines WHERE id = 0; ${REBUILD}`],
  ],
])("%s is refused", async (_, setUp, files) => {
  const { refusal } = await database(setUp);
  expect(await refusal(...files)).toMatch(/(rows|values) of lines/);
});

test.each([
  [
    "a fresh database",
    "",
    [`CREATE TABLE orders (${ID}); CREATE TABLE lines (${line("CASCADE")})`, REBUILD],
  ],
  [
    "an applied migration",
    `${ORDERS}${lines("CASCADE")} INSERT INTO d1_migrations VALUES ('0.sql')`,
    [REBUILD],
  ],
  ["a key that is NULL in every row", ORDERS + lines("CASCADE", "7, NULL"), [REBUILD]],
  ["a key that was only just added", PLAIN_LINES, [ADD_KEY, REBUILD]],
  ["a rebuild of the child", ORDERS + lines("CASCADE"), [rebuild("lines", line("CASCADE"))]],
  [
    "a key that is removed first",
    ORDERS + lines("CASCADE"),
    [rebuild("lines", `${ID}, order_id`), "DROP TABLE orders"],
  ],
  ["dropping both tables", ORDERS + lines("CASCADE"), ["DROP TABLE orders; DROP TABLE lines;"]],
  [
    "a cascade that is asked for",
    ORDERS + lines("CASCADE"),
    ['DELETE FROM "orders"; DROP TABLE orders;'],
  ],
  [
    "a database with a text index",
    `${ORDERS} CREATE VIRTUAL TABLE words USING fts5 (body);`,
    [REBUILD],
  ],
])("%s passes", async (_, setUp, files) => {
  const { refusal } = await database(setUp);
  expect(await refusal(...files)).toBeUndefined();
});

test("a migration that cannot be checked is refused", async () => {
  const { refusal } = await database(ORDERS);
  expect(await refusal("CREATE TABEL a (b);", REBUILD)).toMatch(/0\.sql fails.*TABEL/);
});

test("files are read in wrangler's order, also from nested folders", () => {
  const root = mkdtempSync(join(tmpdir(), "sluice-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const file of ["seed.sql", "10_b.sql", "9_a.sql", "1_c/migration.sql"]) {
    mkdirSync(dirname(join(root, "m", file)), { recursive: true });
    writeFileSync(join(root, "m", file), "");
  }
  const names = (history) => readMigrations(root, history).map(({ name }) => name);

  expect(names({})).toEqual([]);
  expect(names({ migrations_dir: "m" })).toEqual(["9_a.sql", "10_b.sql", "seed.sql"]);
  expect(names({ migrations_dir: "m", migrations_pattern: "m/*/migration.sql" })).toEqual([
    "1_c/migration.sql",
  ]);
});
