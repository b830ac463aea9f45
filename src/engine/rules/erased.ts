import type { WriteAction } from "../../define/actions.ts";
import { type ErasableTable, emptyCellOf } from "../../define/erase-options.ts";
import type { EraseRule } from "../../define/target-table.ts";
import { ERASED_MESSAGE } from "../../formats/erasure.ts";
import type { Rejection } from "../../formats/outcomes.ts";
import type { StoredCell } from "../../formats/row-id.ts";
import type { PlannedRows } from "./planned-rows.ts";
import { cellOf } from "./related-rows.ts";
import type { RowChange, RowState } from "./row-state.ts";

// The rules that keep an erased subject's data from coming back.

export interface Erased {
  tables: readonly ErasableTable[];
  /** Undefined for a subject that the view has not read. */
  has(subject: string, tenant: string | null): boolean | undefined;
}

export function rulesFor(tables: readonly ErasableTable[], name: string): EraseRule[] {
  return tables.filter((table) => table.name === name).map(({ erase }) => erase);
}

/** The subject that a write gives its row, and the one that the row has. An emptied cell names none. */
export function subjectsOf(
  action: WriteAction,
  row: RowState | undefined,
  { subject }: EraseRule,
): { given?: string; stored?: string } {
  const stored = row?.present ? cellOf({ ...action, values: row.cells }, subject.name) : undefined;
  const given = cellOf(action, subject.name);
  return { given: given?.toString() || undefined, stored: stored?.toString() || undefined };
}

/**
 * Every subject that a lookup may give a row. It comes from a row as it was read, or as one of these
 * writes leaves it, and that write may look it up in turn.
 */
export function subjectsLookedUp(
  writes: readonly WriteAction[],
  tables: readonly ErasableTable[],
  rows: PlannedRows,
): string[] {
  const lookups = writes.flatMap((write) => write.lookups ?? []);
  if (lookups.length === 0) return [];
  const columns = new Set(tables.map(({ erase }) => erase.subject.label));
  const cells: (StoredCell | undefined)[] = [];
  // The set grows as the loop follows each lookup to the column that it takes.
  for (const label of columns) {
    const own = lookups.filter(({ column }) => column.label === label);
    for (const lookup of own) cells.push(rows.find(lookup)?.(lookup.take.name));
    for (const { from, take } of new Map(own.map((one) => [one.take.label, one])).values()) {
      columns.add(take.label);
      for (const write of writes) {
        if (write.table.name === from.name) cells.push(cellOf(write, take.name));
      }
    }
  }
  return cells.flatMap((cell) => cell?.toString() || []);
}

export function tenantOfRow(
  action: WriteAction,
  { tenant }: Pick<EraseRule, "tenant">,
): string | null {
  return (tenant && cellOf(action, tenant.name)?.toString()) ?? null;
}

/** Whether a write could put back anything that a rule erases. */
export function mayRestore(
  { kind, values }: WriteAction,
  { subject, columns }: EraseRule,
): boolean {
  if (kind === "remove") return false;
  return columns === "row" || [subject, ...columns].some(({ name }) => name in values);
}

/**
 * A write without what has been erased, or null if nothing is left of it. A row is the subject's
 * that the write names, or else that the row names, or else that the item does.
 */
export function withoutErased(
  action: WriteAction,
  row: RowState,
  isItemErased: boolean,
  erased: Erased,
): WriteAction | null {
  let { values } = action;
  for (const rule of rulesFor(erased.tables, action.table.name)) {
    if (!mayRestore(action, rule)) continue;
    const { given, stored } = subjectsOf(action, row, rule);
    const named = given ?? stored;
    const isErased = named === undefined ? undefined : erased.has(named, tenantOfRow(action, rule));
    if (!(isErased ?? isItemErased)) continue;
    if (rule.columns === "row") return null;
    // A row that passes to the subject also loses what it held before.
    const isHandedOver = row.present && given !== undefined && given !== stored;
    const emptied = rule.columns.filter(({ name }) => isHandedOver || name in values);
    if (action.kind === "add") {
      const kept = Object.entries(values).filter(([name]) =>
        emptied.every((one) => one.name !== name),
      );
      if (kept.length === 0) return null;
      values = Object.fromEntries(kept);
    } else {
      values = {
        ...values,
        ...Object.fromEntries(emptied.map((one) => [one.name, emptyCellOf(one)])),
      };
    }
  }
  return values === action.values ? action : { ...action, values };
}

/**
 * The same once the ordering rules have had their say. Where columns merge, an older write may name
 * the subject of a row, and a newer write's columns would outlast the empty cells that it brings.
 */
export function withRowEmptied(change: RowChange, row: RowState, erased: Erased): RowChange {
  const { write } = change;
  if (!write || !change.lostColumns) return change;
  const action = withoutErased(write.action, row, false, erased);
  if (!action || action === write.action) return change;
  const after = { ...change.after, cells: { ...change.after.cells, ...action.values } };
  return { ...change, write: { ...write, action }, after };
}

/** A rejection may quote its item, and receipts and replays would store that. */
export function withoutText(rejection: Rejection): Rejection {
  if (rejection.code === "erased") return rejection;
  return { code: rejection.code, pointer: null, message: ERASED_MESSAGE };
}
