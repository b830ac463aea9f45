import { isoTime } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import { wrongDatabases } from "../tenants/placement-faults.ts";
import { askDatabases } from "./ask-database.ts";
import { healthInOutage } from "./health.ts";
import { readDeployment } from "./read-deployment.ts";
import { outageConcerns } from "./rules/concerns.ts";
import type { SpoolReading } from "./rules/gauges.ts";
import { showSpool } from "./spool.ts";
import { statusOf } from "./status.ts";
import type { Status } from "./status-schema.ts";

/** What can be said without D1. The other fields are left out: an empty list would mean "none". */
export type OutageStatus = Pick<Status, "at" | "allIsWell" | "health" | "concerns" | "spool">;

/** With a bucket, this answers in bounded time whatever D1 does. */
export async function statusOrOutage(context: Context): Promise<Status | OutageStatus> {
  const { reading, spool } = await readDeployment(context, askDatabases);
  return reading ? statusOf(context.config, reading, spool) : outageStatusOf(context, spool);
}

export function outageStatusOf(context: Context, spool: SpoolReading): OutageStatus {
  const now = context.now();
  return {
    at: isoTime(now),
    allIsWell: false,
    health: healthInOutage(spool),
    concerns: outageConcerns({ spool, now, placementFaults: wrongDatabases(context) }),
    spool: showSpool(spool),
  };
}

export function isWhole(status: Status | OutageStatus): status is Status {
  return "sources" in status;
}
