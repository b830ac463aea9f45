import { z } from "zod";
import { ok, type Result } from "../../base/errors.ts";
import { isoTime } from "../../base/time.ts";
import type { Context } from "../../engine/context.ts";
import type { Tombstone } from "../../engine/rules/rebuild.ts";
import type { RowState } from "../../engine/rules/row-state.ts";
import { parseColumnStamps, placeOf } from "../../formats/stamp.ts";
import { databaseField, databaseOf } from "../databases.ts";
import type { ReadRow } from "./inspect-rows.ts";
import { nameRow, type TypedRowName } from "./name-row.ts";
import { cellsSchema, rowKeySchema, showCells, showRowId } from "./show-rows.ts";
import { selectStampedWriters, selectUnstampedWriters, type WritingItem } from "./writers.ts";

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
    database: databaseField,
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

const UNSTAMPED: Write = { action: "write", stampColumn: null, stamp: null, columns: null };

/** Names the requests that last wrote a row, or deleted it. */
export async function traceRow(context: Context, input: TypedRowName): Promise<Result<RowTrace>> {
  const named = await nameRow(context, input);
  if (!named.ok) return named;
  const { home } = named.value;
  return ok(showRow(home, named.value, await readWriters(home, [named.value])));
}

/** The same for rows that have been read, in one call. */
export async function traceRows(context: Context, rows: readonly ReadRow[]): Promise<RowTrace[]> {
  const writers = rows.length > 0 ? await readWriters(context, rows) : [];
  return rows.map((row) => showRow(context, row, writers));
}

type RowWriter = { rowId: string; writer: Writer };

async function readWriters({ db }: Context, rows: readonly ReadRow[]): Promise<RowWriter[]> {
  const stamped = rows.flatMap(({ rowId, state, marks }) =>
    (state.present ? writesIn(state) : removesOf(state, marks)).flatMap((write) => {
      const place = write.stamp === null ? null : placeOf(write.stamp);
      return place ? { rowId, write, place } : [];
    }),
  );
  const [items, unstamped] = await db.batch([
    selectStampedWriters(stamped.map(({ place }) => place)),
    selectUnstampedWriters(rows.flatMap(({ rowId, state }) => (state.present ? rowId : []))),
  ]);
  return [
    ...stamped.flatMap(({ rowId, write }, at) => {
      const item = items[at];
      return item ? { rowId, writer: showWriter(write, item) } : [];
    }),
    ...unstamped.map(({ rowId, ...item }) => ({ rowId, writer: showWriter(UNSTAMPED, item) })),
  ];
}

function showRow(home: Context, { rowId, state }: ReadRow, all: readonly RowWriter[]): RowTrace {
  const writers = all.flatMap((one) => (one.rowId === rowId ? one.writer : []));
  return {
    ...showRowId(rowId),
    ...databaseOf(home),
    row: state.present ? showCells(state.cells) : null,
    writers: writers.sort((a, b) => (b.receivedAt ?? "").localeCompare(a.receivedAt ?? "")),
    awaited: state.awaited,
  };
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

function showWriter(write: Write, item: WritingItem): Writer {
  return { ...write, pruned: item.source === null, ...item, receivedAt: isoTime(item.receivedAt) };
}
