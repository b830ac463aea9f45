import { ok, type Refusal, type Result, refuse } from "../base/errors.ts";
import type { Auth, Presented } from "../define/auth.ts";
import type { Invocation } from "../platform/invocation.ts";
import { bearer } from "./bearer.ts";

export const ADMIN_AUTH: Auth = bearer("ADMIN_TOKEN");

const NO_BODY = new Uint8Array();

/** A request as a scheme sees it, without its body. */
export function present(context: Invocation, request: Request, publicUrl?: string): Presented {
  const { method, headers } = request;
  const url = publicUrl ? publicUrl + new URL(request.url).search : request.url;
  return { method, url, headers, body: NO_BODY, now: context.now() };
}

/** Checks a request against a scheme, and returns the secret that passed. */
export async function authorize(
  context: Invocation,
  auth: Auth,
  request: Presented,
): Promise<Result<string>> {
  if (auth.scheme === "open") return ok("");
  return withEachSecret(context, auth.secrets, async (secret) => {
    const verdict = await auth.verify(request, secret);
    return verdict.ok ? ok(secret) : verdict;
  });
}

/** Tries the secrets that are set, until one is not refused. With none set, it refuses. */
export async function withEachSecret<Value>(
  context: Invocation,
  names: readonly string[],
  attempt: (secret: string) => Promise<Result<Value>>,
): Promise<Result<Value>> {
  let firstRefusal: Refusal | undefined;
  for (const name of names) {
    const secret = context.secret(name);
    if (!secret) continue;
    const result = await attempt(secret);
    if (result.ok) return result;
    firstRefusal ??= result;
  }
  return firstRefusal ?? refuse("not_configured", `The secret ${names[0]} is not set.`);
}

const CHALLENGES = { bearer: "Bearer", token: "Token", signature: "Signature", open: "Bearer" };

export function challengeOf({ challenge, scheme }: Auth): string {
  return challenge ?? CHALLENGES[scheme];
}
