import { readingSchema } from "../../src/app/readings.ts";
import { readings } from "../../src/app/tables.ts";
import { createWorker, source, target, urlToken } from "../../src/sluice.ts";

const rows = target(readings, { key: ["deviceId", "at"] });

const nested = source({
  auth: urlToken("INGEST_TOKEN"),
  items: "entry.*.changes.*",
  headers: ["x-site"],
  schema: readingSchema,
  handle: (reading, { headers, envelope }) =>
    rows.upsert({ ...reading, label: `${headers["x-site"]} ${envelope?.entry.id}` }),
});

export default createWorker({ sources: { nested }, basePath: "/inbox" });
