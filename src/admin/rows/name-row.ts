import { z } from "zod";
import { ok, type Result, refuse, refuseField, shorten } from "../../base/errors.ts";
import type { TargetColumn, TargetTable } from "../../define/target-table.ts";
import { toCell } from "../../define/to-cell.ts";
import { instant } from "../../define/values/instant.ts";
import type { Context } from "../../engine/context.ts";
import { isSameName } from "../../engine/rules/constraints.ts";
import { ABSENT } from "../../engine/rules/row-state.ts";
import type { Cell } from "../../formats/row-id.ts";
import { type FoundRow, findRow } from "./find-row.ts";
import { type KeyedRow, type ReadRow, readStates, selectAnyValue } from "./inspect-rows.ts";

/** One text or several, as a query string gives them. */
export const keyPartsSchema = z.union([z.string(), z.array(z.string())]);

export const rowNameSchema = z.object({
  table: z.string().describe("A target's table, by its name in SQL."),
  key: keyPartsSchema.describe(
    "`column=value` for each key column. A lone value names the only one.",
  ),
  database: z.string().optional().describe("Its binding. Needed only if several have this row."),
});

export type TypedRowName = z.infer<typeof rowNameSchema>;

export interface KeyPart {
  column: TargetColumn;
  text: string;
}

const TEXT_FORMATS = ["exact", "iso", "isoSeconds", "sql"] as const;

/** Finds the row that an operator means. A time in its key may be spelled in any usual way. */
export async function nameRow(context: Context, input: TypedRowName): Promise<Result<FoundRow>> {
  const candidates = targetsOf(context, input.table);
  if (!candidates.ok) return candidates;
  const readings = candidates.value.map((table) => ({ table, parts: wholeKey(table, input.key) }));
  const { table, parts } = readings.reduce((best, next) => (best.parts.ok ? best : next));
  if (!parts.ok) return parts;
  const targets = candidates.value.filter(({ rowIdPrefix }) => rowIdPrefix === table.rowIdPrefix);
  const tenant = parts.value.find(({ column }) => column === table.tenant)?.text;
  return findRow(context, { tenant, database: input.database }, (own) =>
    readAnySpelling(own, { table, targets }, parts.value),
  );
}

async function readAnySpelling(
  context: Context,
  { table, targets }: Omit<KeyedRow, "key">,
  parts: readonly KeyPart[],
): Promise<Result<ReadRow>> {
  const respelled = await cellsOf(context, table, parts);
  if (!respelled.ok) return respelled;
  const literal = parts.map(({ column, text }, at) =>
    column.affinity === "text" ? text : (respelled.value[at] ?? null),
  );
  const spellings = [literal, respelled.value].map((key) => ({ table, targets, key }));
  const rows = await readStates(context.db, spellings);
  return ok(rows.reduce((asTyped, other) => (asTyped.state === ABSENT ? other : asTyped)));
}

/** Every distinct target. A table has several if they differ in key, stamp column or scope. */
export function distinctTargets({ config }: Context): TargetTable[] {
  const identity = (table: TargetTable): string =>
    [table.rowIdPrefix, table.stamp?.name, table.scope?.rowIdPrefix].join();
  return [...new Map(config.targets.map((table) => [identity(table), table])).values()];
}

export function targetsOf(context: Context, tableName: string): Result<TargetTable[]> {
  const all = distinctTargets(context);
  const targets = all.filter(({ name }) => isSameName(name, tableName.trim()));
  if (targets.length > 0) return ok(targets);
  const names = [...new Set(all.map(({ name }) => name))].join(", ");
  return refuse("not_found", `No target has this table. The tables are: ${names}.`);
}

