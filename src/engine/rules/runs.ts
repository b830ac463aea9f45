import { is, SQL } from "drizzle-orm";
import type { WriteAction } from "../../define/actions.ts";
import type { TargetTable } from "../../define/target-table.ts";
import {
  type Check,
  canEvaluate,
  isSameName,
  type KnownRules,
  type TableRules,
} from "./constraints.ts";
import type { Decision } from "./decision.ts";

export type Write = Decision["writes"][number];

/** Writes of one kind to the same columns of one target: what one statement can do. */
export interface Run {
  kind: Write["kind"];
  table: TargetTable;
  columns: readonly string[];
  writes: Write[];
  /**
   * If several writes to one row may become one: the CHECKs that the row must still pass at each
   * of them, and the writes that would take it from its stored state to each state on the way.
   */
  folding?: { rules: TableRules; checks: Check[]; skipped: WriteAction[] };
}

/**
 * Sorts a chunk's writes into few runs that end as the writes would one by one. A write joins the
 * first run that fits it and that follows all it depends on: its item's earlier writes, earlier
 * writes to its row, and earlier writes to tables that a foreign key ties to its own.
 */
export function runsOf(decisions: readonly Decision[], known: KnownRules): Run[] {
  const runs: Run[] = [];
  const lastOfRow = new Map<string, { run: number; position: number }>();
  const lastOfTable = new Map<string, number>();
  // A trigger may read any table, so it must find each write in its place, and none folded.
  const keepsOrder = decisions.some(({ writes }) =>
    writes.some(({ action }) => known.get(action.table.name.toLowerCase())?.hasTrigger),
  );
  for (const { writes } of decisions) {
    let earliest = keepsOrder ? Math.max(runs.length - 1, 0) : 0;
    for (const write of writes) {
      const { table, values } = write.action;
      const columns = Object.keys(values);
      // Under COLLATE NOCASE, keys that differ in case are one row.
      const row = write.rowId.toLowerCase();
      const last = lastOfRow.get(row);
      const lastRun = !keepsOrder && last && runs[last.run];
      if (lastRun && fits(lastRun, write, columns) && fold(lastRun, last.position, write)) continue;

      // ON CONFLICT takes its rows in order, but an UPDATE changes each row only once.
      if (last) earliest = Math.max(earliest, last.run + (write.kind === "upsert" ? 0 : 1));
      for (const name of tiedTables(write, known))
        earliest = Math.max(earliest, lastOfTable.get(name) ?? 0);
      while (earliest < runs.length && !fits(runs[earliest], write, columns)) earliest += 1;
      runs[earliest] ??= newRun(write, columns, known);
      const count = runs[earliest]?.writes.push(write) ?? 0;
      lastOfRow.set(row, { run: earliest, position: count - 1 });
      const name = table.name.toLowerCase();
      lastOfTable.set(name, Math.max(lastOfTable.get(name) ?? 0, earliest));
    }
  }
  return runs;
}

/** The same for writes to rows that are all new and all different, whose order does not matter. */
export function runsOfNewRows(decisions: readonly Decision[]): Run[] {
  const runs: Run[] = [];
  for (const { writes } of decisions) {
    for (const write of writes) {
      const columns = Object.keys(write.action.values);
      const run = runs.find((candidate) => fits(candidate, write, columns));
      if (run) run.writes.push(write);
      else runs.push({ kind: write.kind, table: write.action.table, columns, writes: [write] });
    }
  }
  return runs;
}

function fits(run: Run | undefined, write: Write, columns: readonly string[]): boolean {
  return (
    run?.kind === write.kind &&
    run.table === write.action.table &&
    run.columns.length === columns.length &&
    run.columns.every((name, position) => name === columns[position])
  );
}

/** A row follows its parents, and a delete follows the rows that may refer to it. In lower case. */
function tiedTables({ kind, action: { table } }: Write, known: KnownRules): string[] {
  const { foreignKeys = [] } = known.get(table.name.toLowerCase()) ?? {};
  if (kind !== "remove") return foreignKeys.map(({ parent }) => parent.toLowerCase());
  const isChild = ({ foreignKeys }: TableRules): boolean =>
    foreignKeys.some(({ parent }) => isSameName(parent, table.name));
  return [...known].flatMap(([name, rules]) => (isChild(rules) ? name : []));
}

function newRun({ kind, action: { table } }: Write, columns: string[], known: KnownRules): Run {
  const run: Run = { kind, table, columns, writes: [] };
  const rules = known.get(table.name.toLowerCase());
  if (!rules || (kind !== "add" && kind !== "update")) return run;
  // Folding hides the values on the way, so nothing may depend on them but a CHECK, which a query tests.
  const touches = (rule: { columns: string[] }): boolean =>
    rule.columns.some((name) => columns.some((column) => isSameName(column, name)));
  const checks = rules.checks.filter(touches);
  const updatesBySql = table.columns
    .values()
    .some(({ definition }) => is(definition.onUpdateFn?.(), SQL));
  const mayFold =
    !rules.isOpaque &&
    !updatesBySql &&
    !rules.foreignKeys.some(touches) &&
    !rules.uniqueIndexes.some((index) => !index.isPlain || touches(index)) &&
    checks.every((check) => canEvaluate(check, rules, table));
  return mayFold ? { ...run, folding: { rules, checks, skipped: [] } } : run;
}

/** Merges a write into the previous one to its row, if it can: amounts add up, and values replace. */
function fold(run: Run, position: number, write: Write): boolean {
  const earlier = run.writes[position];
  if (!run.folding || earlier?.rowId !== write.rowId) return false;
  const hidesNull = Object.entries(earlier.action.values).some(
    ([name, cell]) =>
      cell === null &&
      run.folding?.rules.columns.some(
        (column) => column.isNotNull && isSameName(column.name, name),
      ),
  );
  if (hidesNull) return false;
  let { values } = write.action;
  if (write.kind === "add") {
    const sums = Object.entries(values).map(
      ([name, amount]) => [name, Number(earlier.action.values[name]) + Number(amount)] as const,
    );
    if (sums.some(([, sum]) => Math.abs(sum) > Number.MAX_SAFE_INTEGER)) return false;
    values = Object.fromEntries(sums);
  }
  run.folding.skipped.push(earlier.action);
  run.writes[position] = { ...write, action: { ...write.action, values } };
  return true;
}
