import { sha256 } from "hono/utils/crypto";
import { ok, type Result, refuse } from "../../base/errors.ts";
import { isRecord } from "../../base/json.ts";
import { MAX_IDENTIFIER_CHARS } from "../../base/limits.ts";
import type { Answer, Presented } from "../../define/auth.ts";
import type { Source } from "../../define/source.ts";
import type { Context } from "../../engine/context.ts";
import { SPLIT_HEADER } from "../../formats/snapshot.ts";
import { decodeBody } from "../../payload/decode.ts";
import type { Payload } from "../../payload/items.ts";
import { keptHeaders, type NewRequest } from "../../payload/new-requests.ts";
import { NO_ROOM, readBody } from "../../payload/read.ts";
import { type Reservation, SMALL_BYTES } from "../../platform/bytes-in-flight.ts";
import { authorize, present } from "../../senders/authorize.ts";
import { askScheme } from "../../senders/handshake.ts";
import type { GroupCommit } from "./group-commit.ts";
import type { KeyHolder } from "./insert-requests.ts";
import { type Stored, store } from "./store.ts";

/** One for each Worker, shared by the requests of its isolate. */
export type Intake = GroupCommit<NewRequest, Stored>;

export interface Accepted {
  requestId: string;
  /** Its Idempotency-Key was known, and `requestId` is that of the first request. */
  isRepeat: boolean;
}

/** A request that only tested the URL, and was not stored. */
interface Handshake {
  answer: Answer;
}

interface Received {
  name: string;
  source: Source;
  request: Request;
}

/** Checks who sent a request and that it can be read, and commits it. Schemas run later. */
export function receive(
  context: Context,
  intake: Intake,
  received: Received,
): Promise<Result<Accepted | Handshake>> {
  const room = context.bytesInFlight.reserve(context);
  const receiving = readAndStore(context, intake, received, room).finally(room.release);
  // Others may be waiting on its write, so it must outlive a sender that hangs up.
  context.defer(receiving.catch(() => {}));
  return receiving;
}

/** A function of its own, so that the body's bytes can be freed while its text is being stored. */
async function readRequest(
  context: Context,
  { name, source, request }: Received,
  room: Reservation,
): Promise<Result<NewRequest | Handshake>> {
  const authentic = await readAuthentic(context, source, request, room);
  if (!authentic.ok) return authentic;
  const { presented, secret } = authentic.value;
  const answer = await askScheme(source.auth, presented, secret);
  if (!answer.ok) return answer;
  if (answer.value) return ok({ answer: answer.value });
  if (source.snapshot && request.headers.has(SPLIT_HEADER)) {
    const detail =
      "Each request of this source deletes the rows that it lacks. Send the file as one.";
    return refuse("split_snapshot", detail);
  }
  const key = idempotencyKeyOf(request.headers);
  if (!key.ok) return key;
  const payload = await decodeWithin(room, presented.body, request.headers, source);
  if (!payload.ok) return payload;
  return ok({
    ...payload.value,
    id: context.newId(),
    source: name,
    receivedAt: context.now(),
    headers: keptHeaders(source, request.headers),
    idempotencyKey: key.value,
    bodyHash: key.value && (await sha256(contentOf(payload.value))),
  });
}

/** What a repeat must match. A client chooses a new boundary each time that it sends a form. */
function contentOf({ text, layout: { boundary } }: Payload): string {
  return boundary ? text.replaceAll(`--${boundary}`, "--") : text;
}

/**
 * Decodes a body, and takes room for it. A compressed body's size is known only once it is
 * inflated. If it must then wait, it lets go of the text, and is decoded again.
 */
async function decodeWithin(
  room: Reservation,
  bytes: Uint8Array,
  headers: Headers,
  source: Source,
): Promise<Result<Payload & { sizeBytes: number }>> {
  let sizeBytes = 0;
  const tryNow = (): Result<Payload & { sizeBytes: number }> => {
    const payload = decodeBody(bytes, headers, source);
    if (!payload.ok) return payload;
    sizeBytes = Math.max(bytes.byteLength, payload.value.text.length);
    return room.resizeNow(sizeBytes) ? ok({ ...payload.value, sizeBytes }) : NO_ROOM;
  };
  const first = tryNow();
  return first === NO_ROOM && (await room.resize(sizeBytes)) ? tryNow() : first;
}

async function readAndStore(
  context: Context,
  intake: Intake,
  received: Received,
  room: Reservation,
): Promise<Result<Accepted | Handshake>> {
  const read = await readRequest(context, received, room);
  if (!read.ok) return read;
  const entry = read.value;
  if ("answer" in entry) return ok(entry);
  const sizeBytes = entry.sizeBytes + JSON.stringify([entry.headers, entry.layout]).length;
  // A larger payload is written alone, so that the small ones do not wait for it.
  const stored = await (sizeBytes > SMALL_BYTES
    ? store(context, [entry])
    : intake.join(entry, (entries, onPause) => store(context, entries, onPause), context));
  if (!stored.ok) return stored;

  const holder = stored.value.get(entry.id);
  const difference = holder && differenceFrom(holder, entry, received.source);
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
  { auth, publicUrl }: Source,
  request: Request,
  room: Reservation,
): Promise<Result<{ presented: Presented; secret: string }>> {
  const head = present(context, request, publicUrl);
  const early = auth.scheme === "signature" ? undefined : await authorize(context, auth, head);
  if (early?.ok === false) return early;
  const body = await readBody(request, room);
  if (!body.ok) return body;
  const presented = { ...head, body: body.value, now: context.now() };
  const verdict = early ?? (await authorize(context, auth, presented));
  return verdict.ok ? ok({ presented, secret: verdict.value }) : verdict;
}

function idempotencyKeyOf(headers: Headers): Result<string | null> {
  const key = headers.get("idempotency-key")?.replace(/^"(.*)"$/, "$1") ?? null;
  if (key === null || (key !== "" && key.length <= MAX_IDENTIFIER_CHARS)) return ok(key);
  const detail = `Idempotency-Key must have 1 to ${MAX_IDENTIFIER_CHARS} characters.`;
  return refuse("invalid_request", detail);
}
