import { ConfigError } from "./errors.ts";
import { DAY_MS, SECOND_MS } from "./time.ts";

/** Places a wall-clock time, given as if it were UTC, on the time line. Both are epoch seconds. */
export type Zone = (wallSeconds: number) => number | { error: string };

const DAY_SECONDS = DAY_MS / SECOND_MS;

const OFFSET = /^(?:Z|(?:UTC|GMT)?(?:([+-])([01]?\d|2[0-3])(?::?([0-5]\d)(?::([0-5]\d))?)?)?)$/i;

/** Seconds east of UTC, for `Z`, `UTC`, `+05:30`, `-0800`, `GMT+1` and the like. */
export function offsetSecondsOf(text: string): number | undefined {
  if (text === "Z") return 0;
  const match = OFFSET.exec(text);
  if (!match) return undefined;
  const [, sign, hours = 0, minutes = 0, seconds = 0] = match;
  return (sign === "-" ? -1 : 1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}

export function zoneNamed(name: string): Zone {
  const fixedSeconds = offsetSecondsOf(name);
  if (fixedSeconds !== undefined) return (wallSeconds) => wallSeconds - fixedSeconds;
  const format = offsetFormat(name);
  const offsetAt = (epochSeconds: number): number => {
    const text = format.format(epochSeconds * SECOND_MS);
    return offsetSecondsOf(text.slice(text.indexOf("GMT"))) ?? Number.NaN;
  };
  return (wallSeconds) => {
    // The offsets of the day before and the day after are the only ones that can apply.
    const offsets = new Set([
      offsetAt(wallSeconds - DAY_SECONDS),
      offsetAt(wallSeconds + DAY_SECONDS),
    ]);
    const [offset, rival] = [...offsets].filter((each) => offsetAt(wallSeconds - each) === each);
    if (offset === undefined) {
      return { error: `This local time does not exist in ${name}: the clocks skipped it.` };
    }
    if (rival !== undefined) {
      return { error: `This local time is ambiguous: it occurs twice in ${name}. Send an offset.` };
    }
    return wallSeconds - offset;
  };
}

function offsetFormat(timeZone: string): Intl.DateTimeFormat {
  try {
    return new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  } catch {
    throw new ConfigError(`"${timeZone}" is no time zone. Use one like "Europe/Oslo" or "+05:30".`);
  }
}
