import { z } from "zod";
import { isoTime } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import { OUTCOMES, type Rejection } from "../../formats/outcomes.ts";
import { listWithoutTenant } from "../../formats/tenant.ts";
import { KEPT_OUTCOMES } from "../../inbox/items.ts";
import { rejectionSchema, requestSchema, summarise } from "../../inbox/receipt.ts";
import { type StoredRequest, selectRequestsAt } from "../../inbox/requests.ts";
import { deliverySchema, MAX_SHOWN_DELIVERIES } from "../../outbox/show-deliveries.ts";
import { deliveriesOfItems } from "../deliveries/queries.ts";
import { rowKeySchema, showRowId } from "../rows/show-rows.ts";
import type { Naming } from "./named-rows.ts";
import {
  MAX_READ_EDIT_CHARS,
  MAX_SHOWN_TEXT_CHARS,
  readContents,
  TEXT_STATES,
} from "./read-contents.ts";
import { readReplyOrigins, replyOriginSchema } from "./reply-origins.ts";
import {
  type EarlierOutcome,
  type EventRow,
  type ItemDetails,
  type ItemRow,
  selectDetails,
  selectEventsOf,
} from "./sql.ts";

export const ledgerEntrySchema = z.object({
  source: z.string(),
  requestId: z.string().describe("With `index`, the copy of the event that took effect."),
  index: z.int(),
  outcome: z.enum(OUTCOMES),
  processedAt: z.iso.datetime(),
});

const runSchema = z.object({
  processedAt: z.iso.datetime(),
  attempt: z.int(),
  outcome: z.enum(OUTCOMES),
  error: rejectionSchema.nullable(),
});

export const arrivalSchema = z.object({
  source: z.string(),
  tenant: z.string().optional(),
  requestId: z.string(),
  index: z.int(),
  receivedAt: z.iso.datetime(),
  eventId: z.string().nullable(),
  eventType: z.string().nullable(),
  entity: z.string().nullable(),
  text: z
    .string()
    .nullable()
    .describe(`What it said, or its edit: up to ${MAX_SHOWN_TEXT_CHARS} characters.`),
  textState: z
    .enum(TEXT_STATES)
    .describe("`unread` means that this page did not open its payload. Ask for the item itself."),
  ...runSchema.shape,
  attempts: requestSchema.shape.attempts.describe("Those of its request."),
  earlier: z.array(runSchema).describe("Its outcomes before it was woken or retried."),
  mayLackEarlier: z.boolean().describe(`Only the last ${KEPT_OUTCOMES} of \`earlier\` are kept.`),
  tie: z.boolean().describe("It met other content at an equal version. Receipt order decided."),
  flagged: z.array(z.string()).nullable().describe("A `once` key that was used for other effects."),
  waitsFor: rowKeySchema.extend({ until: z.iso.datetime().nullable() }).nullable(),
  edited: z.boolean(),
  discardedAt: z.iso.datetime().nullable(),
  ledger: ledgerEntrySchema.nullable(),
  deliveries: z.array(deliverySchema),
  deliveryCount: z.int().describe(`\`deliveries\` has up to ${MAX_SHOWN_DELIVERIES} of them.`),
  replyTo: replyOriginSchema,
});

export type Arrival = z.infer<typeof arrivalSchema>;

interface ShownArrivals {
  /** One for each item that was dealt with. Undefined if its request has just been pruned. */
  arrivals: (Arrival | undefined)[];
  namings: Naming[];
}

export async function showArrivals(
  context: Context,
  found: readonly ItemRow[],
): Promise<ShownArrivals> {
  if (found.length === 0) return { arrivals: [], namings: [] };
  const [requestRows, events, details] = await context.db.batch([
    selectRequestsAt(found.map(({ requestSeq }) => requestSeq)),
    selectEventsOf(found),
    selectDetails(found, MAX_READ_EDIT_CHARS),
  ]);
  const requests = new Map(requestRows.map((request) => [request.seq, request]));
  const count = countThatFit(details);
  const items = found.slice(0, count).flatMap((item, at) => {
    const [request, detail] = [requests.get(item.requestSeq), details[at]];
    return request && detail
      ? { ...item, ...detail, isPruned: detail.isPruned === 1, request, position: at }
      : [];
  });
  const [deliveries, origins, contents] = await Promise.all([
    deliveriesOfItems(context, items),
    readReplyOrigins(context.db, requestRows),
    readContents(context, items),
  ]);
  const arrivals = items.map(({ request, ...item }, at): Arrival => {
    const entry = events.find((e) => e.source === item.source && e.eventKey === item.eventKey);
    return {
      ...showItem(item, request),
      text: contents[at]?.text ?? null,
      textState: contents[at]?.textState ?? "unread",
      edited: item.edit !== null,
      ledger: entry ? showLedgerEntry(entry) : null,
      deliveries: deliveries.filter(
        (d) => d.requestId === request.id && d.index === item.itemIndex,
      ),
      deliveryCount: item.deliveryCount,
      replyTo: origins.get(request.id) ?? null,
    };
  });
  const namings = items.map(({ source, entity, outcome, request }, at) => ({
    source,
    tenant: request.tenant,
    entity,
    actions:
      contents[at]?.actions ?? (outcome === "rejected" || outcome === "ignored" ? [] : undefined),
  }));
  const byPosition = new Map(items.map(({ position }, at) => [position, arrivals[at]]));
  return { arrivals: Array.from({ length: count }, (_, at) => byPosition.get(at)), namings };
}

/** A page ends before the item whose deliveries would not all fit, unless that is its first. */
function countThatFit(details: readonly ItemDetails[]): number {
  let deliveries = 0;
  const fitting = details.filter(({ deliveryCount }) => {
    deliveries += deliveryCount;
    return deliveries <= MAX_SHOWN_DELIVERIES;
  });
  return Math.max(fitting.length, 1);
}

type ReadElsewhere =
  "text" | "textState" | "edited" | "ledger" | "deliveries" | "deliveryCount" | "replyTo";

function showItem(item: ItemRow, request: StoredRequest): Omit<Arrival, ReadElsewhere> {
  const { requestId, receivedAt, attempts } = summarise(request);
  const until = isoTime(item.deadlineAt);
  const earlier = (JSON.parse(item.history) as EarlierOutcome[]).map(showRun);
  return {
    source: item.source,
    ...(request.tenant && { tenant: request.tenant }),
    requestId,
    index: item.itemIndex,
    receivedAt,
    eventId: item.eventId,
    eventType: item.eventType,
    entity: item.entity,
    ...showRun({ ...item, at: item.processedAt }),
    attempts,
    earlier,
    mayLackEarlier: earlier.length >= KEPT_OUTCOMES,
    tie: item.tie === 1,
    flagged: item.flagged === null ? null : listWithoutTenant(item.flagged),
    waitsFor: item.waitsFor === null ? null : { ...showRowId(item.waitsFor), until },
    discardedAt: isoTime(item.discardedAt),
  };
}

function showRun(run: EarlierOutcome): z.infer<typeof runSchema> {
  const { at, attempt, outcome, code, pointer, message } = run;
  const error: Rejection | null = code && { code, pointer, message: message ?? "" };
  return { processedAt: isoTime(at), attempt, outcome, error };
}

export function showLedgerEntry(entry: EventRow): z.infer<typeof ledgerEntrySchema> {
  const { source, requestId, itemIndex: index, outcome } = entry;
  return { source, requestId, index, outcome, processedAt: isoTime(entry.processedAt) };
}
