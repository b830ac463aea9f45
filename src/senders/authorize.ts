import type { Result } from "../base/errors.ts";
import { type Auth, authenticate } from "../define/auth.ts";
import type { Invocation } from "../platform/invocation.ts";
import { bearer } from "./bearer.ts";

export const ADMIN_AUTH: Auth = bearer("ADMIN_TOKEN");

/** Checks headers against a scheme. Only a signature needs the body. */
export function authorize(
  context: Invocation,
  auth: Auth,
  headers: Headers,
  body: Uint8Array = new Uint8Array(),
): Promise<Result<void>> {
  return authenticate(auth, { headers, body, secret: context.secret, now: context.now() });
}
