import type { WorkerOptions } from "sluice-d1";
import { crm, crmReplies } from "./crm.ts";
import { accounting, alerts } from "./destinations.ts";
import { githubEvents } from "./github.ts";
import { customerMeters } from "./meters.ts";
import { orderEvents } from "./orders.ts";
import { catalogue } from "./products.ts";
import { purchaseEvents } from "./purchases.ts";
import { hourlyAnalysis } from "./readings.ts";

export const options = {
  sources: {
    readings: hourlyAnalysis,
    purchases: purchaseEvents,
    github: githubEvents,
    products: catalogue,
    orders: orderEvents,
    "crm-replies": crmReplies,
    meters: customerMeters,
  },
  destinations: { accounting, alerts, crm },
  alerts: { destination: alerts },
} satisfies WorkerOptions;
