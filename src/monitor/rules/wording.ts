import { MINUTE_MS } from "../../base/time.ts";
import type { Subject } from "../../formats/monitor.ts";
import { type Gauges, RECENT_MS } from "./gauges.ts";

export const RECENT = `the last ${RECENT_MS / MINUTE_MS} minutes`;

/** "Source purchases", to begin a sentence. */
export function titleOf({ kind, name }: Subject): string {
  return `${kind === "source" ? "Source" : "Destination"} ${name}`;
}

/** A sentence to append, if any call is blocked. */
export function blockedNote({ blocked }: Gauges): string {
  return blocked ? ` Order keys block ${counted(blocked, "call")}.` : "";
}

export function minutes(ms: number): string {
  return counted(Math.floor(ms / MINUTE_MS), "minute");
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
