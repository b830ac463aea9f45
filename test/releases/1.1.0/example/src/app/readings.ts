import { z } from "zod";
import { bearer, id, instant, source, target } from "sluice-d1";
import { readings } from "./tables.ts";

const readingRows = target(readings, { key: ["deviceId", "at"] });

export const readingSchema = z.object({
  deviceId: id(),
  at: instant(),
  value: z.number(),
  // Every write sets every column, so that the order of processing cannot show.
  label: z.string().nullable().default(null),
});

/** Batches of measurements. They have no event ids: of two for one instant, the later wins. */
export const hourlyAnalysis = source({
  auth: bearer("INGEST_TOKEN"),
  items: "records",
  schema: readingSchema,
  targets: [readingRows],
  handle: (reading) => [readingRows.upsert(reading)],
});
