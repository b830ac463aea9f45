import { messageOf, ok, type Result, refuse, shorten } from "../base/errors.ts";
import { MAX_MESSAGE_CHARS } from "../base/limits.ts";
import { retryAfterMs } from "../base/retry-after.ts";
import { SECOND_MS } from "../base/time.ts";
import { secretNames } from "../define/auth.ts";
import type { Destination } from "../define/destination.ts";
import type { Context } from "../engine/context.ts";
import type { BodyFormat, CallContent } from "../formats/delivery.ts";
import { signStandardWebhook } from "../senders/standard-webhooks.ts";
import type { Reply } from "./rules/reply.ts";

/** Shorter values are not redacted, since they would match ordinary words. */
const MIN_SECRET_CHARS = 8;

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
  delivery: Outgoing,
): Promise<Reply> {
  const { timeoutMs } = endpoint.destination;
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
    const isRedirect = response.status >= 300 && response.status < 400;
    const location = response.headers.get("location")?.split("?")[0] ?? "nowhere";
    return {
      status: response.status,
      text: redact(endpoint, await startOf(response, timeout.signal)),
      error: isRedirect ? redact(endpoint, `Did not follow a redirect to ${location}`) : null,
      retryAfterMs: retryAfterMs(response.headers.get("retry-after"), context.now()),
      durationMs: context.now() - startedAt,
    };
  } catch (cause) {
    const error = timeout.signal.aborted
      ? `No answer within ${timeoutMs / SECOND_MS} s.`
      : redact(endpoint, messageOf(cause));
    const durationMs = context.now() - startedAt;
    return { status: null, text: null, error, retryAfterMs: 0, durationMs };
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

/** Reads twice what is kept, so that a secret which straddles the cut can still be redacted. */
async function startOf({ body }: Response, signal: AbortSignal): Promise<string> {
  let text = "";
  try {
    for await (const part of body?.pipeThrough(new TextDecoderStream(), { signal }) ?? []) {
      text += part;
      if (text.length > 2 * MAX_MESSAGE_CHARS) break;
    }
  } catch {
    // The status decides the outcome, even if the body cannot be read.
  }
  return text;
}

/** An answer or error may echo a credential, and senders can read it in their receipts. */
function redact({ url, secrets, headers }: Endpoint, text: string): string {
  const tokens = Object.values(headers).map((value) => value.slice(value.lastIndexOf(" ") + 1));
  const { pathname, search } = new URL(url);
  // A call's own path and query may stand between the parts of the URL.
  const parts = [url, pathname + search, withoutEndSlash(pathname), search.slice(1)];
  const hidden = [...parts, ...secrets, ...tokens].filter(
    ({ length }) => length >= MIN_SECRET_CHARS,
  );
  return shorten(hidden.reduce((rest, value) => rest.replaceAll(value, "[redacted]"), text));
}
