import type { WriteAction } from "../../define/actions.ts";
import type { Cell, StoredCell } from "../../formats/row-id.ts";

export type Cells = Readonly<Record<string, StoredCell>>;

/** A row as read, or as the items before this one in the chunk will leave it. */
export interface RowState {
  present: boolean;
  /** Those that were read or written, by column. */
  cells: Cells;
  /** By stamp column: each target on a table has its own order. */
  stamps: Readonly<Record<string, string | null>>;
  tombstones: Readonly<Record<string, string | null>>;
  /** Some item waits for it. */
  awaited: boolean;
  /** It is known that no `add` has changed it. */
  hasNoAdds?: boolean;
}

export const ABSENT: RowState = {
  present: false,
  cells: {},
  stamps: {},
  tombstones: {},
  awaited: false,
};

/** One row's part in a statement. */
export interface RowWrite {
  /** That of the action, except that an `add` to an absent row is an `insert`. */
  kind: WriteAction["kind"];
  /** With only the values that are written. */
  action: WriteAction;
  /** As it is stored. */
  stamp: string | null;
}

/** What an action that need not wait does to its row. */
export interface RowChange {
  outcome: "applied" | "unchanged" | "stale";
  /** The row had other content at an equal version, so receipt order decided. */
  tie: boolean;
  write: RowWrite | null;
  after: RowState;
  /** It is not stale, though a newer write holds some of its columns. */
  lostColumns?: boolean;
}

export function untouched(outcome: "unchanged" | "stale", row: RowState, tie = false): RowChange {
  return { outcome, tie, write: null, after: row };
}

/** Equal values still write the stamp. Otherwise, of A, B and A, a B that is processed last would win. */
export function written(row: RowState, write: RowWrite, tie = false): RowChange {
  const { action, stamp } = write;
  const column = action.table.stamp?.name;
  const after = {
    present: true,
    cells: row.present ? { ...row.cells, ...action.values } : action.values,
    stamps: column ? { ...row.stamps, [column]: stamp } : row.stamps,
    tombstones: row.tombstones,
    awaited: false,
    hasNoAdds: row.present ? row.hasNoAdds : action.kind !== "add",
  };
  return { outcome: holds(row, action) ? "unchanged" : "applied", tie, write, after };
}

export function holds(row: RowState, { values }: WriteAction): boolean {
  if (!row.present) return false;
  return Object.entries(values).every(([name, cell]) => isSameCell(row.cells[name], cell));
}

/**
 * By digits where the types differ, as a column's affinity may have changed the type.
 * Half of a surrogate pair is stored as U+FFFD.
 */
export function isSameCell(stored: StoredCell | undefined, cell: Cell): boolean {
  if (stored === cell) return true;
  return (
    stored !== undefined &&
    stored !== null &&
    cell !== null &&
    String(stored).toWellFormed() === String(cell).toWellFormed()
  );
}
