import { sql } from "drizzle-orm";
import { MAX_KEY_BYTES } from "../../base/limits.ts";
import type { WriteAction } from "../../define/actions.ts";
import type { KeyColumns } from "../../define/target-table.ts";
import { type Cell, rowId, type StoredCell } from "../../formats/row-id.ts";
import { each } from "../../platform/database.ts";
import type { RowView } from "../rules/planned-rows.ts";
import { checkedReferences, type NeededRow, parentOf } from "../rules/related-rows.ts";
import { type GuardedRead, guardedRead } from "./guarded-read.ts";
import { cellsOf, cut, hasKey, stored } from "./read-rows.ts";

/** The rows that a chunk needs by one unique key, and the columns that it takes from them. */
export interface Needs {
  from: KeyColumns;
  keys: Map<string, readonly Cell[]>;
  columns: Set<string>;
}

export function parentsOf(writes: readonly WriteAction[]): NeededRow[] {
  return writes.flatMap((write) =>
    checkedReferences(write).flatMap((reference) => parentOf(write, reference) ?? []),
  );
}

export function needsOf(rows: readonly (NeededRow & { take?: { name: string } })[]): Needs[] {
  const byKey = new Map<string, Needs>();
  for (const { from, key, take } of rows) {
    const needs = byKey.get(from.rowIdPrefix) ?? { from, keys: new Map(), columns: new Set() };
    byKey.set(from.rowIdPrefix, needs);
    needs.keys.set(rowId(from, key), key);
    if (take) needs.columns.add(take.name);
  }
  return [...byKey.values()];
}

type Found = [position: number, present: 0 | 1, tombstone: string | null, cells: StoredCell[][]];

/** Its guard leaves out the stamp, so that a write to a parent's other columns holds up no child. */
export function readNeededRows({ from, keys, columns }: Needs, { needed }: RowView): GuardedRead {
  const ids = [...keys.keys()];
  const names = [...columns];
  const present = sql`${stored(from.key[0]?.name ?? "")} IS NOT NULL`;
  const tombstone = sql`
    CASE WHEN NOT ${present} THEN (
      SELECT max(stamp) FROM sluice_tombstones WHERE row_id = ${from.rowIdPrefix} || wanted.value || ']'
    ) END`;
  const cells = cellsOf(names.map((name) => cut(stored(name), sql.raw(String(MAX_KEY_BYTES)))));
  return guardedRead<Found>(
    sql`json_array(wanted.key, ${present}, ${tombstone}, ${cells})`,
    sql`
      FROM ${each([...keys.values()])} AS wanted
      LEFT JOIN ${sql.identifier(from.name)} AS stored ON ${hasKey(from, "wanted")}`,
    (lines) => {
      for (const [position, isPresent, tombstone, values] of lines) {
        const read = values.flat().map((cell, at) => [names[at], cell]);
        needed.set(ids[position] ?? "", {
          cells: isPresent ? Object.fromEntries(read) : null,
          tombstone,
        });
      }
    },
  );
}
