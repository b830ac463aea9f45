import { z } from "zod";
import { ok, type Result, refuse } from "../../base/errors.ts";
import type { TargetTable } from "../../define/target-table.ts";
import { toCell } from "../../define/to-cell.ts";
import type { Context } from "../../engine/context.ts";
import type { Expectation } from "../../engine/rules/expectation.ts";
import { ABSENT, isSameCell, type RowState } from "../../engine/rules/row-state.ts";
import { asCell, parseRowId, rowId } from "../../formats/row-id.ts";
import { INSERTED, versionOf } from "../../formats/stamp.ts";
import { type Bound, readKeys, readKeysIn, readRows } from "../rows/inspect-rows.ts";
import { cellsOf, checkTimes, keyParts, keyPartsSchema, targetsOf } from "../rows/name-row.ts";
import { cellSchema } from "../rows/show-rows.ts";

/** Their keys travel as one bound value, and 25 such reads fit the free plan's 50 calls. */
export const KEYS_PER_READ = 2000;

/** The keys of a range are held in memory beside the export. */
const MAX_RANGE_ROWS = 100_000;

export const rangeSchema = z.object({
  table: z.string().optional().describe("Looks for extra rows in this table."),
  from: keyPartsSchema.optional().describe("`column=value`: the least of a key column, inclusive."),
  to: keyPartsSchema.optional().describe("`column=value`: the most of a key column, inclusive."),
});

export type TypedRange = z.infer<typeof rangeSchema>;

export const differenceSchema = z.object({
  column: z.string(),
  expected: cellSchema,
  actual: cellSchema,
});

export interface RowMismatch {
  kind: "missing" | "differing" | "extra";
  rowId: string;
  items: readonly number[];
  columns: z.infer<typeof differenceSchema>[];
  /** Whose version is the higher, where the target has versions and they differ. */
  newer: "table" | "export" | null;
  /** The table holds a tombstone for it. */
  wasRemoved: boolean;
  /** Those of a row that differs. */
  storedCells?: RowState["cells"];
}

/** Compares each row that the export names with the row that is stored. */
export async function compareRows(context: Context, expected: Expectation): Promise<RowMismatch[]> {
  const mismatches: RowMismatch[] = [];
  const byTable = Map.groupBy(expected.rows, ([, row]) => row.targets[0]?.rowIdPrefix);
  for (const rows of byTable.values()) {
    const targets = [...new Set(rows.flatMap(([, row]) => row.targets))];
    for (let start = 0; start < rows.length; start += KEYS_PER_READ) {
      const some = rows.slice(start, start + KEYS_PER_READ);
      const wanted = some.map(([id, { key }]) => ({ key, cells: expected.stateOf(id).cells }));
      const stored = await readRows(context.db, targets, wanted);
      for (const [id, { items }] of some) {
        const mismatch = compare(expected.stateOf(id), stored.get(id) ?? ABSENT);
        if (mismatch) mismatches.push({ ...mismatch, rowId: id, items });
      }
    }
  }
  return mismatches;
}

function compare(
  expected: RowState,
  actual: RowState,
): Omit<RowMismatch, "rowId" | "items"> | null {
  const columns = Object.entries(expected.present && actual.present ? expected.cells : {})
    .filter(([column, cell]) => !isSameCell(actual.cells[column], asCell(cell)))
    .map(([column, cell]) => ({
      column,
      expected: asCell(cell),
      actual: asCell(actual.cells[column]),
    }));
  if (expected.present === actual.present && columns.length === 0) return null;
  const kind = columns.length > 0 ? "differing" : expected.present ? "missing" : "extra";
  const wasRemoved = !actual.present && Object.values(actual.tombstones).some(Boolean);
  return { kind, columns, newer: newerOf(expected, actual), wasRemoved, storedCells: actual.cells };
}

function newerOf(expected: RowState, actual: RowState): RowMismatch["newer"] {
  const stampsOf = (row: RowState): RowState["stamps"] =>
    row.present ? row.stamps : row.tombstones;
  for (const [column, stamp] of Object.entries(stampsOf(expected))) {
    const exported = versionOf(stamp ?? "");
    const stored = versionOf(stampsOf(actual)[column] ?? "");
    if (exported === "" || exported === INSERTED || stored === "" || exported === stored) continue;
    return exported > stored ? "export" : "table";
  }
  return null;
}

/** The ids of the stored rows within a range. None if no table is named. */
export async function readRange(
  context: Context,
  range: TypedRange & { tenant?: string },
): Promise<Result<string[]>> {
  if (range.table === undefined) {
    if (range.from === undefined && range.to === undefined) return ok([]);
    return refuse("invalid_request", "`from` and `to` need `table`.");
  }
  const targets = targetsOf(context, range.table);
  if (!targets.ok) return targets;
  const [table, ...others] = targets.value;
  if (!table || others.some(({ rowIdPrefix }) => rowIdPrefix !== table.rowIdPrefix)) {
    return refuse("invalid_request", "This table's targets differ in key, so it has no key range.");
  }
  const from = await boundsOf(context, table, "from", range);
  if (!from.ok) return from;
  const to = await boundsOf(context, table, "to", range);
  if (!to.ok) return to;
  // Another tenant's rows would all pass for extra.
  const { tenant: column } = table;
  const own = (["from", "to"] as const).flatMap((side): Bound[] =>
    column && range.tenant ? [{ column, side, cell: toCell(column, range.tenant) }] : [],
  );
  const keys = await readKeys(
    context.db,
    table,
    [...own, ...from.value, ...to.value],
    MAX_RANGE_ROWS + 1,
  );
  if (keys.length <= MAX_RANGE_ROWS) return ok(keys.map((key) => rowId(table, key)));
  const detail = `The range holds over ${MAX_RANGE_ROWS} rows. Narrow it with \`from\` and \`to\`.`;
  return refuse("invalid_request", detail);
}

/** The ids of the stored rows in these scopes. */
export async function readScopes(
  { db }: Context,
  scopes: ReadonlyMap<string, TargetTable>,
): Promise<Result<string[]>> {
  let ids: string[] = [];
  for (const [table, own] of Map.groupBy(scopes, ([, table]) => table)) {
    const cells = own.map(([id]) => parseRowId(id).key);
    const keys = await readKeysIn(db, table, cells, MAX_RANGE_ROWS + 1 - ids.length);
    ids = ids.concat(keys.map((key) => rowId(table, key)));
  }
  if (ids.length <= MAX_RANGE_ROWS) return ok(ids);
  const detail = `The scopes of this export hold over ${MAX_RANGE_ROWS} rows. Compare fewer at a time.`;
  return refuse("invalid_request", detail);
}

async function boundsOf(
  context: Context,
  table: TargetTable,
  side: Bound["side"],
  range: TypedRange,
): Promise<Result<Bound[]>> {
  const parts = keyParts(table, range[side] ?? []);
  if (!parts.ok) return parts;
  const times = await checkTimes(context, table, parts.value);
  if (!times.ok) return times;
  const cells = await cellsOf(context, table, parts.value);
  if (!cells.ok) return cells;
  return ok(parts.value.map(({ column }, at) => ({ column, side, cell: cells.value[at] ?? null })));
}
