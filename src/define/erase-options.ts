import { demand } from "../base/errors.ts";
import {
  type EraseRule,
  findColumn,
  type KeyColumns,
  type TargetColumn,
  type TargetTable,
} from "./target-table.ts";

export type ErasableTable = TargetTable & { erase: EraseRule };

export function resolveErase(
  table: TargetTable,
  { subject, erase }: { subject?: string; erase?: "row" | readonly string[] },
): EraseRule | undefined {
  if (subject === undefined && erase === undefined) return undefined;
  demand(
    subject && (erase === "row" || (Array.isArray(erase) && erase.length > 0)),
    `The target of ${table.name} needs both \`subject\`, a column, and \`erase\`: "row" or a list of columns.`,
  );
  const all = [...table.key, ...table.columns.values()];
  const find = (property: string): TargetColumn => findColumn(table.name, all, property);
  const column = find(subject ?? "");
  demand(
    column.affinity === "text" || column.isInteger,
    `The subject ${column.label} must be a text or integer column.`,
  );
  if (!Array.isArray(erase)) return { subject: column, tenant: table.tenant, columns: "row" };
  const columns = erase.map(find);
  for (const one of columns) {
    const isIn = ({ key }: Pick<KeyColumns, "key">): boolean => key.includes(one);
    demand(
      !isIn(table) && !table.scope?.key.includes(one),
      `${one.label} names its row, so it cannot be emptied. Use \`erase: "row"\`.`,
    );
    demand(
      !one.definition.notNull || (one.affinity === "text" && !table.otherKeys.some(isIn)),
      `${one.label} cannot be emptied. Make it nullable, or use \`erase: "row"\`.`,
    );
  }
  return { subject: column, tenant: table.tenant, columns };
}

/** What an erased column holds. */
export function emptyCellOf({ definition }: TargetColumn): "" | null {
  return definition.notNull ? "" : null;
}

/** What a rule erases, with its columns by their names in SQL. */
export function erasedNamesOf({ columns }: EraseRule): "row" | string[] {
  return columns === "row" ? columns : columns.map(({ name }) => name);
}

export function erasableTables(targets: readonly TargetTable[]): ErasableTable[] {
  return targets.filter((table): table is ErasableTable => table.erase !== undefined);
}
