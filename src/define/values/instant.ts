import { z } from "zod";
import { ConfigError } from "../../base/errors.ts";
import {
  EPOCH_DIGITS,
  type EpochUnit,
  type Instant,
  type Parsed,
  parseEpoch,
  parseInstant,
} from "../../base/instant.ts";
import { SECOND_MS } from "../../base/time.ts";
import { type Zone, zoneNamed } from "../../base/zone.ts";
import { type BoundOptions, type BoundsCheck, boundsCheck } from "./instant-bounds.ts";

/** What each stored format gives. The last two are named for Drizzle's column modes. */
interface InstantFormats {
  /** `2026-03-01T10:00:00.123456789+00:00`, with as many decimals as the instant needs. */
  exact: string;
  /** `2026-03-01T10:00:00.123Z`, as from `toISOString`. */
  iso: string;
  /** `2026-03-01T10:00:00Z` */
  isoSeconds: string;
  /** `2026-03-01 10:00:00`, as from SQLite's `datetime`. */
  sql: string;
  epochSeconds: number;
  epochMilliseconds: number;
  timestamp: Date;
  timestamp_ms: Date;
}

export interface InstantOptions<Format extends keyof InstantFormats = keyof InstantFormats>
  extends BoundOptions {
  /** The zone of a time that states none: an IANA name or an offset. Default: reject it. */
  zone?: string;
  /** Also takes numbers, as a count of this unit since 1970. */
  epoch?: EpochUnit;
  /** The stored form, always in UTC. Default `exact`. */
  format?: Format;
  /** Drops the decimals that `format` cannot hold. Default: reject the item. */
  truncate?: boolean;
}

interface Writer<Output> {
  decimals: number;
  write(instant: Instant): Output;
  /** A cheaper way to the same result, for the inputs that have one. */
  shortcut?(input: string): Output | undefined;
}

const DAY = /\d{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])/;
const TIME = /(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d/;
const DECIMALS = /(?:(\.\d{0,8}[1-9])0{0,8}|\.0{1,9})?/;

/** UTC on a day that every month has: valid as it stands, and several times cheaper to copy. */
const PLAIN_UTC = new RegExp(`^(${DAY.source}T${TIME.source})${DECIMALS.source}Z$`);

const WRITERS: { [Format in keyof InstantFormats]: Writer<InstantFormats[Format]> } = {
  // "+" sorts ahead of "." and the digits, so the texts are in time order. With "Z" they are not.
  exact: {
    decimals: Number.POSITIVE_INFINITY,
    write: (at) => `${wholeSecondsText(at)}${at.fraction && "."}${at.fraction}+00:00`,
    shortcut(input: string): string | undefined {
      const match = PLAIN_UTC.exec(input);
      return match ? `${match[1]}${match[2] ?? ""}+00:00` : undefined;
    },
  },
  iso: { decimals: 3, write: (at) => new Date(epochMsOf(at)).toISOString() },
  isoSeconds: { decimals: 0, write: (at) => `${wholeSecondsText(at)}Z` },
  sql: { decimals: 0, write: (at) => wholeSecondsText(at).replace("T", " ") },
  epochSeconds: { decimals: 0, write: (at) => at.epochSeconds },
  epochMilliseconds: { decimals: 3, write: epochMsOf },
  timestamp: { decimals: 0, write: (at) => new Date(at.epochSeconds * SECOND_MS) },
  timestamp_ms: { decimals: 3, write: (at) => new Date(epochMsOf(at)) },
};

/**
 * A point in time, in one stored form however the sender spells it.
 *
 * @example
 * z.object({ at: instant(), seen: instant({ zone: "Europe/Oslo", format: "sql" }) });
 */
export function instant<Format extends keyof InstantFormats = "exact">(
  options: InstantOptions<Format> = {},
): z.ZodType<InstantFormats[Format], unknown> {
  const { epoch, truncate, format = "exact" as Format } = options;
  demandOneOf(WRITERS, "format", format);
  if (epoch !== undefined) demandOneOf(EPOCH_DIGITS, "epoch", epoch);
  const zone = options.zone ? zoneNamed(options.zone) : undefined;
  const checkBounds = boundsCheck(options, zone);
  const { decimals, write } = WRITERS[format];
  const shortcut = options.min || options.max ? undefined : WRITERS[format].shortcut;
  const tooFine =
    `The time is finer than the whole ${decimals ? "milliseconds" : "seconds"} that are stored, ` +
    "so two times could become one. Set `truncate` in instant() to allow that.";
  return z
    .unknown()
    .meta(jsonSchemaOf(options))
    .transform((input, context) => {
      const copied = typeof input === "string" ? shortcut?.(input) : undefined;
      if (copied !== undefined) return copied;
      const at = read(input, zone, epoch, checkBounds);
      if (!("error" in at) && (truncate || at.fraction.length <= decimals)) return write(at);
      context.issues.push({ code: "custom", message: "error" in at ? at.error : tooFine, input });
      return z.NEVER;
    });
}

function read(
  input: unknown,
  zone: Zone | undefined,
  epoch: EpochUnit | undefined,
  checkBounds: BoundsCheck,
): Parsed {
  if (input === undefined || input === null) return { error: "A time is required." };
  const isScalar = ["string", "number", "bigint"].includes(typeof input);
  const text = isScalar ? String(input) : "";
  const counted = epoch && parseEpoch(text, epoch);
  const at = counted ?? parseInstant(text, zone);
  const fault = "error" in at ? at.error : checkBounds(at);
  if (fault === undefined) return at;
  if (!counted) return { error: fault };
  const unit = fittingUnit(text, checkBounds);
  const advice = unit ? ` It would fit as ${unit}: check \`epoch\` in instant().` : "";
  return { error: `${fault} Is the number in ${epoch}?${advice}` };
}

/** The coarsest unit in which a number is an acceptable time. */
function fittingUnit(text: string, checkBounds: BoundsCheck): EpochUnit | undefined {
  return (Object.keys(EPOCH_DIGITS) as EpochUnit[]).find((unit) => {
    const at = parseEpoch(text, unit);
    return at && !("error" in at) && checkBounds(at) === undefined;
  });
}

function wholeSecondsText({ epochSeconds }: Instant): string {
  return new Date(epochSeconds * SECOND_MS).toISOString().slice(0, -".000Z".length);
}

function epochMsOf({ epochSeconds, fraction }: Instant): number {
  return epochSeconds * SECOND_MS + Number(fraction.slice(0, 3).padEnd(3, "0"));
}

function jsonSchemaOf({ zone, epoch }: InstantOptions): Record<string, unknown> {
  const text = zone
    ? { type: "string", description: `A date and time. With no offset, it is in ${zone}.` }
    : { type: "string", format: "date-time" };
  if (!epoch) return text;
  return { anyOf: [text, { type: "number", description: `The ${epoch} since 1970.` }] };
}

function demandOneOf(choices: object, option: string, value: string): void {
  if (Object.hasOwn(choices, value)) return;
  const names = Object.keys(choices).join(", ");
  throw new ConfigError(`\`${option}\` in instant() must be one of: ${names}.`);
}
