import type { WriteAction } from "../../define/actions.ts";
import { ItemError } from "../../formats/outcomes.ts";
import type { Cell } from "../../formats/row-id.ts";
import { INSERTED, type Place, stampOf, versionOf } from "../../formats/stamp.ts";

/** A row as read, or as the items before this one in the chunk will leave it. */
export interface RowState {
  present: boolean;
  /** Those that were read or written, by column. */
  cells: Readonly<Record<string, Cell | bigint>>;
  /** By stamp column: each target on a table has its own order. */
  stamps: Readonly<Record<string, string | null>>;
  tombstones: Readonly<Record<string, string | null>>;
  /** Some item waits for it. */
  awaited: boolean;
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
  action: WriteAction;
  stamp: string | null;
}

type RowChange =
  | { outcome: "waiting" }
  | {
      outcome: "applied" | "unchanged" | "stale";
      /** The row had other content at an equal version, so receipt order decided. */
      tie: boolean;
      write: RowWrite | null;
      after: RowState;
    };

const WAITING: RowChange = { outcome: "waiting" };

/** What one action does to one row. These are the ordering rules. */
export function changeRow(action: WriteAction, row: RowState, place: Place): RowChange {
  if (action.kind === "add") return add(action, row);
  if (action.kind === "insert") return insert(action, row, place);

  const column = action.table.stamp?.name ?? "";
  const stamp = stampOf(action.version, place);
  const tombstone = row.tombstones[column] ?? "";
  const written = row.stamps[column] ?? "";
  // biome-ignore lint/complexity/useMathMinMax: stamps are text
  const newest = written > tombstone ? written : tombstone;
  const differs = action.kind === "remove" ? row.present : !row.present || !holds(row, action);
  const tie =
    differs && action.version !== "" && stamp !== newest && action.version === versionOf(newest);

  // An equal stamp is this same item: its own earlier action, or its first run before a rebuild.
  if (stamp < newest) return { outcome: "stale", tie, write: null, after: row };
  const write: RowWrite = { kind: action.kind, action, stamp };
  if (action.kind === "remove") {
    const after = { ...ABSENT, tombstones: { ...row.tombstones, [column]: stamp } };
    return { outcome: differs || !tombstone ? "applied" : "unchanged", tie, write, after };
  }
  if (action.kind === "update" && !row.present) {
    return stamp === tombstone ? untouched("stale", row) : WAITING;
  }
  // Equal values still advance the stamp. Otherwise, if A, B and A were sent and B was processed
  // last, B would win.
  return { outcome: differs ? "applied" : "unchanged", tie, write, after: withWrite(row, write) };
}

function insert(action: WriteAction, row: RowState, place: Place): RowChange {
  if (row.present) return untouched("unchanged", row);
  const column = action.table.stamp?.name;
  if (column && stampOf("", place) < (row.tombstones[column] ?? "")) return untouched("stale", row);
  const stamp = column ? stampOf(INSERTED, place) : null;
  const write: RowWrite = { kind: "insert", action, stamp };
  return { outcome: "applied", tie: false, write, after: withWrite(row, write) };
}

function add(action: WriteAction, row: RowState): RowChange {
  if (!row.present) {
    const columns = [...action.table.columns.values()];
    // Making the row would mean inventing what its other required columns hold.
    if (columns.some(({ name, required }) => required && !(name in action.values))) return WAITING;
    const write: RowWrite = { kind: "insert", action, stamp: null };
    return { outcome: "applied", tie: false, write, after: withWrite(row, write) };
  }
  const amounts = Object.entries(action.values);
  if (amounts.every(([, amount]) => amount === 0)) return untouched("unchanged", row);
  const sums = amounts.map(([name, amount]) => [
    name,
    sumOf(action, name, row.cells[name], Number(amount)),
  ]);
  const after = { ...row, cells: { ...row.cells, ...Object.fromEntries(sums) } };
  return { outcome: "applied", tie: false, write: { kind: "add", action, stamp: null }, after };
}

/** SQLite would silently turn an integer past 64 bits into a real, and a real into Infinity. */
function sumOf(
  { table }: WriteAction,
  name: string,
  stored: Cell | bigint | undefined,
  amount: number,
): number | bigint {
  const isInteger = table.columns.get(name)?.isInteger;
  const isExact = isInteger && Number.isInteger(amount) && /^-?\d+$/.test(String(stored ?? 0));
  const sum = isExact ? BigInt(stored ?? 0) + BigInt(amount) : (Number(stored) || 0) + amount;
  const fits = isInteger ? sum >= -(2n ** 63n) && sum < 2n ** 63n : Number.isFinite(sum);
  if (fits) return Number.isSafeInteger(Number(sum)) ? Number(sum) : sum;
  const range = isInteger ? "a 64-bit integer" : "a real number";
  const message = `Adding ${amount} would take ${table.name}.${name} past the range of ${range}.`;
  throw new ItemError("invalid_action", message);
}

function untouched(outcome: "unchanged" | "stale", row: RowState): RowChange {
  return { outcome, tie: false, write: null, after: row };
}

function withWrite(row: RowState, { action, stamp }: RowWrite): RowState {
  const column = action.table.stamp?.name;
  return {
    present: true,
    cells: row.present ? { ...row.cells, ...action.values } : action.values,
    stamps: column ? { ...row.stamps, [column]: stamp } : row.stamps,
    tombstones: row.tombstones,
    awaited: false,
  };
}

function holds(row: RowState, { values }: WriteAction): boolean {
  return Object.entries(values).every(([name, cell]) => isSameCell(row.cells[name], cell));
}

/**
 * By digits where the types differ, as a column's affinity may have changed the type.
 * Half of a surrogate pair is stored as U+FFFD.
 */
export function isSameCell(stored: Cell | bigint | undefined, cell: Cell): boolean {
  if (stored === cell) return true;
  return (
    stored !== undefined &&
    stored !== null &&
    cell !== null &&
    String(stored).toWellFormed() === String(cell).toWellFormed()
  );
}
