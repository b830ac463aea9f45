import type { Invocation, Platform } from "./invocation.ts";

/**
 * Cloudflare cuts an invocation's log after 256 KB. The lines about single events and calls get
 * this much if they went well, and as much again if not, which leaves the rest for all other lines.
 */
const ALLOWANCE_BYTES = 48_000;

/** Writes one invocation's lines about single events and calls, and says where it stops. */
export function createItemLog(log: Platform["log"]): Invocation["logItem"] {
  const bytesLeft = { routine: ALLOWANCE_BYTES, failure: ALLOWANCE_BYTES };
  return (line, kind) => {
    if (bytesLeft[kind] < 0) return;
    bytesLeft[kind] -= new TextEncoder().encode(JSON.stringify(line)).length;
    log(bytesLeft[kind] < 0 ? { event: "log_capped", omitted: kind } : line);
  };
}
