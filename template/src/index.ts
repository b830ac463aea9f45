import { bearer, createWorker, id, instant, source, target } from "sluice-d1";
import { z } from "zod";
import { readings } from "./tables.ts";

const readingRows = target(readings, { key: ["deviceId", "at"] });

export default createWorker({
  sources: {
    // POST /v1/ingest/readings
    readings: source({
      auth: bearer("INGEST_TOKEN"),
      schema: z.object({ deviceId: id(), at: instant(), value: z.number() }),
      handle: (reading) => [readingRows.upsert(reading)],
    }),
  },
});
