import { getTableName } from "drizzle-orm";
import { getTableConfig, type SQLiteTable } from "drizzle-orm/sqlite-core";
import { type Action, changesTable, everyAction, isWrite } from "../../define/actions.ts";
import type { Entry } from "./decision.ts";
import { cascades } from "./related-rows.ts";

/**
 * How many of these items can share a chunk. The plan follows a cascade from a row to its children,
 * but not through rows that it has not read. So if the chunk writes rows that are two or more foreign
 * keys below a delete, that delete must be the last thing in it.
 */
export function countUpToCascade(entries: readonly Entry[]): number {
  const deletes = ({ kind }: Action): boolean => kind === "remove" || kind === "replace";
  if (!entries.some(({ evaluation }) => everyAction(evaluation.actions).some(deletes))) {
    return entries.length;
  }
  const actions = entries.map(({ evaluation }) => everyAction(evaluation.actions));
  const written = actions
    .flat()
    .filter(isWrite)
    .filter((action) => !deletes(action));
  const tables = new Set(written.flatMap(({ table }) => table.key[0]?.definition.table ?? []));
  const distant = ancestorsOf([...tables].flatMap(parentsOf));
  const cascadesFar = (action: Action): boolean =>
    deletes(action) && changesTable(action) && distant.has(action.table.name);
  return actions.findIndex((ofItem) => ofItem.some(cascadesFar)) + 1 || entries.length;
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
