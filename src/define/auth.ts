import { timingSafeEqual } from "hono/utils/buffer";
import { ConfigError, ok, type Result, refuse } from "../base/errors.ts";
import type { EventOptions } from "./selector.ts";

/** A request as it arrived. */
interface Presented {
  headers: Headers;
  /** The bytes as sent, before inflating. Empty unless the scheme is `signature`. */
  body: Uint8Array;
  /** Epoch milliseconds. */
  now: number;
}

/** How a source knows its sender. A preset is a function that returns one of these. */
export interface Auth {
  scheme: "bearer" | "signature" | "open";
  /** Names of Worker secrets. The first is required; a second is set during a rotation. */
  secrets: readonly string[];
  /** Headers to keep with the request. */
  headers?: readonly string[];
  /** Where this provider puts an event's id and type. */
  event?: EventOptions;
  /** Runs once for each secret that is set, until one passes. */
  verify(request: Presented, secret: string): Promise<Result<void>>;
}

interface AuthInput extends Presented {
  secret(name: string): string | undefined;
}

export async function authenticate(auth: Auth, input: AuthInput): Promise<Result<void>> {
  if (auth.scheme === "open") return ok(undefined);
  const { headers, body, now } = input;
  let firstRefusal: Result<void> | undefined;
  for (const name of auth.secrets) {
    const secret = input.secret(name)?.trim();
    if (!secret) continue;
    const verdict = await auth.verify({ headers, body, now }, secret);
    if (verdict.ok) return verdict;
    firstRefusal ??= verdict;
  }
  return firstRefusal ?? refuse("not_configured", `The secret ${auth.secrets[0]} is not set.`);
}

/** Compares in constant time. Hashing first would hide only the length, and slow each request. */
export function isSameSecret(expected: string, offered: string): Promise<boolean> {
  return timingSafeEqual(expected, offered, (text: string) => text);
}

/** The second name has a default, so that a leaked secret can be rotated with no deploy. */
export function secretNames(current: string, previous = `${current}_PREVIOUS`): string[] {
  const names = [current, previous];
  // The message leaves the argument out, since the usual mistake is to pass the secret itself.
  if (!names.every(isSecretName)) {
    throw new ConfigError('`auth` takes the name of a secret, such as "TOKEN", never its value.');
  }
  return names;
}

function isSecretName(name: unknown): boolean {
  return typeof name === "string" && /^(?!whsec_|shpss_)[A-Za-z_]\w*$/.test(name);
}
