import { z } from "zod";
import { ok, type Result } from "../../base/errors.ts";
import { isoTime } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import { placeOf } from "../../formats/stamp.ts";
import { findRequest, type StoredRequest, selectRequestsAt } from "../../inbox/requests.ts";
import { selectItemAt, selectWriter } from "../trace/sql.ts";
import { nameRow, type TypedRowName } from "./name-row.ts";
import { cellsSchema, rowKeySchema, showCells, showRowId } from "./show-rows.ts";

const writerSchema = z.object({
  action: z.enum(["write", "remove"]),
  stampColumn: z.string().nullable().describe("Null for a write that leaves no stamp, as `add`."),
  stamp: z.string().nullable(),
  pruned: z.boolean().describe("Its request is past retention, so little else is known."),
  requestId: z.string().nullable(),
  index: z.int(),
  source: z.string().nullable(),
  receivedAt: z.iso.datetime().nullable(),
  eventId: z.string().nullable(),
  entity: z.string().nullable(),
});

export const rowTraceSchema = rowKeySchema
  .extend({
    row: cellsSchema.nullable().describe("Its other columns. Null if there is no such row."),
    writers: z
      .array(writerSchema)
      .describe("The last for each stamp column, and the last that left no stamp. Newest first."),
    awaited: z.boolean().describe("An item is waiting for this row."),
  })
  .meta({ id: "RowTrace" });

export type RowTrace = z.infer<typeof rowTraceSchema>;
type Writer = z.infer<typeof writerSchema>;
type Write = Pick<Writer, "action" | "stampColumn" | "stamp">;

/** Names the requests that last wrote a row, or deleted it. */
export async function traceRow(context: Context, input: TypedRowName): Promise<Result<RowTrace>> {
  const named = await nameRow(context, input);
  if (!named.ok) return named;
  const { state, rowId } = named.value;

  const writers: Writer[] = [];
  const stamps = state.present ? state.stamps : state.tombstones;
  for (const [stampColumn, stamp] of Object.entries(stamps)) {
    const place = stamp === null ? null : placeOf(stamp);
    const write: Write = { action: state.present ? "write" : "remove", stampColumn, stamp };
    if (!place) continue;
    const request = await context.db.first(selectRequestsAt([place.requestSeq]));
    writers.push(await showWriter(context, write, request, place.itemIndex));
  }
  const unstamped = state.present && (await context.db.first(selectWriter(rowId)));
  if (unstamped) {
    const write: Write = { action: "write", stampColumn: null, stamp: null };
    const request = await findRequest(context.db, unstamped.requestId);
    const writer = await showWriter(context, write, request, unstamped.itemIndex);
    writers.push({ ...writer, requestId: unstamped.requestId });
  }
  return ok({
    ...showRowId(rowId),
    row: state.present ? showCells(state.cells) : null,
    writers: writers.sort((a, b) => (b.receivedAt ?? "").localeCompare(a.receivedAt ?? "")),
    awaited: state.awaited,
  });
}

async function showWriter(
  context: Context,
  write: Write,
  request: StoredRequest | undefined,
  itemIndex: number,
): Promise<Writer> {
  const item =
    request && (await context.db.first(selectItemAt({ requestSeq: request.seq, itemIndex })));
  return {
    ...write,
    pruned: !request,
    requestId: request?.id ?? null,
    index: itemIndex,
    source: request?.source ?? null,
    receivedAt: isoTime(request?.receivedAt ?? null),
    eventId: item?.eventId ?? null,
    entity: item?.entity ?? null,
  };
}