/** Reads texts of the form `column=value`, by the column's name in SQL or in Drizzle. */
export function keyParts(table: TargetTable, typed: string | string[]): Result<KeyPart[]> {
  const parts: KeyPart[] = [];
  for (const text of [typed].flat()) {
    const [, name = "", value = ""] = /^([^=]*)=(.*)$/s.exec(text) ?? [];
    const isNamed = (spelling: string): boolean => isSameName(spelling, name.trim());
    const column = table.key.find((each) => isNamed(each.name) || isNamed(each.property));
    const only = table.key.length === 1 ? table.key[0] : undefined;
    if (column) parts.push({ column, text: value });
    else if (only) parts.push({ column: only, text });
    else return refuse("invalid_request", `${howToName(table)} "${shorten(text)}" is not one.`);
  }
  return ok(parts);
}

/** One part for each key column, in the order of the key. */
function wholeKey(table: TargetTable, typed: string | string[]): Result<KeyPart[]> {
  const parts = keyParts(table, typed);
  if (!parts.ok) return parts;
  const ordered = table.key.flatMap((column) => parts.value.find((p) => p.column === column) ?? []);
  const isWhole = ordered.length === table.key.length && ordered.length === parts.value.length;
  return isWhole ? ok(ordered) : refuse("invalid_request", `${howToName(table)} Give each once.`);
}

function howToName({ name, key }: TargetTable): string {
  return `The key of ${name} has the parts ${key.map((c) => `${c.name}=VALUE`).join(", ")}.`;
}

/** The parts as their columns store them. */
export async function cellsOf(
  context: Context,
  table: TargetTable,
  parts: readonly KeyPart[],
): Promise<Result<Cell[]>> {
  const examples = await context.db.batch(parts.map(({ column }) => selectAnyValue(table, column)));
  const cells: Cell[] = [];
  for (const [position, { column, text }] of parts.entries()) {
    const cell = cellOf(column, text, examples[position]?.[0]?.cell);
    if (cell === undefined) {
      const kind = column.affinity === "blob" ? "hexadecimal digits" : "a number";
      const fault = `takes ${kind}, not "${shorten(text)}".`;
      return refuseField("invalid_request", column.name, `It ${fault}`, `${column.name} ${fault}`);
    }
    cells.push(cell);
  }
  return ok(cells);
}

function cellOf(column: TargetColumn, text: string, example: Cell | undefined): Cell | undefined {
  if (column.affinity === "text") return spelledLike(example, text);
  const trimmed = text.trim();
  if (column.affinity === "blob") {
    return /^([\da-f]{2})+$/i.test(trimmed) ? trimmed.toLowerCase() : undefined;
  }
  if (/^-?\d+$/.test(trimmed)) {
    return Number.isSafeInteger(Number(trimmed)) ? Number(trimmed) : trimmed;
  }
  if (trimmed !== "" && Number.isFinite(Number(trimmed))) return Number(trimmed);
  const date = instant({ format: "timestamp_ms" }).safeParse(trimmed).data;
  return date && column.definition.dataType === "date" ? toCell(column, date) : undefined;
}

/** Refuses a bound that is not a time on a column of times: SQLite would compare it as text. */
export async function checkTimes(
  context: Context,
  table: TargetTable,
  parts: readonly KeyPart[],
): Promise<Result<void>> {
  for (const { column, text } of parts) {
    const example = await context.db.first(selectAnyValue(table, column));
    if (!example || !formatOf(example.cell) || formatOf(spelledLike(example.cell, text))) continue;
    const detail = `${column.name} takes a time with its zone, such as 2026-03-01T10:00Z.`;
    return refuse("invalid_request", `${detail} "${shorten(text)}" is not one.`);
  }
  return ok(undefined);
}

/** Spells a time in the format of a stored value, since a target does not record the format. */
function spelledLike(example: Cell | undefined, text: string): string {
  const format = example === undefined ? TEXT_FORMATS[0] : formatOf(example);
  return (format && instant({ format }).safeParse(text).data) ?? text;
}

function formatOf(cell: Cell): (typeof TEXT_FORMATS)[number] | undefined {
  return TEXT_FORMATS.find(
    (format) => instant({ format, zone: "UTC" }).safeParse(cell).data === cell,
  );
}
