import { messageOf, ok, type Result, refuse, shorten } from "../base/errors.ts";
import { MAX_MESSAGE_CHARS } from "../base/limits.ts";
import { retryAfterMs } from "../base/retry-after.ts";
import { SECOND_MS } from "../base/time.ts";
import { secretNames } from "../define/auth.ts";
import type { Destination } from "../define/destination.ts";
import type { Context } from "../engine/context.ts";
import type { BodyFormat, CallContent } from "../formats/delivery.ts";
import type { NewRequest } from "../payload/new-requests.ts";
import { CappedBuffer } from "../payload/read.ts";
import { type Answer, MAX_REPLY_BYTES } from "../payload/reply.ts";
import { signStandardWebhook } from "../senders/standard-webhooks.ts";
import type { DeliveryWithBody } from "./deliveries.ts";
import { replyRequestOf } from "./replies.ts";
import type { Reply } from "./rules/reply.ts";

/** Shorter values are not redacted, since they would match ordinary words. */
const MIN_SECRET_CHARS = 8;

/** Well over what is kept of an answer, so that a secret which straddles the cut is still redacted. */
const START_BYTES = 16 * MAX_MESSAGE_CHARS;

const CONTENT_TYPES: Record<BodyFormat, string | null> = {
  json: "application/json",
  form: "application/x-www-form-urlencoded",
  none: null,
};

type Outgoing = CallContent & { key: string };

/** A destination with the values of its variables. It is never stored or logged. */
export interface Endpoint {
  name: string;
  destination: Destination;
  url: string;
  /** None if unsigned, and two during a rotation. */
  secrets: string[];
  headers: Record<string, string>;
}

/** Reads the variables at send time. A refusal holds the deliveries, and quotes no value. */
export async function findEndpoint(context: Context, name: string): Promise<Result<Endpoint>> {
  const held = (detail: string): Result<Endpoint> => refuse("not_configured", detail);
  const destination = context.config.destinations.get(name);
  if (!destination) return held(`createWorker no longer lists the destination "${name}".`);
  const read = (variable: string): string => context.secret(variable)?.trim() ?? "";
  const missing = destination.variables.filter((variable) => read(variable) === "");
  if (missing.length > 0) {
    return held(`${missing.join(" and ")} ${missing.length > 1 ? "are" : "is"} not set.`);
  }

  const url = URL.parse(read(destination.url));
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    return held(`${destination.url} must be an http or https URL with no user or password in it.`);
  }
  const headers: Record<string, string> = {};
  for (const [header, variable] of Object.entries(destination.headers)) {
    if (/[^ -~]/.test(read(variable))) return held(`${variable} must be one line of ASCII.`);
    headers[header] = read(variable);
  }
  const signers = destination.secret === null ? [] : secretNames(destination.secret).filter(read);
  for (const variable of signers) {
    try {
      await signStandardWebhook(read(variable), "", 0, "");
    } catch {
      return held(`${variable} must be a Standard Webhooks secret: whsec_, then base64.`);
    }
  }
  return ok({ name, destination, url: url.href, secrets: signers.map(read), headers });
}

/** Makes one call. It never throws, and the timeout covers the reading of the answer too. */
export async function callDestination(
  context: Context,
  endpoint: Endpoint,
  delivery: DeliveryWithBody,
): Promise<{ reply: Reply; replyRequest?: NewRequest }> {
  const { timeoutMs, replies } = endpoint.destination;
  const startedAt = context.now();
  const timeout = new AbortController();
  const cancelTimer = context.startTimer(timeoutMs, () => timeout.abort());
  try {
    const request = new Request(urlOf(endpoint, delivery), {
      method: delivery.method,
      headers: await headersOf(endpoint, delivery, startedAt),
      body: delivery.format === "none" ? null : delivery.body,
      redirect: "manual",
      signal: timeout.signal,
    });
    const response = await context.fetch(request);
    const isStored = replies !== null && response.ok;
    const answer = await read(response, isStored ? MAX_REPLY_BYTES : START_BYTES, timeout.signal);
    const replyRequest = isStored ? replyRequestOf(context, delivery, answer) : undefined;
    const reply = {
      status: response.status,
      // A stored reply is data, which may hold secrets that Sluice does not know: no sender sees it.
      text: isStored ? null : redact(endpoint, new TextDecoder().decode(answer.bytes)),
      error: replyRequest?.layout.fault ?? redirectOf(endpoint, response),
      retryAfterMs: retryAfterMs(response.headers.get("retry-after"), context.now()),
      durationMs: context.now() - startedAt,
    };
    return { reply, replyRequest };
  } catch (cause) {
    const error = timeout.signal.aborted
      ? `No answer within ${timeoutMs / SECOND_MS} s.`
      : redact(endpoint, messageOf(cause));
    const durationMs = context.now() - startedAt;
    return { reply: { status: null, text: null, error, retryAfterMs: 0, durationMs } };
  } finally {
    cancelTimer();
  }
}

