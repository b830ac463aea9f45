import { emptyCellOf, erasableTables } from "../../define/erase-options.ts";
import type { EraseRule, TargetTable } from "../../define/target-table.ts";
import type { Context } from "../../engine/context.ts";
import { rulesFor } from "../../engine/rules/erased.ts";
import type { Expectation } from "../../engine/rules/expectation.ts";
import { selectErased } from "../../erasure/erasures.ts";
import { hashOfSubject } from "../../formats/erasure.ts";
import type { Cell } from "../../formats/row-id.ts";
import { KEYS_PER_READ, type RowMismatch } from "./compare-rows.ts";

/** What an erasure of the subject with this hash takes from a row. */
interface Loss {
  hash: string | null | undefined;
  columns: EraseRule["columns"];
}

/**
 * The mismatches, less what erasures account for: an absent row, or an empty column, of a subject who
 * is erased now. `itemSubjects` has the hash of each item's subject.
 */
export async function withoutErasures(
  { db, config }: Context,
  expected: Expectation,
  itemSubjects: readonly (string | null | undefined)[],
  mismatches: readonly RowMismatch[],
): Promise<RowMismatch[]> {
  const tables = erasableTables(config.targets);
  const lossesOf = ({ rowId, items, storedCells }: RowMismatch): Loss[] => {
    const { key = [], targets: [table] = [] } = expected.rows.get(rowId) ?? {};
    if (!table) return [];
    const ofItem = itemSubjects[items.at(-1) ?? -1];
    const cells = expected.stateOf(rowId).cells;
    const own = rulesFor(tables, table.name).map(({ subject: { name }, tenant, columns }) => {
      // As for a write: the subject that the export names, or else the row, or else the item.
      const named = keyCell(table, key, name) ?? cells[name] ?? storedCells?.[name] ?? null;
      const owner = tenant ? String(keyCell(table, key, tenant.name)) : null;
      return { hash: named === null ? ofItem : hashOfSubject(String(named), owner), columns };
    });
    const goesWithParent = table.references.some(
      ({ parent, onDelete }) =>
        onDelete === "cascade" &&
        rulesFor(tables, parent.name).some(({ columns }) => columns === "row"),
    );
    return goesWithParent ? [...own, { hash: ofItem, columns: "row" }] : own;
  };

  const losses = mismatches.map(lossesOf);
  const hashes = [...new Set(losses.flat().flatMap(({ hash }) => hash || []))];
  const reads: ReturnType<typeof selectErased>[] = [];
  for (let start = 0; start < hashes.length; start += KEYS_PER_READ) {
    reads.push(selectErased(hashes.slice(start, start + KEYS_PER_READ)));
  }
  const erased = new Set((await db.batch(reads)).flat().map(({ hash }) => hash));
  return mismatches.flatMap((mismatch, at) =>
    whatRemains(mismatch, losses[at]?.filter(({ hash }) => erased.has(hash ?? "")) ?? []),
  );
}

function keyCell(table: TargetTable, key: readonly Cell[], column: string): Cell | undefined {
  return key[table.key.findIndex(({ name }) => name === column)];
}

function whatRemains(mismatch: RowMismatch, losses: readonly Loss[]): RowMismatch[] {
  if (mismatch.kind !== "differing") {
    const isErased = mismatch.kind === "missing" && losses.some(({ columns }) => columns === "row");
    return isErased ? [] : [mismatch];
  }
  const emptied = losses.flatMap(({ columns }) => (columns === "row" ? [] : columns));
  const columns = mismatch.columns.filter(
    ({ column, actual }) =>
      !emptied.some((one) => one.name === column && emptyCellOf(one) === actual),
  );
  return columns.length > 0 ? [{ ...mismatch, columns }] : [];
}
