import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";
import { parseInstant } from "../base/instant.ts";
import { MAX_IDENTIFIER_CHARS } from "../base/limits.ts";
import { SECOND_MS } from "../base/time.ts";
import { ItemError } from "./outcomes.ts";

export const PART_KINDS = ["integer", "instant", "text"] as const;
type PartKind = (typeof PART_KINDS)[number];

export type VersionKind = PartKind | readonly PartKind[];

interface PartValues {
  integer: number | bigint | string;
  /** RFC 3339 text with a zone, or a Date. */
  instant: string | Date;
  text: string;
}

export type VersionValue<Kind> = Kind extends PartKind
  ? PartValues[Kind]
  : { readonly [Position in keyof Kind]: VersionValue<Kind[Position]> };

export interface EncodedVersion {
  /** Sortable text; empty if the target has no version. */
  version: string;
  /** The latest instant within the version, which must not lie far ahead of the receipt. */
  versionTimeMs: number | null;
}

export const NO_VERSION: EncodedVersion = { version: "", versionTimeMs: null };

/**
 * Text that sorts as the version does. Each part ends in a comma, which sorts below all that a
 * part can hold, so a tuple compares part by part and no two tuples share a text.
 */
export function encodeVersion(kind: VersionKind, value: unknown): EncodedVersion {
  const kinds = [kind].flat();
  const values = typeof kind === "string" ? [value] : value;
  if (!Array.isArray(values) || values.length !== kinds.length) {
    throw invalid(`a list of ${kinds.length}: ${kinds.join(", ")}`);
  }
  const parts = kinds.map((partKind, position) => ENCODERS[partKind](values[position]));
  const times = parts.flatMap(({ timeMs }) => timeMs ?? []);
  const version = parts.map(({ text }) => `${text},`).join("");
  return { version, versionTimeMs: times.length > 0 ? Math.max(...times) : null };
}

const ENCODERS: Record<PartKind, (value: unknown) => { text: string; timeMs?: number }> = {
  /** Sign, digits in the length, length, digits. A negative one has its digits mirrored. */
  integer(value) {
    const isExact = typeof value !== "number" || Number.isSafeInteger(value);
    const match = isExact && /^(-?)0*(\d+)$/.exec(bounded(String(value)));
    if (!match) throw invalid("a whole number");
    const [, sign, digits = ""] = match;
    const magnitude = `${String(digits.length).length}${digits.length}${digits}`;
    if (!sign || digits === "0") return { text: `p${magnitude}` };
    return { text: `n${magnitude.replace(/\d/g, (digit) => String(9 - Number(digit)))}` };
  },

  instant(value) {
    const text = value instanceof Date ? value.toJSON() : value;
    if (typeof text !== "string") throw invalid("an instant, as RFC 3339 text or a Date");
    const instant = parseInstant(bounded(text));
    if ("error" in instant) throw invalid(`an instant. ${instant.error.replace(/\.$/, "")}`);
    const timeMs = instant.epochSeconds * SECOND_MS;
    return { text: `${new Date(timeMs).toISOString().slice(0, 19)}.${instant.fraction}`, timeMs };
  },

  /** UTF-8 in hex, which no collation and no difference between UTF-8 and UTF-16 can reorder. */
  text(value) {
    if (typeof value !== "string") throw invalid("text");
    return { text: bytesToHex(utf8ToBytes(bounded(value))) };
  },
};

function bounded(text: string): string {
  if (text.length <= MAX_IDENTIFIER_CHARS) return text;
  throw invalid(`at most ${MAX_IDENTIFIER_CHARS} characters long`);
}

function invalid(expected: string): ItemError {
  return new ItemError("invalid_action", `The version must be ${expected}.`);
}
