import { compare, judge } from "../compare.ts";
import { round } from "../round.ts";
import { type Settings, sized } from "../settings.ts";
import { readings, type Workload } from "../workloads.ts";

/** The same 100,000 readings in one request, as NDJSON and as CSV. */
export async function csv(settings: Settings) {
  const workload = readings(1, sized(100_000, settings));
  const items = JSON.parse(workload.bodies[0]);
  const as = (contentType: string, lines: string[]) => async () => {
    const sent: Workload = { ...workload, contentType, bodies: [Buffer.from(lines.join("\n"))] };
    const { itemsPerSecond } = await round("sluice", settings, sent);
    return { itemsPerSecond };
  };
  const rows = [Object.keys(items[0]), ...items.map(Object.values)].map((cells) => cells.join());
  const { NDJSON, CSV } = await compare(settings.rounds, {
    NDJSON: as(
      "application/x-ndjson",
      items.map((item) => JSON.stringify(item)),
    ),
    CSV: as("text/csv", rows),
  });
  judge("Items a second, CSV ÷ NDJSON", CSV.itemsPerSecond / NDJSON.itemsPerSecond, {
    atLeast: 0.7,
  });
}
