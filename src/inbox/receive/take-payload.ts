import { sha256 } from "hono/utils/crypto";
import { messageOf, ok, type Refusal, type Result, refuse } from "../../base/errors.ts";
import type { Source } from "../../define/source.ts";
import type { Context } from "../../engine/context.ts";
import { blocksOf } from "../../payload/blocks.ts";
import { decodeBody } from "../../payload/decode.ts";
import { MAX_UPLOAD_MS, TOO_SLOW, writeFile } from "../../payload/file.ts";
import type { Payload } from "../../payload/items.ts";
import { NOT_A_FILE } from "../../payload/line-cutter.ts";
import type { NewRequest } from "../../payload/new-requests.ts";
import { type Body, consumed, NO_ROOM, tooLarge } from "../../payload/read.ts";
import { explainLimit, takesFiles } from "../../payload/source-limits.ts";
import { OBJECT_BYTES, ObjectWriter } from "../../payload/write-objects.ts";
import { BucketError } from "../../platform/bucket.ts";
import { type Reservation, SMALL_BYTES } from "../../platform/bytes-in-flight.ts";
import { TIMED_OUT, transferMs, within } from "../../platform/deadline.ts";
import { contentOf } from "./idempotency.ts";

/**
 * A larger payload goes to the bucket. For the 14 days that one is kept, D1 and R2 cost the same at
 * about 15 KB. At this size R2 costs a quarter, which is worth the wait for a put.
 */
const MAX_DATABASE_BYTES = SMALL_BYTES;

/** After this long, and a time for its size, such a payload goes to D1 after all. */
const BUCKET_PATIENCE_MS = 1500;

type TakenPayload = Pick<
  NewRequest,
  "text" | "objects" | "layout" | "itemCount" | "sizeBytes" | "bodyHash"
>;

/** An authentic request, whose body is read as far as memory allows. */
export interface Upload {
  requestId: string;
  source: Source;
  headers: Headers;
  body: Body;
  hasKey: boolean;
  room: Reservation;
}

/** Turns a body into what D1 is to store of it: its text, or where that is in the bucket. */
export async function takePayload(context: Context, upload: Upload): Promise<Result<TakenPayload>> {
  const { bucket } = context;
  const decoded = upload.body.rest ? tooLarge("The body") : await decodeWithin(upload);
  const writer = bucket && new ObjectWriter(context, bucket, upload.requestId);
  if (!decoded.ok) {
    const isFile = writer && isOverLimit(decoded) && takesFiles(upload.source);
    if (!isFile) return explainLimit(decoded, upload.source);
    const file = await takeFile(context, writer, upload);
    return file === NOT_A_FILE && decoded.code === "too_many_items" ? decoded : file;
  }
  const bodyHash = upload.hasKey ? await sha256(contentOf(decoded.value)) : null;
  const payload = { ...decoded.value, bodyHash };
  const isMoved = writer && payload.sizeBytes > MAX_DATABASE_BYTES;
  return ok(isMoved ? await moveToBucket(context, writer, payload) : payload);
}

function isOverLimit({ code }: Refusal): boolean {
  return code === "too_large" || code === "too_many_items";
}

/**
 * Decodes a body, and takes room for it. A compressed body's size is known only once it is
 * inflated. If it must then wait, it lets go of the text, and is decoded again.
 */
async function decodeWithin(upload: Upload): Promise<Result<Payload & { sizeBytes: number }>> {
  const { body, headers, source, room } = upload;
  let sizeBytes = 0;
  const tryNow = (): Result<Payload & { sizeBytes: number }> => {
    const payload = decodeBody(body.bytes, headers, source);
    if (!payload.ok) return payload;
    sizeBytes = Math.max(body.bytes.byteLength, payload.value.text.length);
    return room.resizeNow(sizeBytes) ? ok({ ...payload.value, sizeBytes }) : NO_ROOM;
  };
  const first = tryNow();
  return first === NO_ROOM && (await room.resize(sizeBytes)) ? tryNow() : first;
}

/** If the bucket does not take it, it keeps its text, so that a bucket is never a reason to refuse. */
async function moveToBucket(
  context: Context,
  writer: ObjectWriter,
  payload: TakenPayload,
): Promise<TakenPayload> {
  const write = async (): Promise<TakenPayload> => {
    for (const block of blocksOf(payload)) await writer.add(block, payload.layout);
    return { ...payload, text: "", objects: await writer.end() };
  };
  const patienceMs = BUCKET_PATIENCE_MS + transferMs(payload.sizeBytes);
  const moved = await within(context, patienceMs, write().catch(messageOf));
  if (typeof moved === "object") return moved;
  const reason = moved === TIMED_OUT ? "The bucket did not answer in time." : moved;
  context.log({ event: "payload_kept_in_database", reason });
  writer.abandon();
  return payload;
}

async function takeFile(
  context: Context,
  writer: ObjectWriter,
  { body, headers, source, hasKey, room }: Upload,
): Promise<Result<TakenPayload>> {
  const deadlineAt = context.now() + MAX_UPLOAD_MS;
  const mayGoOn = async (heldChars: number): Promise<Result<void>> => {
    if (context.now() > deadlineAt) return TOO_SLOW;
    // The writer holds up to three objects, as a body in memory takes up to three times its size.
    const bytes = Math.max(OBJECT_BYTES, body.bytes.length, heldChars);
    return (await room.resize(bytes)) ? ok(undefined) : NO_ROOM;
  };
  const chunks = consumed(body);
  try {
    const file = await writeFile(writer, { chunks, headers, source, isHashed: hasKey, mayGoOn });
    if (file.ok) {
      const { hash: bodyHash, ...rest } = file.value;
      const objects = await writer.end();
      return ok({ ...rest, text: "", objects, sizeBytes: writer.sizeBytes, bodyHash });
    }
    writer.abandon();
    return file;
  } catch (error) {
    writer.abandon();
    if (!(error instanceof BucketError)) throw error;
    context.log({ event: "upload_failed", reason: error.message });
    return refuse("unavailable", "The bucket did not take the file. Send it again.");
  }
}
