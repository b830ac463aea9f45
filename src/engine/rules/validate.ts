import type { z } from "zod";
import {
  isRecord,
  mayHoldBigint,
  roundedIntegers,
  sentDigits,
  survivesAsNumber,
} from "../../base/json.ts";
import { type Action, everyAction } from "../../define/actions.ts";
import type { DigitsContext } from "../../define/values/decimal.ts";
import { ItemError } from "../../formats/outcomes.ts";

type Issue = z.core.$ZodIssue;

export interface Validation {
  result: z.ZodSafeParseResult<unknown>;
  /** The long integers that lost digits to `z.number()`, as they print without a sign. */
  rounded: ReadonlySet<string>;
}

const NONE: ReadonlySet<string> = new Set();

/**
 * Checks an item against its schema. `text` is the JSON that the item came from.
 *
 * A long integer is a bigint, which `id()` needs and `z.number()` refuses. Where the schema asks
 * for a number, it is given one and runs again.
 */
export function validate(schema: z.ZodType, item: unknown, text: string): Validation {
  const context: DigitsContext = { digitsOf: sentDigits(text) };
  const floats = roundedIntegers(text);
  if (floats.length === 0 && !mayHoldBigint(text))
    return { result: schema.safeParse(item, context), rounded: NONE };

  const rounded = new Set(floats.map((value) => String(Math.abs(value))));
  // Each round but the last turns at least one bigint into a number, so the loop ends.
  for (let current = item; ; ) {
    const refused = new Set<unknown>();
    const result = schema.safeParse(current, {
      ...context,
      error: (issue) => void (wantsNumber(issue) && refused.add(issue.input)),
      reportInput: true,
    });
    const places = new Set(numberPaths(result.error?.issues ?? []).map(placeOf));
    const next =
      withNumbers(current, (_value, path) => places.has(placeOf(path)), rounded) ??
      // `catch` hides an issue's path, and `preprocess` can move a value away from it.
      withNumbers(current, (value) => refused.has(value), rounded);
    if (next === undefined) return { result, rounded };
    current = next;
  }
}

function wantsNumber(issue: Issue | z.core.$ZodRawIssue): boolean {
  const isWrongType = issue.code === "invalid_type" && issue.expected === "number";
  return isWrongType && typeof issue.input === "bigint";
}

function numberPaths(issues: readonly Issue[]): PropertyKey[][] {
  return issues.flatMap((issue) => {
    if (issue.code !== "invalid_union") return wantsNumber(issue) ? [issue.path] : [];
    // Only the option that numbers would satisfy: another may read the same field with id().
    const option = issue.errors.find((errors) => errors.every(isCuredByNumber)) ?? [];
    return numberPaths(option).map((path) => [...issue.path, ...path]);
  });
}

function isCuredByNumber(issue: Issue): boolean {
  return numberPaths([issue]).length > 0;
}

function placeOf(path: readonly PropertyKey[]): string {
  return JSON.stringify(path.map(String));
}

/** A copy with the chosen bigints as numbers, or undefined if none is chosen. Adds to `rounded`. */
function withNumbers(
  item: unknown,
  isChosen: (value: bigint, path: readonly PropertyKey[]) => boolean,
  rounded: Set<string>,
): unknown {
  let hasChanged = false;
  const copy = (value: unknown, path: readonly PropertyKey[]): unknown => {
    if (Array.isArray(value)) return value.map((element, at) => copy(element, [...path, at]));
    if (isRecord(value) && Object.getPrototypeOf(value) === Object.prototype) {
      const members = Object.entries(value);
      return Object.fromEntries(members.map(([name, it]) => [name, copy(it, [...path, name])]));
    }
    if (typeof value !== "bigint" || !isChosen(value, path)) return value;
    hasChanged = true;
    if (!survivesAsNumber(String(value))) rounded.add(String(Math.abs(Number(value))));
    return Number(value);
  };
  const copied = copy(item, []);
  return hasChanged ? copied : undefined;
}

const PRINTED_NUMBER = /\d+(?:(?:\.\d+)?e\+\d+)?/g;

/** A rounded integer may be a measurement in a real column. Anywhere else it is a wrong id or sum. */
export function refuseRounded(actions: readonly Action[], rounded: ReadonlySet<string>): void {
  if (rounded.size === 0) return;
  for (const [place, value] of everyAction(actions).flatMap(exactValues)) {
    const numbers = String(value).match(PRINTED_NUMBER) ?? [];
    if (!numbers.some((number) => rounded.has(number))) continue;
    throw new ItemError(
      "invalid_action",
      `z.number() rounded a long integer, so ${place} would get other digits than were sent. ` +
        "Have it sent as plain digits, and read it with id() or z.union([z.int(), z.bigint()]).",
    );
  }
}

function exactValues(action: Action): [place: string, value: unknown][] {
  if (action.kind === "once") return [["the key of once()", action.key]];
  if (action.kind === "send") return [["a send", `${action.name} ${action.body}`]];
  const { table, key, values } = action;
  const exactColumns = [...table.columns.values()].filter(({ isReal }) => !isReal);
  return [
    [`the key of ${table.name}`, key],
    ...exactColumns.map(({ name, label }): [string, unknown] => [label, values[name]]),
  ];
}
