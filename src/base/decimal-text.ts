/** Ample for any amount. It keeps an exponent from turning a few bytes into megabytes of zeros. */
export const MAX_DECIMAL_CHARS = 512;

const DECIMAL = /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?$/i;

/**
 * The one spelling of a number: no exponent, no plus sign and no spare zeros.
 * Undefined if the text is not a number, or is too long.
 */
export function plainDecimal(text: string): string | undefined {
  const match = text.length <= MAX_DECIMAL_CHARS && DECIMAL.exec(text);
  if (!match) return undefined;
  const [, sign, whole = "", fraction = "", exponent = "0"] = match;
  const significant = `${whole}${fraction}`.replace(/^0+/, "");
  if (significant === "") return "0";
  const point = significant.length - fraction.length + Number(exponent);
  if (Math.abs(point) > MAX_DECIMAL_CHARS) return undefined;
  const plain = (sign === "-" ? "-" : "") + withPoint(significant.replace(/0+$/, ""), point);
  return plain.length <= MAX_DECIMAL_CHARS ? plain : undefined;
}

/** `point` is the count of digits ahead of the decimal point. */
function withPoint(digits: string, point: number): string {
  if (point <= 0) return `0.${"0".repeat(-point)}${digits}`;
  if (point >= digits.length) return digits.padEnd(point, "0");
  return `${digits.slice(0, point)}.${digits.slice(point)}`;
}
