import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import type { Context } from "../../engine/context.ts";
import { selectAvailability } from "../../inbox/repairs.ts";
import type { StoredRequest } from "../../inbox/requests.ts";
import { locateRequest } from "../../inbox/spool/locate.ts";
import { fileTypeOf } from "../../payload/layouts.ts";
import type { PayloadReader } from "../../payload/reader.ts";
import { openPayload, selectPayloads } from "../../payload/store.ts";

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
  contentType: string;
  fileName: string;
}

export const PAYLOAD_PRUNED = refuse(
  "payload_pruned",
  "Retention has removed this request's payload. Only its sender can supply it again.",
);

export const NO_SUCH_REQUEST = refuse(
  "not_found",
  "No request has this id. Old receipts are pruned.",
);

/** A request that D1 has. */
export async function requestNamed(context: Context, id: string): Promise<Result<StoredRequest>> {
  const request = await locateRequest(context, id);
  if (!request?.isSpooled) return request ? ok(request) : NO_SUCH_REQUEST;
  const detail =
    "The request is held in the bucket until D1 takes it. Until then it has only a receipt.";
  return refuse("conflict", detail);
}

export async function getPayload(
  context: Context,
  { requestId }: RequestRef,
): Promise<Result<StoredPayload>> {
  const found = await requestNamed(context, requestId);
  if (!found.ok) return found;
  const parts = await context.db.all(selectPayloads([found.value.seq]));
  const payload = await openPayload(context, found.value, parts);
  if (!payload) return PAYLOAD_PRUNED;
  const { contentType, extension } = fileTypeOf(found.value.layout);
  return ok({
    reader: payload,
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
  const { reader, contentType, fileName } = payload.value;
  const headers = {
    "content-type": `${contentType}; charset=utf-8`,
    "content-disposition": `attachment; filename="${fileName}"`,
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
  };
  return ok(new Response(reader.download(), { headers }));
}

/** Whether an operator has given up on it. Its status stays `dead`. */
export async function isDiscarded({ db }: Context, request: StoredRequest): Promise<boolean> {
  if (request.status !== "dead") return false;
  return Boolean((await db.first(selectAvailability(request.seq)))?.isDiscarded);
}
