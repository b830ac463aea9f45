import { sqliteTable, text } from "drizzle-orm/sqlite-core";
import { z } from "zod";
import {
  bearer,
  createWorker,
  destination,
  id,
  replySource,
  source,
  target,
} from "../../../src/sluice.ts";

const invoices = sqliteTable("invoices", {
  id: text("id").primaryKey(),
  status: text("status").notNull(),
  stamp: text("stamp"),
});
const invoiceRows = target(invoices, { key: ["id"] });

const fetched = replySource({
  schema: z.object({ body: z.object({ id: id(), status: z.string() }) }),
  handle: ({ body }) => [invoiceRows.upsert(body)],
});
const billing = destination({
  url: "BILLING_URL",
  unsigned: true,
  headers: { Authorization: "BILLING_AUTH" },
  replies: fetched,
});

const changes = source({
  auth: bearer("INGEST_TOKEN"),
  schema: z.object({ eventId: id(), invoiceId: id() }),
  event: { id: "eventId", entity: "invoiceId" },
  handle: ({ invoiceId }) => [
    billing.send(undefined, { method: "GET", path: ["invoices", invoiceId], orderKey: invoiceId }),
  ],
});

export default createWorker({ sources: { changes, fetched }, destinations: { billing } });
