import { is, SQL, sql } from "drizzle-orm";
import type { TargetColumn } from "../../define/target-table.ts";
import { toCell } from "../../define/to-cell.ts";
import type { Cell } from "../../formats/row-id.ts";
import { abortAt, abortIf, each, failIf, type Statement } from "../../platform/database.ts";
import { TOO_MANY_STATEMENTS } from "../../platform/failures.ts";
import type { KnownRules } from "../rules/constraints.ts";
import type { Decision } from "../rules/decision.ts";
import { type Run, runsOf, runsOfNewRows, type Write } from "../rules/runs.ts";
import { selectBreakingCheck } from "./constraints.ts";
import { cellAt, hasKey, isNotNewer, stored, wasRemovedOrAwaited } from "./read-rows.ts";

/** Only writes that cannot share statements come near this, as beside a trigger. */
const MAX_RUNS = 1000;

/** The statements that change users' tables: few, yet in the order of one item at a time. */
export function writeRows(decisions: readonly Decision[], known: KnownRules): Statement[] {
  const runs = runsOf(decisions, known);
  if (runs.length > MAX_RUNS && decisions.length > 1) throw new Error(TOO_MANY_STATEMENTS);
  return runs.flatMap((run) => {
    if (run.kind === "remove") return [deleteRows(run)];
    if (run.kind === "upsert" || run.kind === "insert")
      return [insertRows(run, sql`true`, overwrite(run))];
    return [...checkSkipped(run), updateRows(run), ...(run.kind === "add" ? [guardSums(run)] : [])];
  });
}

/**
 * The same for rows that were presumed new and not read. The insert is its own guard: it aborts the
 * batch at a row that exists, was deleted or is waited for.
 */
export function writeNewRows(decisions: readonly Decision[]): Statement[] {
  return runsOfNewRows(decisions).map((run) => {
    const { key } = run.table;
    const abort = abortAt(sql`given.key`);
    const isUnknown = sql`iif(${wasRemovedOrAwaited(run.table, "given")}, ${abort}, true)`;
    const first = sql.identifier(key[0]?.name ?? "");
    const onConflict = sql`ON CONFLICT (${list(key.map(nameOf))}) DO UPDATE SET ${first} = ${abortAt(sql`excluded.${first}`)}`;
    return insertRows(run, isUnknown, onConflict);
  });
}

/** Breaks the batch as a CHECK would have, if a folded write would have broken one on its own. */
function checkSkipped({ folding }: Run): Statement[] {
  const [first, ...others] = folding?.skipped ?? [];
  if (!folding || !first) return [];
  return folding.checks.map((check) =>
    failIf(
      sql`EXISTS (${selectBreakingCheck(check, folding.rules, [first, ...others])})`,
      `CHECK constraint failed: ${check.label}`,
    ),
  );
}

/**
 * The plan rejects an `add` that overflows, but another consumer may have added since the view,
 * which moves no stamp. That counts as a lost race, and the next plan sees the new total.
 */
function guardSums(run: Run): Statement {
  const { table } = run;
  const overflows = run.columns.map((name) => {
    const limit = table.columns.get(name)?.isInteger ? "9223372036854775808.0" : "9e999";
    return sql`CASE typeof(${stored(name)}) WHEN 'real' THEN abs(${stored(name)}) >= ${sql.raw(limit)} END`;
  });
  return abortIf(sql`EXISTS (
    SELECT 1
    FROM ${each(run.writes.map(({ action }) => action.key))} AS given
    CROSS JOIN ${sql.identifier(table.name)} AS stored ON ${hasKey(table, "given")}
    WHERE ${sql.join(overflows, sql` OR `)}
  )`);
}

