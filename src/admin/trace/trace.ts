import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import { MAX_IDENTIFIER_CHARS } from "../../base/limits.ts";
import type { Context } from "../../engine/context.ts";
import type { Place } from "../../formats/stamp.ts";
import { receiptSchema, requestSchema, summarise } from "../../inbox/receipt.ts";
import { listSources, type StoredRequest, selectRequests } from "../../inbox/requests.ts";
import { rowTraceSchema } from "../rows/trace-row.ts";
import { arrivalSchema, ledgerEntrySchema, showArrivals, showLedgerEntry } from "./arrivals.ts";
import { findInSpool } from "./find-in-spool.ts";
import { MAX_MATCHES, type Match, matchSchema, selectMatches, showMatch } from "./match-ids.ts";
import { readNamedRows } from "./named-rows.ts";
import { readReplyOrigins, replyOriginSchema } from "./reply-origins.ts";
import { type EventRow, type ItemRow, selectEventsOfPruned, selectItems } from "./sql.ts";

/** Arrivals in one page. Each carries its request's attempts and its deliveries. */
const MAX_ARRIVALS = 100;

/** Entries of the ledger with one event id. A request's id for all its items makes one for each. */
const MAX_PRUNED = 100;

const identifier = z.string().min(1).max(MAX_IDENTIFIER_CHARS).optional();

export const traceInputSchema = z.object({
  source: z.string().optional().describe("Default: every source."),
  eventId: identifier,
  entity: identifier.describe("An entity key, as the source's `event.entity` selects it."),
  requestId: identifier.describe("Or its first eight characters."),
  q: identifier.describe(
    "An event id, an entity key, or the start of a requestId, delivery key or replay id.",
  ),
  cursor: z
    .string()
    .regex(/^\d{1,16}\.\d{1,15}$/, "Pass the `nextCursor` of the page before")
    .optional(),
  limit: z.coerce.number().int().min(1).max(MAX_ARRIVALS).optional().describe("Default: the most."),
});

const BOUNDED_LISTS = ["rows", "pruned", "matches", "request"] as const;

export const traceSchema = z
  .object({
    request: requestSchema
      .extend({ replyTo: replyOriginSchema, isSpooled: receiptSchema.shape.isSpooled })
      .nullable()
      .describe("The request, if one was searched for."),
    arrivals: z.array(arrivalSchema).describe("In receipt order."),
    rows: z
      .array(rowTraceSchema)
      .describe("Those that this page's arrivals name, as they stand now. A long text is cut."),
    pruned: z.array(ledgerEntrySchema).describe("Ledger entries that have outlived their request."),
    matches: z
      .array(matchSchema)
      .describe("Other things whose id starts with the text that was searched for, newest first."),
    incomplete: z
      .array(z.enum(BOUNDED_LISTS))
      .describe("The lists that may lack entries, and `request` if the bucket could not be asked."),
    nextCursor: z.string().nullable(),
  })
  .meta({ id: "Trace" });

type TraceInput = z.infer<typeof traceInputSchema>;
export type Trace = z.infer<typeof traceSchema>;

interface Found {
  items: ItemRow[];
  request: StoredRequest | undefined;
  pruned: EventRow[];
  matches: Match[];
  hasMoreMatches: boolean;
}

/** Every arrival of an event, of an entity's events, or of a request's remembered items. */
export async function trace(context: Context, input: TraceInput): Promise<Result<Trace>> {
  const { q, limit = MAX_ARRIVALS } = input;
  if ([q, input.eventId, input.entity, input.requestId].filter(Boolean).length !== 1) {
    return refuse("invalid_request", "Give exactly one of eventId, entity, requestId and q.");
  }
  const spooled = await findInSpool(context, (input.requestId ?? q ?? "").trim().toLowerCase());
  const wanted = input.source?.trim().toLowerCase();
  if (typeof spooled === "object" && (!wanted || wanted === spooled.source)) {
    const request = { ...summarise(spooled), replyTo: null, isSpooled: true } as const;
    const lists = { arrivals: [], rows: [], pruned: [], matches: [], incomplete: [] };
    return ok({ request, ...lists, nextCursor: null });
  }
  const sources = await sourcesToSearch(context, input.source);
  if (!sources.ok) return sources;
  const exact = await search(context, sources.value, input);
  const whole = wholeIdOf(exact);
  const found = whole
    ? await search(context, sources.value, { ...input, [q ? "q" : "requestId"]: whole })
    : exact;

  const { items, request, pruned, matches } = found;
  const { arrivals, namings, count } = await showArrivals(context, items.slice(0, limit));
  const [origins, { rows, isWhole }] = await Promise.all([
    readReplyOrigins(context.db, request ? [request] : []),
    readNamedRows(context, namings),
  ]);
  const isCut = {
    rows: !isWhole,
    pruned: pruned.length > MAX_PRUNED,
    matches: found.hasMoreMatches,
    request: spooled === "unknown" && !request,
  };
  const last = items.length > count ? items[count - 1] : undefined;
  return ok({
    request: request ? { ...summarise(request), replyTo: origins.get(request.id) ?? null } : null,
    arrivals,
    rows,
    pruned: pruned.slice(0, MAX_PRUNED).map(showLedgerEntry),
    matches: matches.filter(({ id }) => id !== request?.id),
    incomplete: BOUNDED_LISTS.filter((list) => isCut[list]),
    nextCursor: last ? `${last.requestSeq}.${last.itemIndex}` : null,
  });
}

/** One call to D1. Each list is read one past its limit, which shows whether there is more. */
async function search(context: Context, sources: string[], input: TraceInput): Promise<Found> {
  const { q, source, limit = MAX_ARRIVALS, cursor } = input;
  const { eventId = q?.trim(), entity = q?.trim() } = input;
  const requestId = (input.requestId ?? q)?.trim().toLowerCase();
  const [items, named, pruned, matches] = await context.db.batch([
    selectItems({ sources, eventId, entity, requestId }, placeAt(cursor), limit + 1),
    selectRequests(requestId ? [requestId] : []),
    selectEventsOfPruned(eventId && !cursor ? sources : [], eventId ?? "", MAX_PRUNED + 1),
    selectMatches(requestId),
  ]);
  const isWanted = (match: Match): boolean =>
    (q !== undefined || match.kind === "request") &&
    (!source?.trim() || sources.includes(match.source ?? ""));
  return {
    items,
    request: named.find((request) => sources.includes(request.source)),
    pruned,
    matches: matches.slice(0, MAX_MATCHES).map(showMatch).filter(isWanted),
    hasMoreMatches: matches.length > MAX_MATCHES,
  };
}

/** The one id that a prefix stands for. What matches exactly comes first, so a prefix hides nothing. */
function wholeIdOf({ items, request, pruned, matches, hasMoreMatches }: Found): string | undefined {
  const hasExactMatch = items.length + pruned.length > 0 || request !== undefined;
  return hasExactMatch || hasMoreMatches || matches.length > 1 ? undefined : matches[0]?.id;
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
