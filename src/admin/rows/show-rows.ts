import { z } from "zod";
import { asCell, type Cell, parseRowId, type StoredCell } from "../../formats/row-id.ts";

export const cellSchema = z
  .union([z.string(), z.number(), z.null()])
  .describe("As D1 stores it. A blob is hexadecimal, and an integer past 2^53 is text.");

export const cellsSchema = z.record(z.string(), cellSchema);

export const rowKeySchema = z.object({ table: z.string(), key: cellsSchema });

export type RowKey = z.infer<typeof rowKeySchema>;

export function showRowId(id: string): RowKey {
  const { table, columns, key } = parseRowId(id);
  return { table, key: Object.fromEntries(columns.map((name, at) => [name, key[at] ?? null])) };
}

export function showCells(cells: Readonly<Record<string, StoredCell>>): Record<string, Cell> {
  return Object.fromEntries(Object.entries(cells).map(([name, cell]) => [name, asCell(cell)]));
}
