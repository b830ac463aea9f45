import { getTableName } from "drizzle-orm";
import { getTableConfig, type SQLiteTable } from "drizzle-orm/sqlite-core";
import { everyAction, isWrite } from "../../define/actions.ts";
import type { KeyColumns } from "../../define/target-table.ts";
import { stampOf } from "../../formats/stamp.ts";
import type { Decision, Entry, PlannedWrite } from "./decision.ts";
import { cascades } from "./related-rows.ts";

/**
 * How many of these items can share a chunk. The plan follows a cascade from a row to the children
 * that the chunk writes, but not through other rows. So a delete must be the last thing in a chunk that
 * writes rows two or more foreign keys below it, or looks up any below it.
 */
export function countUpToCascade(
  entries: readonly Entry[],
  decisions: readonly Decision[],
): number {
  const deletes = ({ kind, wasPresent }: PlannedWrite): boolean => kind === "remove" && wasPresent;
  if (!decisions.some(({ writes }) => writes.some(deletes))) return entries.length;

  const actions = entries
    .flatMap(({ evaluation }) => everyAction(evaluation.actions))
    .filter(isWrite);
  const written = tablesOf(actions.flatMap(({ kind, table }) => (kind === "remove" ? [] : table)));
  const lookedUp = tablesOf(actions.flatMap(({ lookups = [] }) => lookups.map(({ from }) => from)));
  const unseen = ancestorsOf([...written.flatMap(parentsOf), ...lookedUp]);
  const first = decisions.find(({ writes }) =>
    writes.some((write) => deletes(write) && unseen.has(write.action.table.name)),
  );
  const place = first && stampOf("", first.entry);
  return entries.findIndex((entry) => stampOf("", entry) === place) + 1 || entries.length;
}

function tablesOf(keys: readonly KeyColumns[]): SQLiteTable[] {
  return [...new Set(keys.flatMap(({ key }) => key[0]?.definition.table ?? []))];
}

/** The tables whose deletes reach this one through one foreign key. */
function parentsOf(table: SQLiteTable): SQLiteTable[] {
  const foreignKeys = getTableConfig(table).foreignKeys.filter(cascades);
  return foreignKeys.map((foreignKey) => foreignKey.reference().foreignTable);
}

/** The names of the tables whose deletes reach these, through any number of foreign keys. */
function ancestorsOf(children: readonly SQLiteTable[]): Set<string> {
  const ancestors = new Set(children.flatMap(parentsOf));
  for (const table of ancestors) for (const parent of parentsOf(table)) ancestors.add(parent);
  return new Set([...ancestors].map(getTableName));
}
