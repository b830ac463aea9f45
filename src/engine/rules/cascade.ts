import { getTableName } from "drizzle-orm";
import { getTableConfig, type SQLiteTable } from "drizzle-orm/sqlite-core";
import { everyAction, isWrite, type WriteAction } from "../../define/actions.ts";
import type { Entry } from "./plan.ts";

const CASCADING: readonly unknown[] = ["cascade", "set null", "set default"];

/**
 * How many of these items can share a chunk. A delete that cascades changes rows that the plan does
 * not see, so if the chunk also writes such rows, that delete must be the last thing in it.
 */
export function countUpToCascade(entries: readonly Entry[]): number {
  const removes = ({ evaluation }: Entry): boolean =>
    everyAction(evaluation.actions).some(({ kind }) => kind === "remove");
  if (!entries.some(removes)) return entries.length;

  const writes = entries.map(({ evaluation }) => everyAction(evaluation.actions).filter(isWrite));
  const written = writes.flat().filter(({ kind }) => kind !== "remove");
  const parents = parentsOf(written.flatMap(({ table }) => table.key[0]?.definition.table ?? []));
  const cascades = ({ kind, table }: WriteAction): boolean =>
    kind === "remove" && parents.has(table.name);
  return writes.findIndex((ofItem) => ofItem.some(cascades)) + 1 || entries.length;
}

/** The names of the tables whose deletes reach these, through any number of foreign keys. */
function parentsOf(children: readonly SQLiteTable[]): Set<string> {
  const parents = new Set<string>();
  const tables = new Set(children);
  for (const table of tables) {
    for (const foreignKey of getTableConfig(table).foreignKeys) {
      if (!CASCADING.includes(foreignKey.onDelete)) continue;
      const { foreignTable } = foreignKey.reference();
      parents.add(getTableName(foreignTable));
      tables.add(foreignTable);
    }
  }
  return parents;
}
