import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import { MAX_IDENTIFIER_CHARS } from "../../base/limits.ts";
import { isoTime } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import { OUTCOMES, type Rejection } from "../../formats/outcomes.ts";
import type { Place } from "../../formats/stamp.ts";
import { rejectionSchema, requestSchema, summarise } from "../../inbox/receipt.ts";
import {
  listSources,
  type StoredRequest,
  selectRequests,
  selectRequestsAt,
} from "../../inbox/requests.ts";
import { deliverySchema } from "../../outbox/show-deliveries.ts";
import { deliveriesOfItems } from "../deliveries/queries.ts";
import { rowKeySchema, showRowId } from "../rows/show-rows.ts";
import { readReplyOrigins, replyOriginSchema } from "./reply-origins.ts";
import {
  type EarlierOutcome,
  type EventRow,
  type ItemRow,
  selectEventsOf,
  selectEventsOfPruned,
  selectItems,
} from "./sql.ts";

/** Arrivals in one page. Each carries its request's attempts and its deliveries. */
const MAX_ARRIVALS = 100;

const identifier = z.string().min(1).max(MAX_IDENTIFIER_CHARS).optional();

export const traceInputSchema = z.object({
  source: z.string().optional().describe("Default: every source."),
  eventId: identifier,
  entity: identifier.describe("An entity key, as the source's `event.entity` selects it."),
  requestId: identifier,
  q: identifier.describe("An event id, an entity key or a requestId, whichever it is."),
  cursor: z
    .string()
    .regex(/^\d{1,15}\.\d{1,15}$/, "Pass the `nextCursor` of the page before")
    .optional(),
  limit: z.coerce.number().int().min(1).max(MAX_ARRIVALS).optional().describe("Default: the most."),
});

