import { isoTime } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import { askDatabase } from "./ask-database.ts";
import { healthInOutage } from "./health.ts";
import { readDatabase } from "./read-gauges.ts";
import { outageConcerns } from "./rules/concerns.ts";
import type { SpoolReading } from "./rules/gauges.ts";
import { readSpool, showSpool } from "./spool.ts";
import { type Status, statusOf } from "./status.ts";

/** What can be said without D1. The other fields are left out: an empty list would mean "none". */
export type OutageStatus = Pick<Status, "at" | "allIsWell" | "health" | "concerns" | "spool">;

/** With a bucket, this answers in bounded time whatever D1 does. */
export async function statusOrOutage(context: Context): Promise<Status | OutageStatus> {
  const [reading, spool] = await Promise.all([
    askDatabase(context, readDatabase(context)),
    readSpool(context),
  ]);
  return reading ? statusOf(context.config, reading, spool) : outageStatusOf(spool, context.now());
}

export function outageStatusOf(spool: SpoolReading, now: number): OutageStatus {
  return {
    at: isoTime(now),
    allIsWell: false,
    health: healthInOutage(spool),
    concerns: outageConcerns({ spool, now }),
    spool: showSpool(spool),
  };
}

export function isWhole(status: Status | OutageStatus): status is Status {
  return "sources" in status;
}
