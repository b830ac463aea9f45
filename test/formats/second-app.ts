import { z } from "zod";
import { accounting } from "../../src/app/destinations.ts";
import { options } from "../../src/app/options.ts";
import { hourlyAnalysis } from "../../src/app/readings.ts";
import { meterReadings } from "../../src/app/tables.ts";
import { apiKeys, once, source, target } from "../../src/sluice.ts";

const totals = target(meterReadings, { tenant: "tenant", key: ["deviceId", "at"] });

/** Puts a tenant into the ledger, a business key, an order key and a subject's hash. */
const usage = source({
  auth: apiKeys("API_KEY_SECRET"),
  schema: z.object({ eventId: z.string(), user: z.string(), value: z.number() }),
  event: { id: "eventId" },
  subject: "user",
  targets: [totals],
  handle: ({ user, value }) => [
    totals.add({ deviceId: "total", at: "all" }, { value }),
    once(
      ["first", user],
      accounting.send({ purchaseId: user, amountMinor: 0 }, { orderKey: user }),
    ),
  ],
});

/** The example app on two databases, with sources for what it alone would not store. */
export const secondApp = {
  ...options,
  sources: { ...options.sources, nested: { ...hourlyAnalysis, items: "sites.*.records" }, usage },
  databases: { bindings: ["DB", "DB_2"] },
};

export const product = (id: string) => ({ id, sku: id, name: id });

export const order = (orderId: string, customerId: string, version: number, more = {}) => ({
  type: "order.saved",
  eventId: `${orderId}-${version}`,
  orderId,
  customerId,
  version,
  email: `${customerId}@example.com`,
  status: "new",
  lines: [{ lineId: "1", sku: "a", quantity: version }],
  ...more,
});

export const used = (eventId: string, user: string) => ({ eventId, user, value: 5 });
