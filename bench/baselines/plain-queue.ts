// Stores the payload and queues its id. The consumer works message by message.
import { eq } from "drizzle-orm";
import { drizzle } from "drizzle-orm/d1";
import { sqliteTable, text } from "drizzle-orm/sqlite-core";
import { authenticatedApp, batchSchema, upserts } from "./readings.ts";

const inbox = sqliteTable("inbox", {
  id: text().primaryKey(),
  payload: text().notNull(),
  status: text().notNull(),
});

const app = authenticatedApp().post("/v1/ingest/readings", async (c) => {
  const id = crypto.randomUUID();
  const payload = await c.req.text();
  await drizzle(c.env.DB).insert(inbox).values({ id, payload, status: "queued" });
  await c.env.INGEST_QUEUE.send({ id });
  return c.json({ requestId: id }, 202);
});

export default {
  fetch: app.fetch,
  async queue(batch, env) {
    const db = drizzle(env.DB);
    for (const message of batch.messages) {
      const isThis = eq(inbox.id, message.body.id);
      const { payload } = await db.select().from(inbox).where(isThis).get();
      const rows = batchSchema.parse(JSON.parse(payload));
      await db.batch([
        ...upserts(db, rows),
        db.update(inbox).set({ status: "done" }).where(isThis),
      ]);
      message.ack();
    }
  },
};
