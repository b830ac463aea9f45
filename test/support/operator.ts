import { expect } from "vitest";
import { HOUR_MS, MINUTE_MS } from "../../src/base/time.ts";
import { failing, passThrough } from "./bindings.ts";
import { writesUserTable } from "./calls.ts";
import type { Driver } from "./driver.ts";

export const REASON = { reason: "The test says so." };

/** Starts a replay, and returns a function that shows how it stands. */
export async function startReplay(sluice: Driver, scope) {
  const { replay } = await sluice.admin("/v1/admin/replays", { ...REASON, ...scope });
  return () => sluice.admin(`/v1/admin/replays/${replay.replayId}`);
}

/** Runs a replay to its end on the queue alone, with no cron. */
export async function replay(sluice: Driver, scope) {
  const show = await startReplay(sluice, scope);
  for (let seconds = 0; seconds < 60; seconds++) {
    await sluice.drain();
    const shown = await show();
    if (shown.status !== "running") return shown;
    sluice.advance(1000);
  }
  throw new Error("The replay never ends.");
}

/** Sends a request whose commits all fail, and waits until it is dead. */
export async function sendToDie(sluice: Driver, source: string, body, error = "D1_ERROR: outage") {
  const requestId = await sluice.send(source, body);
  sluice.intercept = failing(writesUserTable, {
    times: Number.POSITIVE_INFINITY,
    error,
  });
  for (const ms of [0, MINUTE_MS, 5 * MINUTE_MS, HOUR_MS]) {
    sluice.advance(ms);
    await sluice.drain();
  }
  sluice.intercept = passThrough;
  expect((await sluice.receipt(requestId)).status).toBe("dead");
  return requestId;
}

/** The counts that are not zero. */
export function some(counts: Record<string, number>) {
  return Object.fromEntries(Object.entries(counts).filter(([, count]) => count > 0));
}

export async function deadLetterGroups(sluice: Driver, query = "") {
  return (await sluice.admin(`/v1/admin/dead-letters${query}`)).groups;
}

/** The status and problem code of a refusal. */
export async function refusal(sluice: Driver, path: string, body?) {
  const response = await sluice.adminFetch(path, body);
  return `${response.status} ${(await response.json()).code}`;
}
