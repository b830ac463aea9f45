import { ok, type Result, refuse } from "../base/errors.ts";
import { type Auth, isSameSecret, secretNames } from "../define/auth.ts";
import { proofOf } from "./tokens.ts";

/**
 * Takes `Authorization: Bearer <token>`.
 *
 * @example
 * source({ auth: bearer("INGEST_TOKEN"), schema, handle });
 */
export function bearer(secret: string, previousSecret?: string): Auth {
  return {
    scheme: "bearer",
    secrets: secretNames(secret, previousSecret),
    async verify({ headers }, expected): Promise<Result<void>> {
      const token = bearerTokenOf(headers);
      if (!token) return refuse("unauthorized", "Send the header Authorization: Bearer <token>.");
      if (await isSameSecret(expected, token)) return ok(undefined);
      return refuse("unauthorized", "The bearer token is wrong.");
    },
    sign: async (_request, token) => proofOf(undefined, token),
  };
}

export function bearerTokenOf(headers: Headers): string | undefined {
  return /^bearer\s+(.+)$/i.exec(headers.get("authorization") ?? "")?.[1];
}
