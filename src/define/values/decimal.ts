import { z } from "zod";
import { MAX_DECIMAL_CHARS, plainDecimal } from "../../base/decimal-text.ts";

/** Zod's parse context, as Sluice passes it to a source's schema. */
export interface DigitsContext extends z.core.ParseContext<z.core.$ZodIssue> {
  /** The sender's digits for a number in the item. Undefined if they are unknown or ambiguous. */
  digitsOf?(value: number): string | undefined;
}

/** Turns a number into the sender's digits. A transform cannot: it does not see the context. */
const SentDigits = z.core.$constructor<z.ZodUnknown>("SentDigits", (schema, definition) => {
  z.ZodUnknown.init(schema, definition);
  schema._zod.parse = (payload: z.core.ParsePayload, context: DigitsContext) => {
    const { value } = payload;
    if (typeof value === "number") payload.value = context.digitsOf?.(value) ?? value;
    return payload;
  };
});

/**
 * An exact amount as text, from a JSON number or a string. `1.50`, `"1.5"` and `15e-1` are `"1.5"`.
 *
 * @example
 * z.object({ price: decimal() });
 */
export function decimal(): z.ZodType<string, unknown> {
  return new SentDigits({ type: "unknown" })
    .meta({
      type: ["string", "number"],
      format: "decimal",
      description: "A decimal number, kept exactly.",
    })
    .transform((input, context) => {
      const isExact = typeof input === "string" || typeof input === "bigint";
      const amount = isExact ? plainDecimal(String(input)) : undefined;
      if (amount !== undefined) return amount;
      context.issues.push({ code: "custom", message: faultOf(input), input });
      return z.NEVER;
    });
}

function faultOf(input: unknown): string {
  if (input === undefined || input === null) return "An amount is required.";
  if (typeof input === "number") {
    return "The exact digits of this number are not known. Give decimal() the amount as text.";
  }
  return `Expected a decimal number such as 12.5, of at most ${MAX_DECIMAL_CHARS} characters.`;
}
