import { z } from "zod";
import { ok, type Result } from "../../base/errors.ts";
import { isoTime } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import type { Tombstone } from "../../engine/rules/rebuild.ts";
import type { RowState } from "../../engine/rules/row-state.ts";
import { parseColumnStamps, placeOf } from "../../formats/stamp.ts";
import { findRequest, type StoredRequest, selectRequestsAt } from "../../inbox/requests.ts";
import { selectItemAt, selectWriter } from "../trace/sql.ts";
import { nameRow, type TypedRowName } from "./name-row.ts";
import { cellsSchema, rowKeySchema, showCells, showRowId } from "./show-rows.ts";

const writerSchema = z.object({
  action: z
    .enum(["write", "remove", "replace"])
    .describe("`replace` is the newest list or snapshot of a missing row's scope."),
  stampColumn: z.string().nullable().describe("Null for a write that leaves no stamp, as `add`."),
  stamp: z.string().nullable(),
  columns: z.array(z.string()).nullable().describe("Those that it wrote, if the stamp lists them."),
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
      .describe(
        "The last for each stamp column or merged column, and the last that left no stamp. Newest first.",
      ),
    awaited: z.boolean().describe("An item is waiting for this row."),
  })
  .meta({ id: "RowTrace" });

export type RowTrace = z.infer<typeof rowTraceSchema>;
type Writer = z.infer<typeof writerSchema>;
type Write = Pick<Writer, "action" | "stampColumn" | "stamp" | "columns">;

/** Names the requests that last wrote a row, or deleted it. */
export async function traceRow(context: Context, input: TypedRowName): Promise<Result<RowTrace>> {
  const named = await nameRow(context, input);
  if (!named.ok) return named;
  const { state, rowId, marks } = named.value;

  const writers: Writer[] = [];
  for (const write of state.present ? writesIn(state) : removesOf(state, marks)) {
    const place = write.stamp === null ? null : placeOf(write.stamp);
    if (!place) continue;
    const request = await context.db.first(selectRequestsAt([place.requestSeq]));
    writers.push(await showWriter(context, write, request, place.itemIndex));
  }
  const unstamped = state.present && (await context.db.first(selectWriter(rowId)));
  if (unstamped) {
    const write: Write = { action: "write", stampColumn: null, stamp: null, columns: null };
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

function writesIn({ stamps }: RowState): Write[] {
  return Object.entries(stamps).flatMap(([stampColumn, stored]): Write[] => {
    const { newest, byColumn } = parseColumnStamps(stored ?? "", []);
    const byStamp = Map.groupBy(byColumn.keys(), (name) => byColumn.get(name) ?? "");
    return [...new Set([newest, ...byStamp.keys()])].map((stamp) => {
      const columns = stored === newest ? null : (byStamp.get(stamp) ?? []);
      return { action: "write", stampColumn, stamp, columns };
    });
  });
}

function removesOf({ tombstones }: RowState, marks: readonly Tombstone[]): Write[] {
  const removes = Object.entries(tombstones).map(
    ([stampColumn, stamp]): Write => ({ action: "remove", stampColumn, stamp, columns: null }),
  );
  return removes.concat(
    marks.map(({ stampColumn, stamp }) => ({
      action: "replace",
      stampColumn,
      stamp,
      columns: null,
    })),
  );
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
