import { appendFileSync, globSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { followAdvice } from "../support/migration-advice.ts";
import { attempt, CHECKOUT, copyOfCheckout, run } from "./terminal.ts";

const TABLES = `
export const invoices = sqliteTable("invoices", {
  id: text("id").primaryKey(),
  buyer: text("buyer").notNull(),
});
export const lines = sqliteTable("lines", {
  invoiceId: text("invoice_id").references(() => invoices.id, { onDelete: "cascade" }),
});
`;

test("a generated rebuild that would empty a child table is refused until it is made safe", async () => {
  const folder = await copyOfCheckout();
  symlinkSync(join(CHECKOUT, "node_modules"), join(folder, "node_modules"));
  const sluice = "node src/cli/main.ts";
  const sql = (command) => run(folder, `npx wrangler d1 execute DB --json --command "${command}"`);
  const tables = join(folder, "src/app/tables.ts");
  appendFileSync(tables, TABLES);
  await run(folder, `npm run generate && ${sluice} migrate`);
  await sql("INSERT INTO invoices VALUES ('o1', 'b1'); INSERT INTO lines VALUES ('o1')");

  writeFileSync(tables, readFileSync(tables, "utf8").replace('"buyer").notNull()', '"buyer")'));
  await run(folder, "npm run generate -- optional_buyer");
  const refused = await attempt(folder, `${sluice} migrate`);

  expect(refused).toEqual({ code: 1, output: expect.stringMatching(/drops invoices.*of lines/s) });
  expect(await attempt(folder, `${sluice} dev --port 0`)).toMatchObject({
    code: 1,
    output: expect.stringContaining("rows of lines"),
  });

  const [file] = globSync(join(folder, "drizzle/app/*_optional_buyer.sql"));
  writeFileSync(file, followAdvice(readFileSync(file, "utf8"), refused.output));
  expect(await run(folder, `${sluice} migrate`)).toContain("optional_buyer.sql");
  const kept = await sql("INSERT INTO invoices VALUES ('o2', NULL); SELECT * FROM lines");
  expect(kept).toContain('"invoice_id": "o1"');
});
