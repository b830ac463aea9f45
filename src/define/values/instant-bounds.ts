import { ConfigError, demand } from "../../base/errors.ts";
import { type Instant, parseInstant } from "../../base/instant.ts";
import type { Zone } from "../../base/zone.ts";

export interface BoundOptions {
  /** The earliest time to accept, such as `"2020-01-01T00:00:00Z"`. */
  min?: string | Date;
  /** The latest time to accept. */
  max?: string | Date;
}

/** Says why a time is out of bounds. Undefined if it is within them. */
export type BoundsCheck = (at: Instant) => string | undefined;

export function boundsCheck(options: BoundOptions, zone: Zone | undefined): BoundsCheck {
  const min = readBound("min", options.min, zone);
  const max = readBound("max", options.max, zone);
  demand(!(min && max && isBefore(max, min)), "`min` in instant() must not be after `max`.");
  return (at) => {
    if (min && isBefore(at, min)) return `The time is before ${min.text}, the earliest allowed.`;
    if (max && isBefore(max, at)) return `The time is after ${max.text}, the latest allowed.`;
    return undefined;
  };
}

function readBound(
  option: string,
  bound: string | Date | undefined,
  zone: Zone | undefined,
): (Instant & { text: string }) | undefined {
  if (bound === undefined) return undefined;
  const text = String(bound instanceof Date ? bound.toJSON() : bound);
  const at = parseInstant(text, zone);
  if ("error" in at) throw new ConfigError(`\`${option}\` in instant() is not a time. ${at.error}`);
  return { ...at, text };
}

/** Fractions have no trailing zeros, so they compare as text. */
function isBefore(a: Instant, b: Instant): boolean {
  if (a.epochSeconds === b.epochSeconds) return a.fraction < b.fraction;
  return a.epochSeconds < b.epochSeconds;
}
