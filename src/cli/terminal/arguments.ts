import { InvalidArgumentError, Option } from "commander";
import { parseInstant } from "../../base/instant.ts";
import { DAY_MS, HOUR_MS, isoTime, MINUTE_MS, SECOND_MS } from "../../base/time.ts";

const UNITS_MS: Record<string, number> = { s: SECOND_MS, m: MINUTE_MS, h: HOUR_MS, d: DAY_MS };

export function wholeNumber(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number.");
}

/** A time, or an age such as `90m`, as the API takes it. A bare date is midnight in UTC. */
export function time(text: string): string {
  const [, count, unit = ""] = /^(\d{1,5})([smhd])$/.exec(text) ?? [];
  const unitMs = UNITS_MS[unit];
  if (unitMs) return isoTime(Date.now() - Number(count) * unitMs);
  const instant = parseInstant(/^\d{4}-\d\d-\d\d$/.test(text) ? `${text}T00:00Z` : text);
  if ("error" in instant) {
    throw new InvalidArgumentError(
      "Give a time with its zone (2026-03-01T10:00Z), a date (2026-03-01) or an age (90m, 2h, 7d).",
    );
  }
  return isoTime((instant.epochSeconds + Number(`0.${instant.fraction}`)) * SECOND_MS);
}

export function fromOption(): Option {
  return new Option("--from <time>", "from this time, date or age, such as 2h").argParser(time);
}

export function toOption(): Option {
  return new Option("--to <time>", "before this time, date or age").argParser(time);
}

export function destinationOption(description: string): Option {
  return new Option("-d, --destination <name>", description);
}

export function statusOption(statuses: readonly string[]): Option {
  return new Option("--status <statuses>", `with commas between: ${statuses.join(", ")}`);
}

export function headerOption(): Option {
  const description = "a header that the source reads; may be repeated";
  return new Option("-H, --header <line>", description).argParser(addHeader);
}

function addHeader(line: string, headers: Record<string, string> = {}): Record<string, string> {
  const [, name, value = ""] = /^([\w-]+): *([ -~]*)$/.exec(line) ?? [];
  if (!name) throw new InvalidArgumentError('Write it as "Name: value".');
  return { ...headers, [name.toLowerCase()]: value };
}
