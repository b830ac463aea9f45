import { sql } from "drizzle-orm";
import { expect, test } from "vitest";
import { each } from "../../src/platform/database.ts";
import { startSluice } from "../support/harness.ts";

test("a list past the size of one bound value keeps its members and their positions", async () => {
  const { db } = (await startSluice()).context();
  const list = Array.from({ length: 7 }, (_, at) => [at, "é".repeat(400_000)]);

  expect(
    await db.all(sql`SELECT key, value ->> 0 AS at, length(value ->> 1) AS n FROM ${each(list)}`),
  ).toEqual(list.map(([at]) => ({ key: at, at, n: 400_000 })));
});