const ledgerEntrySchema = z.object({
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

const arrivalSchema = z.object({
  source: z.string(),
  requestId: z.string(),
  index: z.int(),
  receivedAt: z.iso.datetime(),
  eventId: z.string().nullable(),
  eventType: z.string().nullable(),
  entity: z.string().nullable(),
  ...runSchema.shape,
  attempts: requestSchema.shape.attempts.describe("Those of its request."),
  earlier: z.array(runSchema).describe("Its outcomes before it was woken or retried."),
  tie: z.boolean().describe("It met other content at an equal version. Receipt order decided."),
  flagged: z.array(z.string()).nullable().describe("A `once` key that was used for other effects."),
  waitsFor: rowKeySchema.extend({ until: z.iso.datetime().nullable() }).nullable(),
  edited: z.boolean(),
  discardedAt: z.iso.datetime().nullable(),
  ledger: ledgerEntrySchema.nullable(),
  deliveries: z.array(deliverySchema),
  replyTo: replyOriginSchema,
});

export const traceSchema = z
  .object({
    request: requestSchema
      .extend({ replyTo: replyOriginSchema })
      .nullable()
      .describe("The request, if one was searched for."),
    arrivals: z.array(arrivalSchema).describe("In receipt order."),
    pruned: z.array(ledgerEntrySchema).describe("Ledger entries that have outlived their request."),
    nextCursor: z.string().nullable(),
  })
  .meta({ id: "Trace" });

type TraceInput = z.infer<typeof traceInputSchema>;
export type Trace = z.infer<typeof traceSchema>;
export type Arrival = z.infer<typeof arrivalSchema>;

/** Every arrival of an event, of an entity's events, or of a request's remembered items. */
export async function trace(context: Context, input: TraceInput): Promise<Result<Trace>> {
  const { q, limit = MAX_ARRIVALS, cursor } = input;
  if ([q, input.eventId, input.entity, input.requestId].filter(Boolean).length !== 1) {
    return refuse("invalid_request", "Give exactly one of eventId, entity, requestId and q.");
  }
  const sources = await sourcesToSearch(context, input.source);
  if (!sources.ok) return sources;
  const { eventId = q?.trim(), entity = q?.trim() } = input;
  const requestId = (input.requestId ?? q)?.trim().toLowerCase();
  const search = { sources: sources.value, eventId, entity, requestId };

  const [found, named, pruned] = await context.db.batch([
    selectItems(search, placeAt(cursor), limit + 1),
    selectRequests(requestId ? [requestId] : []),
    selectEventsOfPruned(eventId && !cursor ? sources.value : [], eventId ?? "", limit),
  ]);
  const request = named.find(({ source }) => sources.value.includes(source));
  const last = found.length > limit ? found[limit - 1] : undefined;
  const origins = await readReplyOrigins(context.db, named);
  return ok({
    request: request ? { ...summarise(request), replyTo: origins.get(request.id) ?? null } : null,
    arrivals: await showArrivals(context, found.slice(0, limit)),
    pruned: pruned.map(showLedgerEntry),
    nextCursor: last ? `${last.requestSeq}.${last.itemIndex}` : null,
  });
}

/** A source that was removed from the code can still be searched. */
async function sourcesToSearch(context: Context, wanted?: string): Promise<Result<string[]>> {
  const all = [...new Set([...context.config.sources.keys(), ...(await listSources(context.db))])];
  const name = wanted?.trim().toLowerCase();
  if (!name) return ok(all);
  if (all.includes(name)) return ok([name]);
  return refuse("unknown_source", `No source has this name. The sources are: ${all.join(", ")}.`);
}

function placeAt(cursor = "0.0"): Place {
  const [requestSeq = 0, itemIndex = 0] = cursor.split(".").map(Number);
  return { requestSeq, itemIndex };
}

async function showArrivals(context: Context, items: readonly ItemRow[]): Promise<Arrival[]> {
  if (items.length === 0) return [];
  const [requestRows, events] = await context.db.batch([
    selectRequestsAt(items.map(({ requestSeq }) => requestSeq)),
    selectEventsOf(items),
  ]);
  const requests = new Map(requestRows.map((request) => [request.seq, request]));
  const deliveries = await deliveriesOfItems(context, items);
  const origins = await readReplyOrigins(context.db, requestRows);
  return items.flatMap((item) => {
    const request = requests.get(item.requestSeq);
    // It was pruned between the two reads.
    if (!request) return [];
    const entry = events.find((e) => e.source === item.source && e.eventKey === item.eventKey);
    return {
      ...showItem(item, request),
      replyTo: origins.get(request.id) ?? null,
      ledger: entry ? showLedgerEntry(entry) : null,
      deliveries: deliveries.filter(
        (d) => d.requestId === request.id && d.index === item.itemIndex,
      ),
    };
  });
}

function showItem(
  item: ItemRow,
  request: StoredRequest,
): Omit<Arrival, "ledger" | "deliveries" | "replyTo"> {
  const { requestId, receivedAt, attempts } = summarise(request);
  const until = isoTime(item.deadlineAt);
  return {
    source: item.source,
    requestId,
    index: item.itemIndex,
    receivedAt,
    eventId: item.eventId,
    eventType: item.eventType,
    entity: item.entity,
    ...showRun({ ...item, at: item.processedAt }),
    attempts,
    earlier: (JSON.parse(item.history) as EarlierOutcome[]).map(showRun),
    tie: item.tie === 1,
    flagged: item.flagged === null ? null : (JSON.parse(item.flagged) as string[]),
    waitsFor: item.waitsFor === null ? null : { ...showRowId(item.waitsFor), until },
    edited: item.edited === 1,
    discardedAt: isoTime(item.discardedAt),
  };
}

function showRun(run: EarlierOutcome): z.infer<typeof runSchema> {
  const { at, attempt, outcome, code, pointer, message } = run;
  const error: Rejection | null = code && { code, pointer, message: message ?? "" };
  return { processedAt: isoTime(at), attempt, outcome, error };
}

function showLedgerEntry(entry: EventRow): z.infer<typeof ledgerEntrySchema> {
  const { source, requestId, itemIndex: index, outcome } = entry;
  return { source, requestId, index, outcome, processedAt: isoTime(entry.processedAt) };
}
