import { ok, type Result } from "../base/errors.ts";
import { isRecord } from "../base/json.ts";
import type { Answer, Auth, Presented } from "../define/auth.ts";
import type { Source } from "../define/source.ts";
import type { Invocation } from "../platform/invocation.ts";
import { withEachSecret } from "./authorize.ts";

/** A challenge takes a few hundred bytes. A larger body is not parsed to look for one. */
const MAX_CHALLENGE_BYTES = 4096;

/** The scheme's answer to a request, if it is a handshake. */
export async function askScheme(
  auth: Auth,
  request: Presented,
  secret: string,
): Promise<Result<Answer | undefined>> {
  const answer = await auth.handshake?.(request, secret);
  return answer && "ok" in answer ? answer : ok(answer);
}

/** The answer to a GET, HEAD or OPTIONS: the scheme's, or else the one that every source gives. */
export async function answerProbe(
  context: Invocation,
  { auth, cloudEvents }: Source,
  request: Presented,
): Promise<Result<Answer | undefined>> {
  const names = auth.handshakeSecrets ?? auth.secrets;
  const ask = (secret: string): Promise<Result<Answer | undefined>> =>
    askScheme(auth, request, secret);
  const own = await (auth.handshake && names.length > 0
    ? withEachSecret(context, names, ask)
    : ask(""));
  if (!own.ok || own.value) return own;
  if (request.method === "HEAD") return ok({ text: "" });
  const origin = request.headers.get("webhook-request-origin");
  if (request.method !== "OPTIONS" || !cloudEvents || !origin) return own;
  const headers = { allow: "POST", "webhook-allowed-origin": origin, "webhook-allowed-rate": "*" };
  return ok({ text: "", headers });
}

/** The members of a body that could be a challenge. Any other body has none. */
export function challengeIn(body: Uint8Array): Record<string, unknown> {
  if (body.length > MAX_CHALLENGE_BYTES) return {};
  try {
    const value: unknown = JSON.parse(new TextDecoder().decode(body));
    return isRecord(value) ? value : {};
  } catch {
    return {};
  }
}
