import type { WorkerOptions } from "sluice-d1";
import { accounting, alerts } from "./destinations.ts";
import { githubEvents } from "./github.ts";
import { purchaseEvents } from "./purchases.ts";
import { hourlyAnalysis } from "./readings.ts";

export const options = {
  sources: { readings: hourlyAnalysis, purchases: purchaseEvents, github: githubEvents },
  destinations: { accounting, alerts },
  alerts: { destination: alerts },
} satisfies WorkerOptions;
