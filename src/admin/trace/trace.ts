import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import { MAX_IDENTIFIER_CHARS } from "../../base/limits.ts";
import type { Context } from "../../engine/context.ts";
import type { Place } from "../../formats/stamp.ts";
import { receiptSchema, requestSchema, summarise } from "../../inbox/receipt.ts";
import { inDatabaseOf } from "../../tenants/databases.ts";
import { askEvery, databasesFor, unreachableFields } from "../databases.ts";
import { tenantSchema } from "../page.ts";
import { rowTraceSchema } from "../rows/trace-row.ts";
import { arrivalSchema, ledgerEntrySchema, showArrivals, showLedgerEntry } from "./arrivals.ts";
import { findInSpool } from "./find-in-spool.ts";
import { matchSchema } from "./match-ids.ts";
import { MAX_NAMED_ROWS, readNamedRows } from "./named-rows.ts";
import { readReplyOrigins, replyOriginSchema } from "./reply-origins.ts";
import { type Found, find, MAX_PRUNED, type Search } from "./search.ts";

/** Arrivals in one page. Each carries its request's attempts and its deliveries. */
const MAX_ARRIVALS = 100;

const identifier = z.string().min(1).max(MAX_IDENTIFIER_CHARS).optional();

export const traceInputSchema = z.object({
  source: z.string().optional().describe("Default: every source."),
  tenant: tenantSchema.optional(),
  eventId: identifier,
  entity: identifier.describe("An entity key, as the source's `event.entity` selects it."),
  requestId: identifier.describe("Or its first eight characters."),
  q: identifier.describe(
    "An event id, an entity key, or the start of a requestId, delivery key or replay id.",
  ),
  cursor: z
    .string()
    .regex(
      /^((\d{1,16}\.\d{1,15})?_){0,99}\d{1,16}\.\d{1,15}$/,
      "Pass the `nextCursor` of the page before",
    )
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
    ...unreachableFields,
  })
  .meta({ id: "Trace" });

type TraceInput = z.infer<typeof traceInputSchema>;
export type Trace = z.infer<typeof traceSchema>;

/** Every arrival of an event, of an entity's events, or of a request's remembered items. */
export async function trace(context: Context, input: TraceInput): Promise<Result<Trace>> {
  const { q, tenant, limit = MAX_ARRIVALS } = input;
  if ([q, input.eventId, input.entity, input.requestId].filter(Boolean).length !== 1) {
    return refuse("invalid_request", "Give exactly one of eventId, entity, requestId and q.");
  }
  const source = input.source?.trim().toLowerCase() || undefined;
  const id = (input.requestId ?? q ?? "").trim().toLowerCase();
  const spooled = await findInSpool(inDatabaseOf(context, id), id);
  if (
    typeof spooled === "object" &&
    (source ?? spooled.source) === spooled.source &&
    (tenant ?? spooled.tenant) === spooled.tenant
  ) {
    const request = { ...summarise(spooled), replyTo: null, isSpooled: true } as const;
    const lists = { arrivals: [], rows: [], pruned: [], matches: [], incomplete: [] };
    return ok({ request, ...lists, nextCursor: null });
  }
  const databases = await databasesFor(context, { source, tenant });
  if (!databases.ok) return databases;
  const isWholeId = input.requestId !== undefined && z.guid().safeParse(id).success;
  const after = input.cursor?.split("_").map(placeAt);
  const search = { ...input, source, after, limit };
  const found = await find(isWholeId ? [inDatabaseOf(context, id)] : databases.value, search);
  if (!found.ok) return found;
  const { items, request, pruned, matches, hasMoreMatches, unreachable } = found.value;
  const page = await showPage(items.slice(0, limit));
  if (!page.ok) return page;

  const { arrivals, rows, isWhole, count } = page.value;
  const origins = request && (await readReplyOrigins(request.context.db, [request.row]));
  const isCut = {
    rows: !isWhole,
    pruned: pruned.length > MAX_PRUNED,
    matches: hasMoreMatches,
    request: spooled === "unknown" && !request,
  };
  return ok({
    request: request
      ? { ...summarise(request.row), replyTo: origins?.get(request.row.id) ?? null }
      : null,
    arrivals,
    rows,
    pruned: pruned.slice(0, MAX_PRUNED).map(showLedgerEntry),
    matches: matches.filter((match) => match.id !== request?.row.id),
    incomplete: BOUNDED_LISTS.filter((list) => isCut[list]),
    nextCursor: items.length > count ? cursorAfter(after, items.slice(0, count)) : null,
    ...(unreachable && { unreachable }),
  });
}

interface Page extends Pick<Trace, "arrivals" | "rows"> {
  /** `rows` lacks none. */
  isWhole: boolean;
  /** How many of the items were dealt with. The rest belong to the next page. */
  count: number;
}

async function showPage(items: Found["items"]): Promise<Result<Page>> {
  const byDatabase = Map.groupBy(items, ({ context }) => context);
  const answers = await askEvery([...byDatabase.keys()], async (own) => {
    const ofOwn = byDatabase.get(own) ?? [];
    const { arrivals, namings } = await showArrivals(
      own,
      ofOwn.map(({ item }) => item),
    );
    const shown = arrivals.map((arrival, at) => [ofOwn[at], arrival] as const);
    return { shown, ...(await readNamedRows(own, namings)) };
  });
  if (!answers.ok) return answers;
  const parts = answers.value.map(({ value }) => value);
  const shown = new Map(parts.flatMap((part) => part.shown));
  const firstLeft = items.findIndex((one) => !shown.has(one));
  const count = firstLeft < 0 ? items.length : firstLeft;
  const rows = parts.flatMap((part) => part.rows);
  return ok({
    arrivals: items.slice(0, count).flatMap((one) => shown.get(one) ?? []),
    rows: rows.slice(0, MAX_NAMED_ROWS),
    isWhole: rows.length <= MAX_NAMED_ROWS && parts.every(({ isWhole }) => isWhole),
    count,
  });
}

function placeAt(text: string): Place | undefined {
  const [requestSeq = 0, itemIndex = 0] = text.split(".").map(Number);
  return text ? { requestSeq, itemIndex } : undefined;
}

function cursorAfter(before: Search["after"], shown: Found["items"]): string {
  const places = [...(before ?? [])];
  for (const { context, item } of shown) places[context.db.number] = item;
  return Array.from(places, (at) => (at ? `${at.requestSeq}.${at.itemIndex}` : "")).join("_");
}
