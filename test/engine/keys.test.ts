import { integer, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { describe, expect, test } from "vitest";
import { MINUTE_MS } from "../../src/base/time.ts";
import { once, target } from "../../src/sluice.ts";
import { some } from "../support/operator.ts";
import { startThings, things, thingsApp } from "../support/things.ts";

/** A handler for items that name their own action. */
const actingOn =
  (targets) =>
  ({ on = "rows", does, row, version }) =>
    targets[on][does](row, { version });

const rows = target(things, { key: ["k"] });

describe("a key that the table spells in several ways", () => {
  const users = sqliteTable("users", {
    email: text("email").primaryKey(),
    name: text("name"),
    stamp: text("stamp"),
  });
  const USERS = "CREATE TABLE users (email text PRIMARY KEY COLLATE NOCASE, name text, stamp text)";
  const rows = target(users, { key: ["email"], version: "integer" });

  test.each([
    ["upsert", "update"],
    ["upsert", "remove"],
    ["update", "update"],
  ])("keeps a newer %s against an older %s in the same chunk", async (newer, older) => {
    const sluice = await startThings(thingsApp(actingOn({ rows })), [USERS]);
    await sluice.sql("INSERT INTO users (email) VALUES ('a@x')");
    await sluice.ingest("things", [
      { does: newer, row: { email: "A@x", name: "new" }, version: 2 },
      { does: older, row: { email: "a@X", name: "old" }, version: 1 },
    ]);
    expect(await sluice.sql("SELECT name FROM users")).toEqual([{ name: "new" }]);
  });

  test("keeps the newest of two updates, whichever comes first", async () => {
    const sluice = await startThings(thingsApp(actingOn({ rows })), [USERS]);
    await sluice.sql("INSERT INTO users (email) VALUES ('a@x')");
    await sluice.ingest("things", [
      { does: "update", row: { email: "A@x", name: "old" }, version: 1 },
      { does: "update", row: { email: "a@X", name: "new" }, version: 2 },
    ]);
    expect(await sluice.sql("SELECT name FROM users")).toEqual([{ name: "new" }]);
  });

  test("loses no amount that is added", async () => {
    const table = sqliteTable("credits", { email: text("email").primaryKey(), n: integer("n") });
    const credits = target(table, { key: ["email"] });
    const app = thingsApp(({ email, n }) => credits.add({ email }, { n }), { event: { id: "n" } });
    const sluice = await startThings(app, [
      "CREATE TABLE credits (email text PRIMARY KEY COLLATE NOCASE, n integer)",
      "INSERT INTO credits VALUES ('a@x', 0)",
    ]);
    await sluice.ingest("things", [
      { email: "A@x", n: 1 },
      { email: "a@X", n: 10 },
    ]);
    expect(await sluice.sql("SELECT n FROM credits")).toEqual([{ n: 11 }]);
  });
});

describe("long keys", () => {
  const app = thingsApp(({ k, key }) => (key ? once(key, []) : rows.update({ k, a: 1 })));

  test("a key past the limit is rejected, and the limit is named", async () => {
    const sluice = await startThings(app);
    const long = "é".repeat(2100);
    const { counts, errors } = await sluice.ingest("things", [
      { k: long },
      { key: long },
      { k: "x".repeat(4000) },
    ]);

    expect(some(counts)).toEqual({ received: 3, rejected: 2, waiting: 1 });
    expect(errors).toMatchObject(
      Array(2).fill({ code: "too_large", message: expect.stringContaining("4096 bytes") }),
    );
  });

  test("waiters with huge keys, which the first release stored, hold up no other", async () => {
    const sluice = await startThings(app);
    await sluice.ingest("things", [{ k: "a" }, { k: "b" }, { k: "c" }]);
    await sluice.sql(
      `UPDATE sluice_items SET waits_for = replace(waits_for, '"]]', ? || '"]]')`,
      "x".repeat(700_000),
    );
    const { requestId } = await sluice.ingest("things", { k: "small" });
    await sluice.sql("INSERT INTO things (k) VALUES ('small')");
    await sluice.runFor(6 * MINUTE_MS);

    expect((await sluice.receipt(requestId)).status).toBe("succeeded");
    expect((await sluice.fetch("/health")).status).toBe(200);
  });
});
