// Validates and upserts inside the request.
import { drizzle } from "drizzle-orm/d1";
import { authenticatedApp, batchSchema, upserts } from "./readings.ts";

export default authenticatedApp().post("/v1/ingest/readings", async (c) => {
  const rows = batchSchema.safeParse(await c.req.json());
  if (!rows.success) return c.json({ error: rows.error.message }, 400);
  const db = drizzle(c.env.DB);
  await db.batch(upserts(db, rows.data));
  return c.json({ stored: rows.data.length });
});
