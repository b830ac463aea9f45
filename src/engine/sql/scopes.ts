import { type SQL, sql } from "drizzle-orm";
import { MAX_KEY_BYTES } from "../../base/limits.ts";
import type { TargetTable } from "../../define/target-table.ts";
import { asCell, type Cell, rowId, type StoredCell } from "../../formats/row-id.ts";
import { each, type Statement } from "../../platform/database.ts";
import { addToGroup, addToGroups, type RowView } from "../rules/planned-rows.ts";
import { scopeIdOf } from "../rules/related-rows.ts";
import { ABSENT } from "../rules/row-state.ts";
import { type GuardedRead, guardedRead } from "./guarded-read.ts";
import { cellAt, cellsOf, cut, stored } from "./read-rows.ts";

/** Its guard keeps a write from slipping in behind a newer `replace` of its scope. */
export function readMarks(
  table: TargetTable,
  scopeIds: readonly string[],
  { rows }: Pick<RowView, "rows">,
): GuardedRead {
  const column = table.stamp?.name ?? "";
  return guardedRead<[position: number, stamp: string]>(
    sql`json_array(wanted.key, mark.stamp)`,
    sql`
      FROM ${each(scopeIds)} AS wanted
      CROSS JOIN sluice_tombstones AS mark ON mark.row_id = wanted.value AND mark.stamp_column = ${column}`,
    (lines) => {
      for (const [position, stamp] of lines) {
        const id = scopeIds[position] ?? "";
        const known = rows.get(id) ?? ABSENT;
        rows.set(id, { ...known, tombstones: { ...known.tombstones, [column]: stamp } });
      }
    },
  );
}

export function selectMark({ stamp }: TargetTable, scopeId: string): Statement<{ stamp: string }> {
  return sql`
    SELECT stamp FROM sluice_tombstones
    WHERE row_id = ${scopeId} AND stamp_column = ${stamp?.name ?? ""}`;
}

/**
 * Matches the table aliased `stored` to `json_each` rows that hold the cells of a scope. A row with a
 * null in its key is another program's, and no action can name it.
 */
export function isInScope({ scope, key }: TargetTable, alias: string): SQL {
  const matches = (scope?.key ?? []).map(
    ({ name, affinity }, at) => sql`${stored(name)} = ${cellAt(alias, at, affinity === "blob")}`,
  );
  const hasKey = key.map(({ name }) => sql`${stored(name)} IS NOT NULL`);
  return sql.join([...matches, ...hasKey], sql` AND `);
}

/**
 * The keys and stamps of the rows in some scopes, with the cells of `columns`. Its guard keeps a
 * `replace` from missing a row that was written since.
 */
export function readScopeRows(
  table: TargetTable,
  scopes: readonly (readonly Cell[])[],
  columns: readonly string[],
  maxRows: number,
  view: RowView,
): GuardedRead {
  const stampColumn = table.stamp?.name ?? "";
  const keyCells = table.key.map(({ name }) => stored(name));
  const otherCells = columns.map((name) => cut(stored(name), sql.raw(String(MAX_KEY_BYTES))));
  return guardedRead<[position: number, stamp: string | null, cells: StoredCell[][]]>(
    sql`json_array(wanted.key, ${stored(stampColumn)}, ${cellsOf([...keyCells, ...otherCells])})`,
    sql`
      FROM ${each(scopes)} AS wanted
      CROSS JOIN ${sql.identifier(table.name)} AS stored ON ${isInScope(table, "wanted")}
      LIMIT ${maxRows + 1}`,
    (lines) => {
      if (lines.length > maxRows) view.unread.add(table);
      for (const [position, stamp, nested] of lines) {
        const values = nested.flat();
        const key = values.splice(0, keyCells.length).map(asCell);
        const id = rowId(table, key);
        const known = view.rows.get(id) ?? ABSENT;
        const read = Object.fromEntries(columns.map((name, at) => [name, values[at] ?? null]));
        const state = {
          ...known,
          present: true,
          cells: { ...read, ...known.cells },
          stamps: { ...known.stamps, [stampColumn]: stamp },
        };
        view.rows.set(id, state);
        addToGroups(view, { id, table, key }, state);
        const ownScopeId = scopeIdOf({ table, key, values: state.cells });
        const scopeId = table.scope && rowId(table.scope, scopes[position] ?? []);
        if (scopeId && scopeId !== ownScopeId)
          addToGroup(view.groups, scopeId, { id, table, key, ownScopeId });
      }
    },
  );
}
