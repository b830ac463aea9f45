import { ConfigError } from "../base/errors.ts";
import { DAY_MS } from "../base/time.ts";

/** Days count from when the work was finished and clean. `Infinity` keeps it for good. */
export interface RetentionOptions {
  /** How long a request can still be replayed. Default 14. */
  payloadDays?: number;
  /** How long receipts, event ids and finished deliveries stay. Default 90. */
  historyDays?: number;
}

export interface Retention {
  payloadMs: number;
  historyMs: number;
}

export function resolveRetention(options: RetentionOptions = {}): Retention {
  const { payloadDays = 14, historyDays = 90 } = options;
  for (const [option, days] of Object.entries({ payloadDays, historyDays })) {
    if (typeof days === "number" && days > 0) continue;
    throw new ConfigError(`retention.${option} is ${days}. Make it a number of days above 0.`);
  }
  if (historyDays < payloadDays) {
    throw new ConfigError(
      `retention.historyDays (${historyDays}) is less than payloadDays (${payloadDays}), so event ` +
        "ids would expire while their payloads can still be replayed. Raise historyDays.",
    );
  }
  return { payloadMs: payloadDays * DAY_MS, historyMs: historyDays * DAY_MS };
}
