import { z } from "zod";
import { isoTime, timeInWords } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import { BODY_FORMATS, DELIVERY_STATUSES, METHODS } from "../formats/delivery.ts";
import { ERASED_MESSAGE } from "../formats/erasure.ts";
import { REQUEST_STATUSES } from "../formats/request.ts";
import { withoutTenant } from "../formats/tenant.ts";
import { findEndpoint } from "./call.ts";
import { type StoredDelivery, selectDeliveriesOfRequest, selectMarks } from "./deliveries.ts";
import { type DestinationState, selectDestinationStates, stateIn } from "./destinations.ts";
import { selectBlockers } from "./order.ts";
import { selectReplies } from "./replies.ts";

/** In one receipt or trace. Each may carry twenty replies. */
export const MAX_SHOWN_DELIVERIES = 100;

export const holdSchema = z.object({
  code: z.enum(["paused", "not_configured", "backed_off"]),
  detail: z.string(),
});

export type Hold = z.infer<typeof holdSchema>;

export const deliverySchema = z.object({
  key: z.string().describe("The Idempotency-Key of every call."),
  destination: z.string(),
  name: z.string().nullable(),
  method: z.enum(METHODS),
  path: z.string().nullable().describe("The path and query that follow the destination's URL."),
  format: z.enum(BODY_FORMATS).describe("Of the body."),
  orderKey: z.string().nullable(),
  status: z.enum(DELIVERY_STATUSES),
  marked: z
    .object({ at: z.iso.datetime(), by: z.string().nullable().describe("Null in a receipt.") })
    .nullable()
    .describe("It is `delivered` because an operator marked it so, and not because of a call."),
  blockedBy: z
    .object({ key: z.string(), status: z.enum(DELIVERY_STATUSES) })
    .nullable()
    .describe("The earlier delivery of its order key that has to finish first."),
  replacedBy: z
    .string()
    .nullable()
    .describe("The key of the newer delivery for which Sluice dropped it. It is `discarded`."),
  reply: z
    .object({ requestId: z.string(), source: z.string(), status: z.enum(REQUEST_STATUSES) })
    .nullable()
    .describe("The request as which its reply is stored, if its destination has `replies`."),
  source: z.string().nullable(),
  tenant: z.string().optional(),
  requestId: z.string().nullable().describe("Null for an alert."),
  index: z.int().nullable().describe("The position of the item that asked for the call."),
  createdAt: z.iso.datetime(),
  nextAttemptAt: z.iso.datetime().nullable(),
  finishedAt: z.iso.datetime().nullable(),
  erasedAt: z.iso.datetime().optional().describe("When its path, body and answers were erased."),
  held: holdSchema.nullable().describe("Why its destination is not being called."),
  attempts: z.array(
    z.object({
      number: z.int(),
      at: z.iso.datetime(),
      status: z.int().nullable().describe("The HTTP status. Null if no answer came."),
      durationMs: z.number().nullable(),
      reply: z
        .string()
        .nullable()
        .describe("The start of the answer's body, unless that is stored as a request."),
      error: z.string().nullable(),
    }),
  ),
});

export type Delivery = z.infer<typeof deliverySchema>;

/** One page, in the order of their items. `after` is the item index and seq of the last one shown. */
export async function deliveriesOfRequest(
  context: Context,
  requestSeq: number,
  after: readonly number[] = [],
): Promise<{ deliveries: Delivery[]; nextDeliveriesAfter?: string }> {
  const found = await context.db.all(
    selectDeliveriesOfRequest(requestSeq, after, MAX_SHOWN_DELIVERIES + 1),
  );
  const rows = found.slice(0, MAX_SHOWN_DELIVERIES);
  const last = found.length > rows.length ? rows.at(-1) : undefined;
  // A sender can read its receipt, and is not told who the operators are.
  const deliveries = (await showDeliveries(context, rows)).map((delivery) => ({
    ...delivery,
    marked: delivery.marked && { ...delivery.marked, by: null },
  }));
  return { deliveries, ...(last && { nextDeliveriesAfter: `${last.itemIndex}-${last.seq}` }) };
}

/** Stored rows in the shape of the API. */
export async function showDeliveries(
  context: Context,
  rows: readonly StoredDelivery[],
): Promise<Delivery[]> {
  const names = new Set(rows.filter(isWaiting).map(({ destination }) => destination));
  const holds = new Map<string, Hold | null>();
  const blockers = new Map<string, Delivery["blockedBy"]>();
  if (names.size > 0) {
    const [found, ...states] = await context.db.batch([
      selectBlockers(rows.filter(({ blocked }) => blocked).map(({ key }) => key)),
      ...selectDestinationStates(),
    ]);
    for (const { blockedKey, ...blocker } of found) blockers.set(blockedKey, blocker);
    for (const name of names) holds.set(name, await holdOf(context, name, stateIn(states, name)));
  }
  const replyIds = rows.flatMap(({ replyRequestId }) => replyRequestId ?? []);
  const delivered = rows.flatMap(({ key, status }) => (status === "delivered" ? key : []));
  const [replies, marks] =
    replyIds.length + delivered.length > 0
      ? await context.db.batch([selectReplies(replyIds), selectMarks(delivered)])
      : [[], []];
  const marked = new Map(marks.map(({ key, at, by }) => [key, { at: isoTime(at), by }]));
  return rows.map((row) => ({
    key: row.key,
    destination: row.destination,
    name: row.name,
    method: row.method,
    path: row.path,
    format: row.format,
    orderKey: withoutTenant(row.orderKey, row.tenant),
    status: row.status,
    marked: marked.get(row.key) ?? null,
    blockedBy: blockers.get(row.key) ?? null,
    replacedBy: row.replacedBy,
    reply: replies.find(({ requestId }) => requestId === row.replyRequestId) ?? null,
    source: row.source,
    ...(row.tenant && { tenant: row.tenant }),
    requestId: row.requestId,
    index: row.itemIndex,
    createdAt: isoTime(row.createdAt),
    nextAttemptAt: row.status === "retrying" && !row.blocked ? isoTime(row.notBefore) : null,
    finishedAt: isoTime(row.finishedAt),
    ...(row.erasedAt !== null && { erasedAt: isoTime(row.erasedAt) }),
    held: isWaiting(row) ? (holds.get(row.destination) ?? null) : null,
    attempts: row.attempts.map((attempt) => ({
      ...attempt,
      at: isoTime(attempt.at),
      // With neither a status nor an error, it would look like a call in flight.
      ...(row.erasedAt !== null && attempt.status === null && { error: ERASED_MESSAGE }),
    })),
  }));
}

function isWaiting({ status }: StoredDelivery): boolean {
  return status === "queued" || status === "retrying";
}

/** Why a destination is not being called, if it is not. */
export async function holdOf(
  context: Context,
  name: string,
  { paused, breaker }: DestinationState,
): Promise<Hold | null> {
  if (paused) return { code: "paused", detail: "An operator has paused the destination." };
  const endpoint = await findEndpoint(context, name);
  if (!endpoint.ok) return { code: "not_configured", detail: endpoint.detail };
  if (breaker.downSince === null) return null;
  const probeAt = timeInWords(Math.max(breaker.notBefore, context.now()));
  const since = timeInWords(breaker.downSince);
  const detail = `Backed off since ${since}, with no probe before ${probeAt}. ${breaker.reason}`;
  return { code: "backed_off", detail };
}
