import { plainDecimal } from "./decimal-text.ts";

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

export function mayHoldBigint(text: string): boolean {
  return LONG_INTEGER.test(text);
}

/** `JSON.parse`, except that an integer which a number cannot hold exactly becomes a bigint. */
export function parseJson(text: string): unknown {
  if (!mayHoldBigint(text)) return JSON.parse(text);
  return json.parse(text, (_key, value, { source = "" }) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source)
      ? BigInt(source)
      : value,
  );
}

/** A number with fewer digits, and a shorter exponent, always survives as a double. */
const LONG_NUMBER = /[\d.]{16}|\de[+-]?\d{3}/i;

/** `parseJson`, for a value to write again: a number that would lose digits keeps its text. */
export function parseJsonToCopy(text: string): unknown {
  if (!LONG_NUMBER.test(text)) return JSON.parse(text);
  return json.parse(text, (_key, value, { source = "" }) =>
    typeof value === "number" && (/^-?\d+$/.test(source) || !survivesAsNumber(source))
      ? json.rawJSON(source)
      : value,
  );
}

/** Whether a JSON number is the same amount after it is parsed to a double and printed. */
export function survivesAsNumber(source: string): boolean {
  const amount = plainDecimal(source);
  return amount !== undefined && amount === plainDecimal(String(Number(source)));
}

/** A point or an exponent behind enough digits to lose some. Looking behind is the faster way. */
const LONG_FLOAT = /[.eE](?<=[\d.]{16}.)/;

/** What the integers of a text that are spelt with a point or an exponent round to, if they do. */
export function roundedIntegers(text: string): number[] {
  const rounded: number[] = [];
  if (!LONG_FLOAT.test(text)) return rounded;
  json.parse(text, (_key, value, { source = "" }) => {
    const amount = typeof value === "number" && /[.e]/i.test(source) && plainDecimal(source);
    // Where the exponent supplies digits, as in 6.0221407599999999e23, it is only a measurement.
    const isSpeltOut = amount && !amount.includes(".") && source.replace(".", "").includes(amount);
    if (isSpeltOut && !survivesAsNumber(source)) rounded.push(value);
    return value;
  });
  return rounded;
}

/**
 * Finds the digits that `text` has for a parsed number. There are none if the number is not in the
 * text, or if two amounts in it parse to that number. The text is read at the first call.
 */
export function sentDigits(text: string): (value: number) => string | undefined {
  let digits: Map<number, string | undefined> | undefined;
  return (value) => {
    digits ??= digitsByNumber(text);
    return digits.get(value);
  };
}

function digitsByNumber(text: string): Map<number, string | undefined> {
  const digits = new Map<number, string | undefined>();
  json.parse(text, (_key, value, { source = "" }) => {
    if (typeof value !== "number") return value;
    const amount = plainDecimal(source) ?? source;
    const isAmbiguous = digits.has(value) && digits.get(value) !== amount;
    digits.set(value, isAmbiguous ? undefined : amount);
    return value;
  });
  return digits;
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

/** Whether two JSON texts differ at most in white space, escapes and key order. 1.0 is not 1.00. */
export function isSameJson(first: string, second: string): boolean {
  const canonical = (text: string): string =>
    canonicalJson(
      json.parse(text, (_key, value, { source }) => {
        if (typeof value === "number") return `number ${source}`;
        return typeof value === "string" ? `string ${value}` : value;
      }),
    );
  return canonical(first) === canonical(second);
}

/** A string, an empty object or array, one mark of punctuation, or a literal. */
const TOKEN = /"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:]+/g;

/** Lays out valid JSON with a member on each line. It changes nothing but white space. */
export function indentJson(text: string): string {
  let depth = 0;
  const lineAt = (level: number): string => `\n${"  ".repeat(level)}`;
  const pieces = Array.from(text.matchAll(TOKEN), ([token]) => {
    if (token === "{" || token === "[") return token + lineAt(++depth);
    if (token === "}" || token === "]") return lineAt(--depth) + token;
    if (token === ",") return token + lineAt(depth);
    if (token === ":") return ": ";
    return token.startsWith('"') ? token : token.replace(/\s+/, "");
  });
  return pieces.join("");
}

/** Gives an object a member that is made when it is first read, and is an ordinary one from then on. */
export function lazyMember(object: object, name: string, make: () => unknown): void {
  const plain = { enumerable: true, configurable: true };
  const set = (value: unknown): unknown => {
    Object.defineProperty(object, name, { ...plain, writable: true, value });
    return value;
  };
  Object.defineProperty(object, name, { ...plain, get: () => set(make()), set });
}
