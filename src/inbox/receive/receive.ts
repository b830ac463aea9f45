import { sha256 } from "hono/utils/crypto";
import { messageOf, ok, type Result, refuse } from "../../base/errors.ts";
import { isRecord } from "../../base/json.ts";
import { MAX_IDENTIFIER_CHARS } from "../../base/limits.ts";
import type { Source } from "../../define/source.ts";
import type { Context } from "../../engine/context.ts";
import { pointerTo } from "../../formats/pointer.ts";
import { decodeBody } from "../../payload/decode.ts";
import { readBody } from "../../payload/read.ts";
import { dispatch } from "../../platform/dispatch.ts";
import { authorize } from "../../senders/authorize.ts";
import type { GroupCommit } from "./group-commit.ts";
import { insertRequests, type KeyHolder, type NewRequest } from "./insert-requests.ts";

/** A larger payload is written alone, so that the small ones do not wait for it. */
const MAX_GROUPED_BYTES = 64_000;

type Stored = Result<Map<string, KeyHolder | undefined>>;

/** One for each Worker, shared by the requests of its isolate. */
export type Intake = GroupCommit<NewRequest, Stored>;

export interface Accepted {
  requestId: string;
  /** Its Idempotency-Key was known, and `requestId` is that of the first request. */
  isRepeat: boolean;
}

/** Checks who sent a request and that it is JSON, and commits it. Schemas run later. */
export async function receive(
  context: Context,
  intake: Intake,
  { name, source, request }: { name: string; source: Source; request: Request },
): Promise<Result<Accepted>> {
  const body = await readAuthentic(context, source, request);
  if (!body.ok) return body;
  const key = idempotencyKeyOf(request.headers);
  if (!key.ok) return key;
  const payload = await decodeBody(body.value, request.headers, source);
  if (!payload.ok) return payload;

  const { text } = payload.value;
  const entry: NewRequest = {
    id: context.newId(),
    source: name,
    receivedAt: context.now(),
    headers: keptHeaders(source, request.headers),
    ...payload.value,
    // A compressed body is smaller than the text that is stored.
    sizeBytes: Math.max(body.value.byteLength, text.length),
    idempotencyKey: key.value,
    bodyHash: key.value && (await sha256(text)),
  };
  const storing =
    entry.sizeBytes + JSON.stringify(entry.headers).length > MAX_GROUPED_BYTES
      ? store(context, [entry])
      : intake.join(entry, (entries) => store(context, entries), context);
  // Others may be waiting on this write, so it must outlive a sender that hangs up.
  context.defer(storing);
  const stored = await storing;
  if (!stored.ok) return stored;

  const holder = stored.value.get(entry.id);
  const difference = holder && differenceFrom(holder, entry, source);
  if (difference) {
    const detail = `This Idempotency-Key was used with ${difference}. Give each request its own key.`;
    return refuse("idempotency_key_reused", detail);
  }
  const requestId = holder?.id ?? entry.id;
  return ok({ requestId, isRepeat: requestId !== entry.id });
}

/** Only the headers that the source kept both then and now are compared, as a deploy may add one. */
function differenceFrom(
  holder: KeyHolder,
  entry: NewRequest,
  { event }: Source,
): string | undefined {
  if (holder.bodyHash !== entry.bodyHash) return "another body";
  const isVolatile = (name: string): boolean | undefined =>
    event?.volatile?.some(
      (field) => isRecord(field) && "header" in field && field.header.toLowerCase() === name,
    );
  const first = holder.headers;
  const differing = Object.entries(entry.headers).find(
    ([name, value]) => Object.hasOwn(first, name) && first[name] !== value && !isVolatile(name),
  );
  return differing && `another value of the header ${differing[0]}`;
}

/** A token is checked before the body is read; a signature needs the body. */
async function readAuthentic(
  context: Context,
  { auth }: Source,
  request: Request,
): Promise<Result<Uint8Array>> {
  if (auth.scheme !== "signature") {
    const verdict = await authorize(context, auth, request.headers);
    return verdict.ok ? readBody(request) : verdict;
  }
  const body = await readBody(request);
  if (!body.ok) return body;
  const verdict = await authorize(context, auth, request.headers, body.value);
  return verdict.ok ? body : verdict;
}

function idempotencyKeyOf(headers: Headers): Result<string | null> {
  const key = headers.get("idempotency-key")?.replace(/^"(.*)"$/, "$1") ?? null;
  if (key === null || (key !== "" && key.length <= MAX_IDENTIFIER_CHARS)) return ok(key);
  const detail = `Idempotency-Key must have 1 to ${MAX_IDENTIFIER_CHARS} characters.`;
  return refuse("invalid_request", detail);
}

export function keptHeaders(source: Source, headers: Headers): NewRequest["headers"] {
  return Object.fromEntries(source.headers.map((name) => [name, headers.get(name)]));
}

async function store(context: Context, entries: readonly NewRequest[]): Promise<Stored> {
  const insert = (): Promise<Map<string, KeyHolder | undefined>> =>
    insertRequests(context.db, entries);
  try {
    // A write may commit and still throw. The second try has the same ids, so it settles which it
    // was without making a second request. An overloaded database is better left alone.
    const holders = await insert().catch((error) =>
      /overloaded/i.test(messageOf(error)) ? Promise.reject(error) : insert(),
    );
    const fresh = entries.filter(({ id }) => (holders.get(id)?.id ?? id) === id);
    const pointers = fresh.map(({ id }) => pointerTo("request", { id, generation: 0 }));
    context.defer(dispatch(context, pointers));
    return ok(holders);
  } catch (error) {
    context.log({ event: "receive_failed", requests: entries.length, reason: messageOf(error) });
    return refuse("unavailable", "The database did not take the request. Send it again.");
  }
}
