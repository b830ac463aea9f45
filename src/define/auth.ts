import { timingSafeEqual } from "hono/utils/buffer";
import { ConfigError, type Refusal, type Result } from "../base/errors.ts";
import type { EventOptions } from "./selector.ts";

/** A request as it arrived. */
export interface Presented {
  method: string;
  /** The URL that the sender called: the source's `publicUrl`, if it has one, with the query. */
  url: string;
  headers: Headers;
  /** The bytes as sent, before inflating. For `verify`, empty unless the scheme is `signature`. */
  body: Uint8Array;
  /** Epoch milliseconds. */
  now: number;
}

/** Sluice gives every member. A scheme that wraps another need not pass on the method and URL. */
export type Verifiable = Omit<Presented, "method" | "url"> & Partial<Presented>;

/** The answer to a handshake. It is plain text or JSON, so an echoed challenge is never a page. */
export type Answer = ({ text: string } | { json: unknown }) & { headers?: Record<string, string> };

/** Where a sender puts a token that is not a bearer token. */
export type TokenPlace = { in: "basic" } | { in: "header" | "query"; name: string };

/** What a sender adds to a request to prove who it is. */
export interface Proof {
  headers?: Record<string, string>;
  query?: Record<string, string>;
}

type MaybeTenant = string | null | undefined;

/** How a source knows its sender. A preset is a function that returns one of these. */
export interface Auth {
  /** Only a `signature` is checked after the body is read. */
  scheme: "bearer" | "token" | "signature" | "open";
  /** Names of Worker secrets. The first is required; a second is set during a rotation. */
  secrets: readonly string[];
  /** Headers to keep with the request. */
  headers?: readonly string[];
  /** Where this provider puts an event's id and type. */
  event?: EventOptions;
  /** Runs once for each secret that is set, until one passes. If it throws, the answer is 503. */
  verify(request: Verifiable, secret: string): Promise<Result<void>>;
  /**
   * Gives the source tenants: says whose a request is, once `verify` has passed it with this secret.
   * Read only what the sender cannot choose. A request that it names no tenant for is refused.
   */
  tenantOf?(request: Presented, secret: string): MaybeTenant | Promise<MaybeTenant>;
  /** Set by `apiKeys`: operators issue and revoke its tokens, and its secret only signs them. */
  issuesKeys?: true;
  /** Signs as the sender does, for `sluice-d1/testing`. */
  sign?(request: Presented, secret: string): Promise<Proof>;
  /** For OpenAPI, the console and `sluice send`. */
  tokenPlace?: TokenPlace;
  /** The `WWW-Authenticate` header of a 401. Default: the name of the scheme. */
  challenge?: string;
  /**
   * Answers a request that only tests the URL, and returns undefined for any other. It sees a POST
   * once `verify` has passed it, and a GET, HEAD or OPTIONS unverified.
   */
  handshake?(request: Presented, secret: string): Promise<Answer | Refusal | undefined>;
  /** The secrets that `handshake` gets for a GET, HEAD or OPTIONS. Default: `secrets`. */
  handshakeSecrets?: readonly string[];
  /** The default of the source's `successStatus`. */
  successStatus?: 200 | 202;
  /** The body of the answer to a stored request. Default: its `requestId`, as JSON. */
  reply?: { contentType: string; body: string };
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
