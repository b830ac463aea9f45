import { sql } from "drizzle-orm";
import type { DrizzleD1Database } from "drizzle-orm/d1";
import { Hono } from "hono";
import { bearerAuth } from "hono/bearer-auth";
import { z } from "zod";
import { readingSchema } from "../../src/app/readings.ts";
import { readings } from "../../src/app/tables.ts";

// What both baselines share: the example app's schema and table, and its token.

/** A reading binds four of a statement's 100 parameters. */
const ROWS_PER_STATEMENT = 25;

export const batchSchema = z.array(readingSchema);

export function authenticatedApp() {
  const app = new Hono();
  app.use((c, next) => bearerAuth({ token: c.env.INGEST_TOKEN })(c, next));
  return app;
}

export function upserts(db: DrizzleD1Database, rows: z.infer<typeof batchSchema>) {
  const statements = [];
  for (let start = 0; start < rows.length; start += ROWS_PER_STATEMENT) {
    statements.push(
      db
        .insert(readings)
        .values(rows.slice(start, start + ROWS_PER_STATEMENT))
        .onConflictDoUpdate({
          target: [readings.deviceId, readings.at],
          set: { value: sql`excluded.value`, label: sql`excluded.label` },
        }),
    );
  }
  return statements;
}
