import { ok, type Result, refuse } from "../../base/errors.ts";
import type { Answer, Presented } from "../../define/auth.ts";
import type { Source } from "../../define/source.ts";
import type { Context } from "../../engine/context.ts";
import { idWithTime } from "../../formats/objects.ts";
import { SPLIT_HEADER } from "../../formats/snapshot.ts";
import { keptHeaders, type NewRequest } from "../../payload/new-requests.ts";
import { type Body, readUpToLimit, tooLarge } from "../../payload/read.ts";
import { explainLimit } from "../../payload/source-limits.ts";
import { deleteObjects } from "../../payload/write-objects.ts";
import type { Reservation } from "../../platform/bytes-in-flight.ts";
import { authorize, present } from "../../senders/authorize.ts";
import { askScheme } from "../../senders/handshake.ts";
import { describeReuse, idempotencyKeyOf } from "./idempotency.ts";
import type { Intake } from "./intake.ts";
import { takePayload } from "./take-payload.ts";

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
  const { presented, secret, body } = authentic.value;
  const answer = body.rest ? ok(undefined) : await askScheme(source.auth, presented, secret);
  if (!answer.ok) return answer;
  if (answer.value) return ok({ answer: answer.value });
  if (source.snapshot && request.headers.has(SPLIT_HEADER)) {
    const detail =
      "Each request of this source deletes the rows that it lacks. Send the file as one.";
    return refuse("split_snapshot", detail);
  }
  const key = idempotencyKeyOf(request.headers);
  if (!key.ok) return key;
  const { headers } = request;
  const id = context.bucket ? idWithTime(context.newId(), context.now()) : context.newId();
  const hasKey = key.value !== null;
  const payload = await takePayload(context, {
    requestId: id,
    source,
    headers,
    body,
    hasKey,
    room,
  });
  if (!payload.ok) return payload;
  return ok({
    ...payload.value,
    id,
    source: name,
    receivedAt: context.now(),
    headers: keptHeaders(source, headers),
    idempotencyKey: key.value,
  });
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
  // After a refusal its objects stay, since the write may yet land.
  const committed = await intake.commit(context, entry);
  if (!committed.ok) return committed;

  const holder = committed.value;
  if (!holder || holder.id === entry.id) return ok({ requestId: entry.id, isRepeat: false });
  if (entry.objects) context.defer(deleteObjects(context, entry.objects));
  const reuse = describeReuse(holder, entry, received.source);
  if (reuse) return refuse("idempotency_key_reused", `${reuse} Give each request its own key.`);
  return ok({ requestId: holder.id, isRepeat: true });
}

/** A token is checked before the body is read; a signature needs the body. */
async function readAuthentic(
  context: Context,
  source: Source,
  request: Request,
  room: Reservation,
): Promise<Result<{ presented: Presented; secret: string; body: Body }>> {
  const { auth, publicUrl } = source;
  const head = present(context, request, publicUrl);
  const early = auth.scheme === "signature" ? undefined : await authorize(context, auth, head);
  if (early?.ok === false) return early;
  const read = await readUpToLimit(request, room);
  if (!read.ok) return read;
  const body = read.value;
  if (body.rest && !early) return explainLimit(tooLarge("The body"), source);
  const presented = { ...head, body: body.bytes, now: context.now() };
  const verdict = early ?? (await authorize(context, auth, presented));
  return verdict.ok ? ok({ presented, secret: verdict.value, body }) : verdict;
}
