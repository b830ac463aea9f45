import { z } from "zod";
import { messageOf } from "../base/errors.ts";
import { MINUTE_MS } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import { askDatabases } from "./ask-database.ts";
import { holdsRequests, type SpoolReading } from "./rules/gauges.ts";
import { readSpool } from "./spool.ts";
import { type Monitor, selectFirstRequest, selectMonitor, toMonitor } from "./sql/monitor.ts";

/** Cron may skip a tick or two. Five in a row mean that it has stopped, or keeps failing. */
export const SWEEP_STOPPED_AFTER_MS = 5 * MINUTE_MS;

/** Each is a problem while the alert of its name fires. */
const BUCKET_PROBLEMS = ["requests_spooled", "bucket_unreachable"] as const;

export const healthSchema = z.object({
  status: z.enum(["ok", "failing"]),
  problems: z.array(
    z.enum(["database_unreachable", "sweep_stopped", "work_stuck", ...BUCKET_PROBLEMS]),
  ),
  databases: z.array(z.string()).optional().describe("Of several, those that have a problem."),
});

export type Health = z.infer<typeof healthSchema>;

/**
 * The route is public, so this reads only two rows of a database, and lists the bucket only while D1 is away.
 * Otherwise the cron decides whether work is stuck.
 */
export async function health(context: Context): Promise<Health> {
  try {
    const answers = await askDatabases(context, ({ db }) =>
      db.batch([selectMonitor(), selectFirstRequest()]),
    );
    const healths = answers.map(async ({ context: own, value: rows }) => ({
      name: own.db.name,
      health: rows
        ? healthOf(toMonitor(rows[0][0]), rows[1][0]?.receivedAt, context.now())
        : healthInOutage(await readSpool(own)),
    }));
    return joinHealth(await Promise.all(healths));
  } catch (error) {
    context.log({ event: "health_failed", reason: messageOf(error) });
    return healthInOutage(undefined);
  }
}

export function joinHealth(databases: readonly { name: string; health: Health }[]): Health {
  const failing = databases.filter(({ health }) => health.status === "failing");
  const isNamed = failing.length > 0 && databases.length > 1;
  return {
    status: failing.length === 0 ? "ok" : "failing",
    problems: [...new Set(failing.flatMap(({ health }) => health.problems))],
    ...(isNamed && { databases: failing.map(({ name }) => name) }),
  };
}

export function healthInOutage(spool: SpoolReading): Health {
  const problems: Health["problems"] = ["database_unreachable"];
  if (holdsRequests(spool)) problems.push("requests_spooled");
  if (spool === null) problems.push("bucket_unreachable");
  return { status: "failing", problems };
}

/** If the sweep has never run, its delay counts from the first request. */
export function healthOf(
  { sweptAt, alerts }: Monitor,
  firstRequestAt: number | undefined,
  now: number,
): Health {
  const problems: Health["problems"] = [];
  if (now - (sweptAt ?? firstRequestAt ?? now) >= SWEEP_STOPPED_AFTER_MS) {
    problems.push("sweep_stopped");
  }
  if (alerts.some(({ rule }) => rule === "stuck")) problems.push("work_stuck");
  problems.push(...BUCKET_PROBLEMS.filter((name) => alerts.some(({ rule }) => rule === name)));
  return { status: problems.length === 0 ? "ok" : "failing", problems };
}
