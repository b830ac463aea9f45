import { z } from "zod";
import { messageOf } from "../base/errors.ts";
import { MINUTE_MS } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import { type Monitor, selectFirstRequest, selectMonitor, toMonitor } from "./sql/monitor.ts";

/** Cron may skip a tick or two. Five in a row mean that it has stopped, or keeps failing. */
const SWEEP_STOPPED_AFTER_MS = 5 * MINUTE_MS;

export const healthSchema = z.object({
  status: z.enum(["ok", "failing"]),
  problems: z.array(z.enum(["database_unreachable", "sweep_stopped", "work_stuck"])),
});

export type Health = z.infer<typeof healthSchema>;

/** The route is public, so this reads only two rows. The cron decides whether work is stuck. */
export async function health(context: Context): Promise<Health> {
  try {
    const [[row], [first]] = await context.db.batch([selectMonitor(), selectFirstRequest()]);
    return healthOf(toMonitor(row), first?.receivedAt, context.now());
  } catch (error) {
    context.log({ event: "health_failed", reason: messageOf(error) });
    return { status: "failing", problems: ["database_unreachable"] };
  }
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
  return { status: problems.length === 0 ? "ok" : "failing", problems };
}
