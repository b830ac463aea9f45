import { SECOND_MS } from "./time.ts";
import { offsetSecondsOf, type Zone } from "./zone.ts";

export interface Instant {
  epochSeconds: number;
  /** The digits after the decimal point, with no trailing zeros. They always count forwards. */
  fraction: string;
}

export type Parsed = Instant | { error: string };

/** Ample for any real spelling. It bounds the work of the patterns and the size of a key. */
const MAX_INSTANT_CHARS = 100;

/** Years 0000 to 9999 have four digits, so they sort as text. */
const MIN_EPOCH_SECONDS = Date.parse("0000-01-01T00:00:00Z") / SECOND_MS;
const MAX_EPOCH_SECONDS = Date.parse("9999-12-31T23:59:59Z") / SECOND_MS;

// Each spelling captures year, month, day, hour, minute, second, fraction and zone, in that order.
const EXTENDED =
  /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:(?:T| +)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? *(.*))?$/i;
const BASIC = /^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(?:(\d\d)(?:[.,](\d+))?)? *(.*)$/i;

/** As in mail and HTTP: `Sun, 01 Mar 2026 10:00:00 GMT`. */
const DAY_MONTH_YEAR = /^(?:[a-z]{3}, *)?(\d\d?) ([a-z]{3}) (\d{4})/i;
const MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/** A name after an offset adds nothing: Go writes `+0100 CET`, and Java `+01:00[Europe/Oslo]`. */
const ZONE_NAME_AFTER_OFFSET = /(?<=[\dZ])(?: [A-Z]{3,5}|\[[\w/+-]+\])$/;

const EXAMPLE = "such as 2026-03-01T10:00:00Z";

export const EPOCH_DIGITS = { seconds: 0, milliseconds: 3, microseconds: 6, nanoseconds: 9 };

export type EpochUnit = keyof typeof EPOCH_DIGITS;

/** Reads a date and time. One with no offset of its own needs `assumedZone`. */
export function parseInstant(text: string, assumedZone?: Zone): Parsed {
  if (text.length > MAX_INSTANT_CHARS) return { error: `Too long for a time, ${EXAMPLE}.` };
  const trimmed = text.trim();
  const match = EXTENDED.exec(trimmed) ?? BASIC.exec(trimmed) ?? EXTENDED.exec(yearFirst(trimmed));
  if (!match) return { error: whyUnreadable(trimmed) };
  const wallSeconds = wallSecondsOf(match);
  if (typeof wallSeconds !== "number") return wallSeconds;
  const epochSeconds = place(wallSeconds, match[8], assumedZone);
  return typeof epochSeconds === "number" ? instantOf(epochSeconds, match[7] ?? "") : epochSeconds;
}

/** Reads a decimal count of `unit` since 1970, exactly. Undefined if the text is not a number. */
export function parseEpoch(text: string, unit: EpochUnit): Parsed | undefined {
  const match = text.length <= MAX_INSTANT_CHARS && /^(-?\d+)(?:\.(\d+))?$/.exec(text.trim());
  if (!match) return undefined;
  const [, whole = "", decimals = ""] = match;
  const digits = EPOCH_DIGITS[unit] + decimals.length;
  const ticksPerSecond = 10n ** BigInt(digits);
  const ticks = BigInt(whole + decimals);
  const pastSecond = ((ticks % ticksPerSecond) + ticksPerSecond) % ticksPerSecond;
  const epochSeconds = Number((ticks - pastSecond) / ticksPerSecond);
  return instantOf(epochSeconds, String(pastSecond).padStart(digits, "0"));
}

function yearFirst(text: string): string {
  return text.replace(DAY_MONTH_YEAR, (whole, day: string, name: string, year: string) => {
    const month = MONTHS.indexOf(name.toLowerCase()) + 1;
    return month === 0 ? whole : `${year}-${month}-${day}`;
  });
}

function whyUnreadable(text: string): string {
  if (/^-?\d+(?:\.\d+)?$/.test(text)) {
    return `A number is ambiguous as a time. Send one ${EXAMPLE}, or set \`epoch\` in instant().`;
  }
  if (/^\d\d?[-/.]\d\d?[-/.]\d\d/.test(text)) {
    return `The order of day and month is ambiguous. Put the year first, ${EXAMPLE}.`;
  }
  return `Expected a date and time, ${EXAMPLE}.`;
}

function wallSecondsOf(match: RegExpExecArray): number | { error: string } {
  const month = Number(match[2]) - 1;
  const date = new Date(0);
  // Unlike `Date.UTC`, this does not take the years 0 to 99 for 1900 to 1999.
  const midnightMs = date.setUTCFullYear(Number(match[1]), month, Number(match[3]));
  if (date.getUTCMonth() !== month) return { error: "This date does not exist in the calendar." };
  const hour = Number(match[4] ?? 0);
  const minute = Number(match[5] ?? 0);
  const second = Number(match[6] ?? 0);
  if (hour > 23 || minute > 59 || second > 59) {
    return { error: "This time of day does not exist: it must be from 00:00:00 to 23:59:59." };
  }
  return midnightMs / SECOND_MS + hour * 3600 + minute * 60 + second;
}

function place(wallSeconds: number, zone: string | undefined, assumed?: Zone): ReturnType<Zone> {
  if (zone === "Z") return wallSeconds;
  if (zone) {
    const offsetSeconds = offsetSecondsOf(zone.replace(ZONE_NAME_AFTER_OFFSET, ""));
    if (offsetSeconds !== undefined) return wallSeconds - offsetSeconds;
    return { error: "Expected a 24-hour time, then Z or an offset such as +01:00 for its zone." };
  }
  if (assumed) return assumed(wallSeconds);
  return { error: "The time has no zone. Add Z or an offset, or set `zone` in instant()." };
}

function instantOf(epochSeconds: number, fraction: string): Parsed {
  if (epochSeconds < MIN_EPOCH_SECONDS || epochSeconds > MAX_EPOCH_SECONDS) {
    return { error: "The time is outside the years 0000 to 9999." };
  }
  return { epochSeconds, fraction: fraction.replace(/0+$/, "") };
}