function insertRows(run: Run, condition: SQL, onConflict: SQL): Statement {
  const { table } = run;
  const given = givenColumns(run);
  // A default that is SQL goes into the statement. Any other is made for each row.
  const defaults = otherColumns(run).flatMap((column) => {
    const { default: fixed, defaultFn, onUpdateFn } = column.definition;
    const make = fixed === undefined ? (defaultFn ?? onUpdateFn) : () => fixed;
    return make ? [{ column, make, sample: make() }] : [];
  });
  const computed = defaults.flatMap(({ column, sample }) =>
    is(sample, SQL) ? [{ column, sample }] : [],
  );
  const made = defaults.filter(({ sample }) => !is(sample, SQL));
  const bound = [...given, ...made.map(({ column }) => column)];
  const rows = run.writes.map((write) => {
    const row = cellsOf(run, write);
    for (const { column, make } of made) row.push(toCell(column, make()));
    return row;
  });

  const names = [...bound, ...computed.map(({ column }) => column)].map(nameOf);
  const values = [...bound.map(givenCell), ...computed.map(({ sample }) => sample)];
  return sql`
    INSERT INTO ${sql.identifier(table.name)} AS stored (${list(names)})
    SELECT ${list(values)}
    FROM ${each(rows)} AS given
    WHERE ${condition}
    ${onConflict}`;
}

/** The conflict clause of an upsert. An insert has none: the plan has found its row absent. */
function overwrite(run: Run): SQL {
  const { table } = run;
  if (run.kind === "insert" || !table.stamp) return sql``;
  const changes = givenColumns(run)
    .slice(table.key.length)
    .map((column) => sql`${nameOf(column)} = excluded.${nameOf(column)}`);
  return sql`
    ON CONFLICT (${list(table.key.map(nameOf))})
    DO UPDATE SET ${list([...changes, ...onUpdate(run)])}
    WHERE ${isNotNewer(table, sql`excluded.${nameOf(table.stamp)}`)}`;
}

function updateRows(run: Run): Statement {
  const { table } = run;
  const changes = givenColumns(run).map((column, position) => {
    const cell = givenCell(column, position);
    const value = run.kind === "add" ? sql`coalesce(${stored(column.name)}, 0) + (${cell})` : cell;
    return sql`${nameOf(column)} = ${value}`;
  });
  return sql`
    UPDATE ${sql.identifier(table.name)} AS stored
    SET ${list([...changes.slice(table.key.length), ...onUpdate(run)])}
    FROM ${each(run.writes.map((write) => cellsOf(run, write)))} AS given
    WHERE ${isGivenRow(run)}`;
}

function deleteRows(run: Run): Statement {
  const { table } = run;
  return sql`
    DELETE FROM ${sql.identifier(table.name)}
    WHERE (${list(table.key.map(({ name }) => stored(name, table.name)))}) IN (
      SELECT ${list(table.key.map(({ name }) => stored(name)))}
      FROM ${each(run.writes.map((write) => cellsOf(run, write)))} AS given
      CROSS JOIN ${sql.identifier(table.name)} AS stored ON ${isGivenRow(run)}
    )`;
}

function isGivenRow(run: Run): SQL {
  const { table } = run;
  const matches = hasKey(table, "given");
  if (!table.stamp || run.kind === "add") return matches;
  const stamp = cellAt("given", givenColumns(run).length - 1);
  return sql`${matches} AND ${isNotNewer(table, stamp)}`;
}

/** The key, the values and, unless it adds, the stamp: the order of `cellsOf`. */
function givenColumns({ kind, table, columns }: Run): TargetColumn[] {
  const values = columns.flatMap((name) => table.columns.get(name) ?? []);
  return [...table.key, ...values, ...(table.stamp && kind !== "add" ? [table.stamp] : [])];
}

function cellsOf({ kind, table }: Run, { action, stamp }: Write): Cell[] {
  const cells = action.key.concat(Object.values(action.values));
  if (table.stamp && kind !== "add") cells.push(stamp);
  return cells;
}

function otherColumns({ table, columns }: Run): TargetColumn[] {
  return [...table.columns.values()].filter(({ name }) => !columns.includes(name));
}

/** Drizzle's `$onUpdate`. */
function onUpdate(run: Run): SQL[] {
  return otherColumns(run).flatMap((column) => {
    const value = column.definition.onUpdateFn?.();
    if (value === undefined) return [];
    return sql`${nameOf(column)} = ${is(value, SQL) ? value : sql.param(value, column.definition)}`;
  });
}

function givenCell({ affinity }: TargetColumn, position: number): SQL {
  return cellAt("given", position, affinity === "blob");
}

function nameOf({ name }: TargetColumn): SQL {
  return sql`${sql.identifier(name)}`;
}

function list(parts: SQL[]): SQL {
  return sql.join(parts, sql`, `);
}
