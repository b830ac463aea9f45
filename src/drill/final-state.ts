import { readKeys, readRows } from "../admin/rows/inspect-rows.ts";
import { type RowKey, showRowId } from "../admin/rows/show-rows.ts";
import { canonicalJson } from "../base/json.ts";
import { ABSENT } from "../engine/rules/row-state.ts";
import { asCell, type Cell, rowId } from "../formats/row-id.ts";
import type { Database } from "../platform/database.ts";
import { type Cause, causeOfOrderDependence } from "./causes.ts";
import { contentOf, type Dataset } from "./dataset.ts";
import { type OwedCallRow, selectOwedCalls } from "./tables.ts";

/** Far more than a sample and a migration's seed rows put into one table. */
const MAX_TABLE_ROWS = 50_000;

type Cells = Record<string, Cell>;

/** The rows and the deliveries at the end of a run. */
export interface FinalState {
  rows: Map<string, Cells>;
  calls: OwedCallRow[];
}

interface RowDifference extends RowKey {
  /** The columns that differ. Null where the run has no such row. */
  expected: Cells | null;
  actual: Cells | null;
  /** The items of the sample that write it. */
  items: number[];
  cause: Cause;
}

interface CallDifference extends Omit<OwedCallRow, "count"> {
  /** How many such calls are owed. */
  expected: number;
  actual: number;
  cause: Cause;
}

export interface Differences {
  rows: RowDifference[];
  calls: CallDifference[];
}

/** Only the columns that the handler sets: a stamp or a default such as the time always differs. */
export async function readFinalState(db: Database, dataset: Dataset): Promise<FinalState> {
  const rows = new Map<string, Cells>();
  const writesByTarget = Map.groupBy([...dataset.writes.values()].flat(), ({ table }) => table);
  for (const table of dataset.targets) {
    const writes = writesByTarget.get(table) ?? [];
    const columns = [...new Set(writes.flatMap(({ values }) => Object.keys(values)))];
    const keys = await readKeys(db, table, [], MAX_TABLE_ROWS);
    const stored = await readRows(
      db,
      [table],
      keys.map((key) => ({ key })),
    );
    for (const id of keys.map((key) => rowId(table, key))) {
      const { cells } = stored.get(id) ?? ABSENT;
      const written = Object.fromEntries(columns.map((name) => [name, asCell(cells[name])]));
      rows.set(id, { ...rows.get(id), ...written });
    }
  }
  const calls = await db.all(selectOwedCalls());
  return { rows, calls: calls.filter((call) => !dataset.droppable.has(contentOf(call))) };
}

/** `cause` is that of every difference. Without it, the order of arrival is blamed. */
export function compareStates(
  dataset: Dataset,
  [expected, actual]: [FinalState, FinalState],
  cause?: Cause,
): Differences {
  const rows = [...new Set([...expected.rows.keys(), ...actual.rows.keys()])].flatMap((id) => {
    const [before, after] = [expected.rows.get(id), actual.rows.get(id)];
    if (canonicalJson([before]) === canonicalJson([after])) return [];
    const writes = dataset.writes.get(id) ?? [];
    return {
      ...showRowId(id),
      expected: differingCells(before, after),
      actual: differingCells(after, before),
      items: [...new Set(writes.map(({ index }) => index))],
      cause: cause ?? causeOfOrderDependence(writes),
    };
  });
  const byCall = Map.groupBy([...expected.calls, ...actual.calls], (call) =>
    JSON.stringify([call.destination, call.method, call.path, call.body]),
  );
  const calls = [...byCall.values()].flatMap((same) => {
    const countIn = ({ calls }: FinalState): number =>
      same.find((c) => calls.includes(c))?.count ?? 0;
    const counts = { expected: countIn(expected), actual: countIn(actual) };
    if (!same[0] || counts.expected === counts.actual) return [];
    const { count: _count, ...call } = same[0];
    return { ...call, ...counts, cause: cause ?? "first_wins" };
  });
  return { rows, calls };
}

function differingCells(cells: Cells | undefined, other: Cells | undefined): Cells | null {
  if (!cells) return null;
  return Object.fromEntries(Object.entries(cells).filter(([name, cell]) => other?.[name] !== cell));
}
