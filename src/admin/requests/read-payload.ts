import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { selectAvailability } from "../../inbox/repairs.ts";
import { findRequest, type StoredRequest } from "../../inbox/requests.ts";
import { fileTypeOf } from "../../payload/layouts.ts";
import type { PayloadReader } from "../../payload/reader.ts";
import { openPayload } from "../../payload/store.ts";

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

/** Whether an operator has given up on it. Its status stays `dead`. */
export async function isDiscarded({ db }: Context, request: StoredRequest): Promise<boolean> {
  if (request.status !== "dead") return false;
  return Boolean((await db.first(selectAvailability(request.seq)))?.isDiscarded);
}
