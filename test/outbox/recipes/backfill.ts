import { sqliteTable, text } from "drizzle-orm/sqlite-core";
import { z } from "zod";
import {
  type Action,
  bearer,
  createWorker,
  destination,
  id,
  replySource,
  source,
  target,
} from "../../../src/sluice.ts";

const MAX_PAGES = 20;

const customers = sqliteTable("customers", {
  id: text("id").primaryKey(),
  name: text("name").notNull(),
  stamp: text("stamp"),
});
const customerRows = target(customers, { key: ["id"], version: "integer" });

function fetchPage(page: number, cursor?: string): Action {
  if (page > MAX_PAGES) throw new Error(`The backfill has more than ${MAX_PAGES} pages.`);
  const query = { limit: 100, cursor };
  return shop.send(undefined, { method: "GET", path: ["customers"], query, memo: { page } });
}

const pages = replySource({
  schema: z.object({
    call: z.object({ memo: z.object({ page: z.int() }) }),
    body: z.object({
      data: z.array(z.object({ id: id(), name: z.string(), version: z.int() })),
      next: z.string().nullable(),
    }),
  }),
  handle: ({ call, body }) => [
    ...body.data.map(({ version, ...row }) => customerRows.upsert(row, { version })),
    ...(body.next === null ? [] : [fetchPage(call.memo.page + 1, body.next)]),
  ],
});
const shop = destination({
  url: "SHOP_URL",
  unsigned: true,
  headers: { Authorization: "SHOP_AUTH" },
  replies: pages,
});

const backfills = source({
  auth: bearer("INGEST_TOKEN"),
  schema: z.object({ run: id() }),
  event: { id: "run" },
  handle: () => [fetchPage(1)],
});

export default createWorker({ sources: { backfills, pages }, destinations: { shop } });
