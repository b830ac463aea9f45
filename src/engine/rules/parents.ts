import type { WriteAction } from "../../define/actions.ts";
import type { Reference, TargetTable } from "../../define/target-table.ts";
import { ItemError } from "../../formats/outcomes.ts";
import { rowId } from "../../formats/row-id.ts";
import { isReceivedAfter, type Place, versionOf } from "../../formats/stamp.ts";
import type { PlannedRows } from "./planned-rows.ts";
import { checkedReferences, type NeededRow, parentOf, scopesOver } from "./related-rows.ts";

export interface MissingParent extends NeededRow {
  rowId: string;
  reference: Reference;
}

/** The rows to which a write would refer, and which do not exist. */
export function missingParents(action: WriteAction, rows: PlannedRows): MissingParent[] {
  return checkedReferences(action).flatMap((reference) => {
    const parent = parentOf(action, reference);
    if (!parent || rows.find(parent)) return [];
    return { ...parent, rowId: rowId(parent.from, parent.key), reference };
  });
}

/**
 * What becomes of a write whose parent is missing. If the parent was deleted, the write is stale
 * where that delete is sure to have come after it, and would have cascaded to it. Otherwise it is
 * rejected, so that it can be retried if the parent is made again.
 */
export function fateOfOrphan(
  action: WriteAction,
  parent: MissingParent,
  rows: PlannedRows,
  { place, hasWaited, isErased }: { place: Place; hasWaited: boolean; isErased?: boolean },
  targets: readonly TargetTable[],
): "stale" | "waiting" {
  const tombstones = rows.tombstonesOf(parent.rowId);
  const wasDeleted =
    tombstones.length > 0 ||
    (isErased &&
      targets.some(({ name, erase }) => name === parent.from.name && erase?.columns === "row")) ||
    rows.before().find(parent) ||
    isReplacedSince(action, parent, rows, targets);
  if (!wasDeleted) return "waiting";
  const { columns, onDelete } = parent.reference;
  const cameAfter = (stamp: string): boolean =>
    isReceivedAfter(stamp, place) &&
    // With no versions to go by, a child that has waited may belong to the parent's next life.
    (action.version && versionOf(stamp) ? action.version <= versionOf(stamp) : !hasWaited);
  if (onDelete === "cascade" && tombstones.some(cameAfter)) return "stale";
  const names = columns.map(({ label }) => label).join(", ");
  const cells = parent.key.map((cell) => JSON.stringify(cell).slice(0, 100)).join(", ");
  const message = `${names} is ${cells}, and that row of ${parent.from.name} was deleted.`;
  throw new ItemError("parent_deleted", message);
}

/**
 * A mark does not say which rows it deleted, and the parent may still come with a later list. Only
 * a list at or past the child's own version shows that it will not.
 */
function isReplacedSince(
  { table, version }: WriteAction,
  parent: NeededRow,
  rows: PlannedRows,
  targets: readonly TargetTable[],
): boolean {
  return scopesOver(parent, targets).some(
    (scope) =>
      version !== "" &&
      String(scope.table.versionKinds) === String(table.versionKinds) &&
      version <= versionOf(rows.markOf(scope.table, scope.id)),
  );
}
