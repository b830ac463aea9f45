import { ok, type Result, refuse } from "../base/errors.ts";
import { type Auth, isSameSecret, secretNames } from "../define/auth.ts";
import { claimsOf, type KeyClaims, makeApiKey } from "../formats/api-key.ts";
import { bearerTokenOf } from "./bearer.ts";

export const WRONG_KEY = refuse("unauthorized", "The API key is wrong, or is for another source.");

/**
 * Takes `Authorization: Bearer <key>`, with a key that an operator has issued for one tenant. The
 * secret signs the keys, and no sender ever gets it.
 *
 * @example
 * source({ auth: apiKeys("API_KEY_SECRET"), schema, handle });
 */
export function apiKeys(secret: string, previousSecret?: string): Auth {
  return {
    scheme: "bearer",
    secrets: secretNames(secret, previousSecret),
    issuesKeys: true,
    async verify({ headers }, signingSecret): Promise<Result<void>> {
      const key = bearerTokenOf(headers);
      if (!key) return refuse("unauthorized", "Send the header Authorization: Bearer <API key>.");
      const claims = claimsOf(key);
      const isSigned = claims && (await isSameSecret(makeApiKey(claims, signingSecret), key));
      return isSigned ? ok(undefined) : WRONG_KEY;
    },
    tenantOf: ({ headers }) => keyIn(headers)?.tenant,
  };
}

/** Only for a request that `verify` has passed. */
export function keyIn(headers: Headers): KeyClaims | undefined {
  return claimsOf(bearerTokenOf(headers) ?? "");
}
