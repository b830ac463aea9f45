import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import { isoTime } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import { OUTCOMES } from "../../formats/outcomes.ts";
import { rejectionSchema } from "../../inbox/receipt.ts";
import { selectAvailability, selectItem } from "../../inbox/repairs.ts";
import { findRequest, type StoredRequest } from "../../inbox/requests.ts";
import { fileTypeOf } from "../../payload/layouts.ts";
import type { PayloadReader } from "../../payload/reader.ts";
import { openPayload, readersOf, selectPayloads } from "../../payload/store.ts";

/** An item that is shown or edited whole. At three bytes each, an edit still fits a D1 row. */
export const MAX_ITEM_TEXT_CHARS = 500_000;

export const requestIdSchema = z.string().trim().toLowerCase();
export const requestRefSchema = z.object({ requestId: requestIdSchema });
export const itemRefSchema = requestRefSchema.extend({
  index: z.coerce
    .number()
    .int()
    .nonnegative()
    .meta({ param: { required: true } }),
});

export type RequestRef = z.output<typeof requestRefSchema>;
export type ItemRef = z.output<typeof itemRefSchema>;

export const itemSchema = z.object({
  requestId: z.string(),
  source: z.string(),
  index: z.int(),
  text: z
    .string()
    .describe(
      "As it was received, or the JSON that a form or a row of CSV became. Text, so that every digit survives.",
    ),
  isTruncated: z.boolean().describe("`text` is only its start. The payload has all of it."),
  edit: z.string().nullable().describe("What an operator has put in its place."),
  outcome: z
    .enum(OUTCOMES)
    .nullable()
    .describe("Null if it has not run, or is a plain record that was written."),
  error: rejectionSchema.nullable(),
  isDue: z.boolean().describe("It is queued to run again."),
  discardedAt: z.iso.datetime().nullable(),
});

export type Item = z.infer<typeof itemSchema>;

export interface StoredPayload {
  reader: PayloadReader;
  text: string;
  contentType: string;
  fileName: string;
}

export const PAYLOAD_PRUNED = refuse(
  "payload_pruned",
  "Retention has removed this request's payload. Only its sender can supply it again.",
);

export async function requestNamed({ db }: Context, id: string): Promise<Result<StoredRequest>> {
  const request = await findRequest(db, id);
  if (request) return ok(request);
  return refuse("not_found", "No request has this id. Old receipts are pruned.");
}

export async function getPayload(
  context: Context,
  { requestId }: RequestRef,
): Promise<Result<StoredPayload>> {
  const found = await requestNamed(context, requestId);
  if (!found.ok) return found;
  const payload = await openPayload(context.db, found.value);
  if (!payload) return PAYLOAD_PRUNED;
  const { contentType, extension } = fileTypeOf(found.value.layout);
  return ok({
    reader: payload,
    text: await payload.text(),
    contentType,
    fileName: `${found.value.id}.${extension}`,
  });
}

export async function downloadPayload(
  context: Context,
  input: RequestRef,
): Promise<Result<Response>> {
  const payload = await getPayload(context, input);
  if (!payload.ok) return payload;
  const { text, contentType, fileName } = payload.value;
  const headers = {
    "content-type": `${contentType}; charset=utf-8`,
    "content-disposition": `attachment; filename="${fileName}"`,
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
  };
  return ok(new Response(text, { headers }));
}

export async function getItem(
  context: Context,
  { requestId, index }: ItemRef,
): Promise<Result<Item>> {
  const found = await requestNamed(context, requestId);
  if (!found.ok) return found;
  const { id, seq, source, itemCount } = found.value;
  if (index >= itemCount) {
    return refuse("not_found", `The request has ${itemCount} items, counted from 0.`);
  }
  const [parts, [row]] = await context.db.batch([
    selectPayloads([seq]),
    selectItem({ requestSeq: seq, itemIndex: index }),
  ]);
  const payload = readersOf([found.value], parts).get(seq);
  if (payload === undefined) return PAYLOAD_PRUNED;
  const [item] = await payload.read([index], MAX_ITEM_TEXT_CHARS);
  const text = item?.text ?? "";
  return ok({
    requestId: id,
    source,
    index,
    text: text.slice(0, MAX_ITEM_TEXT_CHARS).toWellFormed(),
    isTruncated: text.length > MAX_ITEM_TEXT_CHARS,
    edit: row?.edit ?? null,
    outcome: row?.outcome ?? null,
    error: row?.code ? { code: row.code, pointer: row.pointer, message: row.message ?? "" } : null,
    isDue: Boolean(row?.due),
    discardedAt: isoTime(row?.discardedAt ?? null),
  });
}

/** Whether an operator has given up on it. Its status stays `dead`. */
export async function isDiscarded({ db }: Context, request: StoredRequest): Promise<boolean> {
  if (request.status !== "dead") return false;
  return Boolean((await db.first(selectAvailability(request.seq)))?.isDiscarded);
}
