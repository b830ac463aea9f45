import { integer, primaryKey, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { z } from "zod";
import { apiKeys, destination, once, source, target } from "../../src/sluice.ts";

/** The names of the tenants' source and destination. Operators discard nothing of theirs. */
export const FEES = "fees";
export const BILLER = "biller";

export const FEE_TABLE =
  "CREATE TABLE fees (tenant TEXT, account TEXT, total INTEGER NOT NULL, PRIMARY KEY (tenant, account))";

/** What an account is charged with its first fee. */
export const OPENING_FEE = 1_000_000;

const totals = target(
  sqliteTable(
    "fees",
    { tenant: text("tenant"), account: text("account"), total: integer("total").notNull() },
    (table) => [primaryKey({ columns: [table.tenant, table.account] })],
  ),
  { tenant: "tenant", key: ["account"] },
);

export const biller = destination({ url: "BILLER_URL", unsigned: true });

/** Only the ledger keeps its sums right, so one tenant's id in another's way would show. */
export const fees = source({
  auth: apiKeys("API_KEY_SECRET"),
  schema: z.object({ eventId: z.string(), account: z.string(), amount: z.int() }),
  event: { id: "eventId" },
  targets: [totals],
  handle: ({ eventId, account, amount }, { tenant }) => [
    totals.add({ account }, { total: amount }),
    once(["opened", account], [totals.add({ account }, { total: OPENING_FEE })]),
    biller.send({ tenant, eventId }, { orderKey: account }),
  ],
});
