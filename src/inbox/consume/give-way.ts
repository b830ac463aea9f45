import type { Context } from "../../engine/context.ts";
import { type StoredRequest, selectArrivalTime } from "../requests.ts";

/** A burst is this many requests within this time: 200 a second, where calls start to queue. */
const BURST_REQUESTS = 40;
const BURST_WINDOW_MS = 200;

/**
 * Waits while a burst is coming in. D1 runs one query at a time, so each upsert would delay every
 * 202 behind it, and a sender times out where a stored request does not. The bound is on the age
 * of the oldest request, so a flood that never ends adds that much lag and no more.
 */
export async function giveWay(context: Context, requests: readonly StoredRequest[]): Promise<void> {
  const { giveWayMs } = context.config.processing;
  if (giveWayMs === 0 || requests.length === 0) return;
  const latestAt = Math.min(...requests.map(({ receivedAt }) => receivedAt)) + giveWayMs;
  while (context.now() < latestAt) {
    const start = await context.db.first(selectArrivalTime(BURST_REQUESTS));
    if (!start || context.now() >= start.receivedAt + BURST_WINDOW_MS) return;
    // A whole window each time, or a flood that is barely a burst would use up D1's calls.
    await context.sleep(Math.min(BURST_WINDOW_MS, latestAt - context.now()));
  }
}
