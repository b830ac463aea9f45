import { apiKeys, source, target } from "sluice-d1";
import { readingSchema } from "./readings.ts";
import { meterReadings } from "./tables.ts";

const meterRows = target(meterReadings, { tenant: "tenant", key: ["deviceId", "at"] });

/** Measurements from many customers. Each has its own API key, and reaches only its own rows. */
export const customerMeters = source({
  auth: apiKeys("API_KEY_SECRET"),
  items: "records",
  schema: readingSchema,
  targets: [meterRows],
  handle: ({ deviceId, at, value }) => [meterRows.upsert({ deviceId, at, value })],
});