/** The call's segments follow the destination's, and its query follows the destination's. */
function urlOf(endpoint: Endpoint, { path }: Outgoing): URL {
  const url = new URL(endpoint.url);
  const [segments, query] = path?.split("?") ?? [];
  if (segments) url.pathname = withoutEndSlash(url.pathname) + segments;
  if (query) url.search = url.search ? `${url.search}&${query}` : query;
  return url;
}

function withoutEndSlash(pathname: string): string {
  return pathname.replace(/\/$/, "");
}

async function headersOf(
  { secrets, headers }: Endpoint,
  { key, format, body }: Outgoing,
  now: number,
): Promise<Headers> {
  const all = new Headers({ "user-agent": "Sluice" });
  if (CONTENT_TYPES[format]) all.set("content-type", CONTENT_TYPES[format]);
  for (const [name, value] of Object.entries(headers)) all.set(name, value);
  all.set("idempotency-key", key);
  if (secrets.length === 0) return all;
  const timestamp = Math.floor(now / SECOND_MS);
  all.set("webhook-id", key);
  all.set("webhook-timestamp", String(timestamp));
  const signatures = secrets.map((secret) => signStandardWebhook(secret, key, timestamp, body));
  all.set("webhook-signature", (await Promise.all(signatures)).join(" "));
  return all;
}

/** Stops at the part that passes the limit. The status stands, even if the body cannot be read. */
async function read(response: Response, maxBytes: number, signal: AbortSignal): Promise<Answer> {
  const { status, headers, body } = response;
  const buffer = new CappedBuffer();
  const ended = (end: Answer["end"]): Answer => ({ status, headers, bytes: buffer.bytes, end });
  if (!body) return ended("whole");
  const reader = body.getReader();
  // Cancelling ends a read that is waiting, and frees the connection.
  const cancel = (): void => void reader.cancel().catch(() => {});
  signal.addEventListener("abort", cancel);
  try {
    while (!signal.aborted) {
      const { done, value } = await reader.read();
      if (done) return ended(signal.aborted ? "cut_off" : "whole");
      if (!buffer.append(value) || buffer.bytes.length > maxBytes) return ended("over_limit");
    }
    return ended("cut_off");
  } catch {
    return ended("cut_off");
  } finally {
    cancel();
  }
}

function redirectOf(endpoint: Endpoint, { status, headers }: Response): string | null {
  if (status < 300 || status >= 400) return null;
  const location = headers.get("location")?.split("?")[0] ?? "nowhere";
  return redact(endpoint, `Did not follow a redirect to ${location}`);
}

/** An answer or error may echo a credential, and senders can read it in their receipts. */
function redact({ url, secrets, headers }: Endpoint, text: string): string {
  const tokens = Object.values(headers).map((value) => value.slice(value.lastIndexOf(" ") + 1));
  const { pathname, search, searchParams } = new URL(url);
  // A call's own path and query may stand between the parts of the URL.
  const parts = [url, pathname + search, withoutEndSlash(pathname), search.slice(1)];
  const hidden = [...parts, ...searchParams.values(), ...secrets, ...tokens]
    .filter(({ length }) => length >= MIN_SECRET_CHARS)
    // Also as a URL spells it, and as JSON may.
    .flatMap((value) => [value, encodeURIComponent(value), value.replaceAll("/", "\\/")]);
  return shorten(hidden.reduce((rest, value) => rest.replaceAll(value, "[redacted]"), text));
}
