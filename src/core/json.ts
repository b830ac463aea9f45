import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";

/** The parts of JSON source access that workerd and Node have and TypeScript's library lacks. */
const json = JSON as unknown as {
  rawJSON(text: string): unknown;
  parse(text: string, reviver: (key: string, value: unknown, at: Source) => unknown): unknown;
};
interface Source {
  source?: string;
}

/** 2^53 has 16 digits. A text without such a run skips the reviver, which is ten times slower. */
const LONG_INTEGER = /(?:^|[^\d."])\d{16}/;

/** `JSON.parse`, except that an integer which a number cannot hold exactly becomes a bigint. */
export function parseJson(text: string): unknown {
  if (!LONG_INTEGER.test(text)) return JSON.parse(text);
  return json.parse(text, (_key, value, { source = "" }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source)
      ? BigInt(source)
      : value,
  );
}

/** A stand-in that `JSON.stringify` writes as the exact digits of a bigint. */
export function exactly(value: unknown): unknown {
  return typeof value === "bigint" ? json.rawJSON(value.toString()) : value;
}

/** `JSON.stringify`, with bigints as JSON integers. */
export function stringifyJson(value: unknown): string {
  return JSON.stringify(value, (_key, member) => exactly(member));
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The member at a dotted path, such as `data.object.id`. */
export function memberAt(value: unknown, path: string): unknown {
  let member = value;
  for (const name of path.split(".")) {
    if (!isRecord(member) || !Object.hasOwn(member, name)) return undefined;
    member = member[name];
  }
  return member;
}

/** One text for equal values, whatever their key order. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_key, member) =>
    isRecord(member)
      ? Object.fromEntries(Object.entries(member).sort(([a], [b]) => (a < b ? -1 : 1)))
      : exactly(member),
  );
}

/** 128 bits of the SHA-256 of the canonical form. These are stored, so the recipe is fixed. */
export function fingerprint(value: unknown): string {
  return bytesToHex(sha256(utf8ToBytes(canonicalJson(value))).subarray(0, 16));
}
