import { z } from "zod";
import { MAX_IDENTIFIER_CHARS } from "../../base/limits.ts";

type IdSchema = z.ZodType<string, unknown>;

/**
 * An identifier as exact text, from a string or a JSON integer of any size. `7` and `"7"` are one.
 *
 * @example
 * z.object({ orderId: id() });
 */
export function id(): IdSchema {
  return z
    .unknown()
    .meta({ type: ["string", "integer"], minLength: 1, maxLength: MAX_IDENTIFIER_CHARS })
    .transform((input, context) => {
      const isInteger = typeof input === "bigint" || Number.isSafeInteger(input);
      const value = isInteger ? String(input) : input;
      const message = faultOf(value);
      if (message === undefined) return String(value);
      context.issues.push({ code: "custom", message, input });
      return z.NEVER;
    });
}

function faultOf(value: unknown): string | undefined {
  if (value === undefined || value === null) return "An id is required.";
  if (typeof value === "number") return "A numeric id must be an integer, written out in digits.";
  if (typeof value !== "string") return "An id must be a string or an integer.";
  if (value.trim() === "") return "An id cannot be blank.";
  if (value.length > MAX_IDENTIFIER_CHARS) {
    return `An id can have at most ${MAX_IDENTIFIER_CHARS} characters.`;
  }
  // D1 would store any lone surrogate as U+FFFD, and so merge distinct ids.
  return value.isWellFormed() ? undefined : "An id cannot hold half of a surrogate pair.";
}
