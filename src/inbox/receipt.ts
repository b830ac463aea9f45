import { z } from "zod";
import { isoTime, SECOND_MS } from "../base/time.ts";
import type { Context } from "../engine/context.ts";
import { OUTCOMES, type Outcome, REJECTION_CODES } from "../formats/outcomes.ts";
import { ATTEMPT_OUTCOMES, isFinal, REQUEST_STATUSES } from "../formats/request.ts";
import { deliveriesOfRequest, deliverySchema } from "../outbox/show-deliveries.ts";
import { selectRejections } from "./items.ts";
import type { StoredRequest } from "./requests.ts";
import { showSnapshot, snapshotSchema } from "./snapshot/show.ts";
import { type LocatedRequest, locateRequest } from "./spool/locate.ts";
import { isOutOfAttempts } from "./state.ts";

/** Errors in one receipt. `errorsAfter` reaches the rest. */
export const MAX_RECEIPT_ERRORS = 1000;

/** The longest `Prefer: wait`. Its polls stay within the free plan's 50 calls. */
export const MAX_WAIT_SECONDS = 30;

const FIRST_POLL_MS = 50;
const LONGEST_POLL_MS = SECOND_MS;

const count = z.int().nonnegative();

function byOutcome<Value>(make: (outcome: Outcome) => Value): Record<Outcome, Value> {
  const entries = OUTCOMES.map((outcome) => [outcome, make(outcome)]);
  return Object.fromEntries(entries) as Record<Outcome, Value>;
}

export const rejectionSchema = z.object({
  code: z.enum(REJECTION_CODES),
  pointer: z.string().nullable(),
  message: z.string(),
});

/** A request as lists show it. */
export const requestSchema = z.object({
  requestId: z.uuid(),
  source: z.string(),
  tenant: z.string().optional().describe("If its source has tenants."),
  status: z.enum(REQUEST_STATUSES),
  receivedAt: z.iso.datetime(),
  finishedAt: z.iso.datetime().nullable(),
  nextAttemptAt: z.iso.datetime().nullable(),
  counts: z.object({ received: count, ...byOutcome(() => count), pending: count }),
  snapshot: snapshotSchema.optional().describe("Once a request of a snapshot source has begun."),
  attempts: z.array(
    z.object({
      number: z.int(),
      at: z.iso.datetime(),
      outcome: z.enum(ATTEMPT_OUTCOMES),
      error: z.string().nullable(),
    }),
  ),
});

/** A sender reads these too, so they tell neither who made a repair nor the text of an edit. */
const repairFields = {
  isEdited: z.boolean().optional().describe("An operator's edit stands in the item's place."),
  isDue: z.boolean().optional().describe("It is queued to run again. The error is its last run's."),
  isDiscarded: z.boolean().optional().describe("An operator has given up on it."),
};

export const receiptSchema = requestSchema
  .extend({
    errors: z.array(z.object({ index: count, ...rejectionSchema.shape, ...repairFields })),
    deliveries: z.array(deliverySchema),
    isSpooled: z.literal(true).optional().describe("It is held in the bucket until D1 takes it."),
    nextDeliveriesAfter: z
      .string()
      .optional()
      .describe("If it has more deliveries than these: the `deliveriesAfter` that lists the next."),
    replyTo: z
      .object({ key: z.string() })
      .optional()
      .describe("The delivery that it answers, if it is a destination's reply."),
  })
  .meta({ id: "Receipt" });

export type RequestSummary = z.infer<typeof requestSchema>;
export type Receipt = z.infer<typeof receiptSchema>;

export function summarise(request: StoredRequest): RequestSummary {
  const outcomes = byOutcome((outcome) => request.counts[outcome] ?? 0);
  const willRetry = request.status === "retrying" && !isOutOfAttempts(request);
  return {
    requestId: request.id,
    source: request.source,
    ...(request.tenant && { tenant: request.tenant }),
    status: request.status,
    receivedAt: isoTime(request.receivedAt),
    finishedAt: isoTime(request.finishedAt),
    nextAttemptAt: isoTime(willRetry ? request.notBefore : null),
    counts: {
      received: request.itemCount,
      ...outcomes,
      pending: request.itemCount - request.cursor,
    },
    ...(request.snapshot && { snapshot: showSnapshot(request.snapshot) }),
    attempts: request.attempts.map((attempt) => ({ ...attempt, at: isoTime(attempt.at) })),
  };
}

/** Where a receipt's two lists go on from. */
interface ReceiptPage {
  errorsAfter?: number;
  deliveriesAfter?: readonly number[];
}

export async function receiptOf(
  context: Context,
  request: LocatedRequest,
  { errorsAfter = -1, deliveriesAfter }: ReceiptPage = {},
): Promise<Receipt> {
  if (request.isSpooled)
    return { ...summarise(request), errors: [], deliveries: [], isSpooled: true };
  const rejections = request.counts.rejected
    ? await context.db.all(selectRejections(request.seq, errorsAfter, MAX_RECEIPT_ERRORS))
    : [];
  const errors = rejections.map(({ isEdited, isDue, isDiscarded, ...error }) => ({
    ...error,
    ...(isEdited && { isEdited: true }),
    ...(isDue && { isDue: true }),
    ...(isDiscarded && { isDiscarded: true }),
  }));
  const { replyTo } = request.layout;
  return {
    ...summarise(request),
    errors,
    ...(await deliveriesOfRequest(context, request.seq, deliveriesAfter)),
    ...(replyTo && { replyTo: { key: replyTo } }),
  };
}

/** The request once it is final, or as it stands when the time is up. */
export async function awaitFinal(
  context: Context,
  request: LocatedRequest,
  waitSeconds: number,
): Promise<LocatedRequest> {
  let latest = request;
  let leftMs = Math.min(waitSeconds, MAX_WAIT_SECONDS) * SECOND_MS;
  for (let pollMs = FIRST_POLL_MS; leftMs > 0 && !isFinal(latest.status); pollMs *= 2) {
    const pauseMs = Math.min(pollMs, LONGEST_POLL_MS, leftMs);
    await context.sleep(pauseMs);
    leftMs -= pauseMs;
    latest = (await locateRequest(context, request.id)) ?? latest;
  }
  return latest;
}
