import { type Auth, authenticate } from "../core/auth/auth.ts";
import { bearer } from "../core/auth/bearer.ts";
import type { Result } from "../core/errors.ts";
import type { Context } from "./context.ts";

export const ADMIN_AUTH: Auth = bearer("ADMIN_TOKEN");

/** Checks headers against a scheme. Only a signature needs the body. */
export function authorize(
  context: Context,
  auth: Auth,
  headers: Headers,
  body: Uint8Array = new Uint8Array(),
): Promise<Result<void>> {
  return authenticate(auth, { headers, body, secret: context.secret, now: context.now() });
}
