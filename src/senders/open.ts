import { ok } from "../base/errors.ts";
import type { Auth } from "../define/auth.ts";

/**
 * Takes requests from anyone who can reach the URL.
 *
 * @example
 * source({ auth: open(), schema, handle });
 */
export function open(): Auth {
  return { scheme: "open", secrets: [], verify: async () => ok(undefined) };
}
