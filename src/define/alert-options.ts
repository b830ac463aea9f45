import { ConfigError } from "../base/errors.ts";
import type { Destination } from "./destination.ts";

/** The level at which each alert fires. `Infinity` turns one off. */
export interface AlertThresholds {
  /** How long the oldest unfinished request or delivery has been owed. Default 10. */
  lagMinutes: number;
  /** Dead letters of one source or destination. Default 1. */
  deadLetters: number;
  /** Repeats of a `once` in the last hour that would have done something else. Default 1. */
  flagged: number;
  /** How far the share of duplicate items is above its usual level. Default 0.25. */
  duplicateShareRise: number;
  /** How far the share of failed attempts is above its usual level. Default 0.25. */
  retryShareRise: number;
  /** How far a source's refusals a minute are above their usual level. Default 1. */
  refusalsPerMinuteRise: number;
  /** The database's size. Default 8,000: four fifths of a paid plan's cap. */
  databaseMegabytes: number;
  /** How long the oldest request has been held in the bucket. Default 5. */
  spooledMinutes: number;
  /** How long the oldest unfinished erasure has run or waited. Default 60. */
  erasureMinutes: number;
}

export interface AlertOptions extends Partial<AlertThresholds> {
  /** One of `destinations`. Without it, or while its URL is unset, alerts are shown but not sent. */
  destination?: Destination;
}

export interface AlertSettings extends AlertThresholds {
  /** The destination's name. */
  destination: string | null;
}

const DEFAULTS: AlertThresholds = {
  lagMinutes: 10,
  deadLetters: 1,
  flagged: 1,
  duplicateShareRise: 0.25,
  retryShareRise: 0.25,
  refusalsPerMinuteRise: 1,
  databaseMegabytes: 8000,
  spooledMinutes: 5,
  erasureMinutes: 60,
};

export function resolveAlerts(
  options: AlertOptions | undefined,
  destinations: ReadonlyMap<string, Destination>,
): AlertSettings {
  const { destination, ...thresholds } = options ?? {};
  const given = Object.entries(thresholds).filter(([, level]) => level !== undefined);
  for (const [option, level] of given) {
    if (!Object.hasOwn(DEFAULTS, option)) {
      const known = Object.keys(DEFAULTS).join(", ");
      throw new ConfigError(`alerts.${option} is not an option. The thresholds are ${known}.`);
    }
    if (typeof level !== "number" || !(level > 0)) {
      throw new ConfigError(
        `alerts.${option} is ${level}. Make it above 0, or Infinity for never.`,
      );
    }
  }
  const [name = null] = [...destinations].find(([, listed]) => listed === destination) ?? [];
  if (destination !== undefined && name === null) {
    throw new ConfigError("alerts.destination must be one of the values in `destinations`.");
  }
  return { ...DEFAULTS, ...Object.fromEntries(given), destination: name };
}
