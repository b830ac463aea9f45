import { sqliteTable, text } from "drizzle-orm/sqlite-core";
import { z } from "zod";
import {
  bearer,
  createWorker,
  destination,
  id,
  once,
  replySource,
  source,
  target,
} from "../../../src/sluice.ts";

const users = sqliteTable("users", {
  id: text("id").primaryKey(),
  email: text("email").notNull(),
  contactId: text("contact_id"),
  stamp: text("stamp"),
  contactStamp: text("contact_stamp"),
});
const userRows = target(users, { key: ["id"], version: "integer" });
const contactIds = target(users, { key: ["id"], stamp: "contactStamp" });

const contacts = replySource({
  schema: z.object({
    call: z.object({ memo: z.object({ userId: id() }) }),
    body: z.object({ id: id() }),
  }),
  handle: ({ call, body }) => [contactIds.update({ id: call.memo.userId, contactId: body.id })],
});
const crm = destination({ url: "CRM_URL", unsigned: true, replies: contacts });

const signups = source({
  auth: bearer("INGEST_TOKEN"),
  schema: z.object({ id: id(), version: z.int(), email: z.string() }),
  handle: ({ id, version, email }) => [
    userRows.upsert({ id, email }, { version }),
    once(["contact", id], crm.send({ email }, { path: ["contacts"], memo: { userId: id } })),
  ],
});

export default createWorker({ sources: { signups, contacts }, destinations: { crm } });
