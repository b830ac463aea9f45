import type { WorkerOptions } from "../sluice.ts";
import { accounting } from "./destinations.ts";
import { githubEvents } from "./github.ts";
import { purchaseEvents } from "./purchases.ts";
import { hourlyAnalysis } from "./readings.ts";

export const options = {
  sources: { readings: hourlyAnalysis, purchases: purchaseEvents, github: githubEvents },
  destinations: { accounting },
} satisfies WorkerOptions;
