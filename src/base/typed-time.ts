import { parseInstant } from "./instant.ts";
import { SECOND_MS } from "./time.ts";

const BARE_DATE = /^\d{4}-\d\d-\d\d$/;

/** In an address, an offset's "+" that nobody encoded arrives as a space. */
const OFFSET_WITHOUT_SIGN = /(?<=:\d\d(?:[.,]\d{1,9})?) (?=\d\d(?::?\d\d)?$)/;

/**
 * A time as an operator writes it, in epoch milliseconds. A bare date is midnight in UTC. A time of
 * day needs its zone, unless the operator was told that times are UTC.
 */
export function readTypedTime(text: string, { isUtc = false } = {}): number | undefined {
  const written = text.trim().replace(OFFSET_WITHOUT_SIGN, "+");
  const zone = isUtc || BARE_DATE.test(written) ? (wallSeconds: number) => wallSeconds : undefined;
  const at = parseInstant(written, zone);
  if ("error" in at) return undefined;
  return at.epochSeconds * SECOND_MS + Number(at.fraction.slice(0, 3).padEnd(3, "0"));
}
