import { sql } from "drizzle-orm";
import type { Context } from "../engine/context.ts";
import type { RequestStatus } from "../formats/request.ts";
import { withoutTenant } from "../formats/tenant.ts";
import { insertNewRequests, keptHeaders, type NewRequest } from "../payload/new-requests.ts";
import { type Answer, replyPayload } from "../payload/reply.ts";
import { each, type Statement } from "../platform/database.ts";
import type { DeliveryWithBody } from "./deliveries.ts";

/** A 2xx answer as a request of its destination's reply source, if there is one. */
export function replyRequestOf(
  context: Context,
  delivery: DeliveryWithBody,
  answer: Answer,
): NewRequest | undefined {
  const name = context.config.replySources.get(delivery.destination);
  const source = name && context.config.sources.get(name);
  if (!source) return undefined;
  const { tenant } = delivery;
  const call = { ...delivery, orderKey: withoutTenant(delivery.orderKey, tenant) };
  const payload = replyPayload(call, answer, source.items);
  return {
    ...payload,
    layout: { ...payload.layout, ...(delivery.subject && { subject: delivery.subject }) },
    id: context.newId(),
    source: name,
    tenant,
    receivedAt: context.now(),
    sizeBytes: new TextEncoder().encode(payload.text).length,
    headers: keptHeaders(source, answer.headers),
    idempotencyKey: delivery.key,
    bodyHash: null,
  };
}

/**
 * Goes into the transaction that records the deliveries. A delivery's key is its reply's
 * Idempotency-Key, so the reply to a resend is stored only if the first `failed`, or is sure to.
 */
export function storeReplies(context: Context, replies: readonly NewRequest[]): Statement[] {
  if (replies.length === 0) return [];
  const given = each(replies.map(({ source, idempotencyKey }) => [source, idempotencyKey]));
  const holders = sql`
    SELECT request.seq, request.id, request.idempotency_key
    FROM ${given} AS given
    CROSS JOIN sluice_requests AS request
      ON request.source = given.value ->> 0 AND request.idempotency_key = given.value ->> 1`;
  const freeKeys = sql`
    UPDATE sluice_requests
    SET idempotency_key = NULL
    WHERE seq IN (SELECT seq FROM (${holders})) 
      AND (status = 'failed' OR layout ->> 'fault' IS NOT NULL)`;
  const link = sql`
    UPDATE sluice_deliveries
    SET reply_request_id = reply.id
    FROM (${holders}) AS reply
    WHERE sluice_deliveries.key = reply.idempotency_key`;
  return [freeKeys, ...insertNewRequests(context, replies), link];
}

export function selectReplies(
  requestIds: readonly string[],
): Statement<{ requestId: string; source: string; status: RequestStatus }> {
  return sql`
    SELECT id AS requestId, source, status
    FROM sluice_requests
    WHERE id IN (SELECT value FROM ${each(requestIds)})`;
}
