import { type SQL, sql } from "drizzle-orm";
import { parseJson } from "../../base/json.ts";
import type { TargetColumn } from "../../define/target-table.ts";
import { asCell, type Cell, type StoredCell } from "../../formats/row-id.ts";
import { stored } from "./read-rows.ts";

// For going through a user's table in pages, in the order of its key.

export function compareCells(
  columns: readonly TargetColumn[],
  operator: string,
  cells: readonly Cell[],
): SQL {
  const left = columns.map(({ name }) => stored(name));
  const right = columns.map(({ affinity }, at) =>
    affinity === "blob" ? sql`unhex(${cells[at]})` : sql`${cells[at]}`,
  );
  return sql`(${sql.join(left, sql`, `)}) ${sql.raw(operator)} (${sql.join(right, sql`, `)})`;
}

/** A key as `cellsOf` gave it. */
export function decodeKey(cells: string | null): Cell[] | null {
  return cells === null ? null : (parseJson(cells) as StoredCell[][]).flat().map(asCell);
}
