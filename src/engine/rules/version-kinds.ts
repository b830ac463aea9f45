import { GUARDED_BY, type TableAction } from "../../define/actions.ts";
import type { TargetTable } from "../../define/target-table.ts";
import { ItemError } from "../../formats/outcomes.ts";
import { placeOf, versionOf } from "../../formats/stamp.ts";
import type { RowState } from "./row-state.ts";

export const VERSION_REMEDY =
  "Restore the `version` that the target had, or give it a new stamp column, in which the next " +
  "write to each row wins however old it is.";

/** Rejects a write whose version cannot be compared with the one in its row's stamp, tombstone or mark. */
export function checkVersionKind(
  { kind, table, version }: TableAction,
  row: RowState,
  mark: string,
  targets: readonly TargetTable[],
): void {
  if (GUARDED_BY[kind] !== "stamp" || !table.stamp) return;
  for (const stamp of [row.stamps[table.stamp.name], row.tombstones[table.stamp.name], mark]) {
    const fault = stamp && versionMismatch(table, kindsOf(version), stamp, targets);
    if (fault) throw new ItemError("version_mismatch", `${fault} ${VERSION_REMEDY}`);
  }
}

/** Says how a stored stamp disagrees with a target's kind of version, if it does. */
export function versionMismatch(
  table: TargetTable,
  kinds: readonly string[],
  stamp: string,
  targets: readonly TargetTable[],
): string | undefined {
  const stored = kindsOf(versionOf(stamp));
  if (stored.length === 0 || !placeOf(stamp)) return undefined;
  // A tuple may grow or shrink at its end. A target with no version may share its stamp column
  // with one that has, and then gives way to it by design.
  const compares =
    kinds.length > 0
      ? kinds.every((kind, position) => kind === (stored[position] ?? kind))
      : targets.some(
          ({ name, stamp, versionKinds }) =>
            name === table.name && stamp?.name === table.stamp?.name && versionKinds.length > 0,
        );
  if (compares) return undefined;
  const own = kinds.length > 0 ? `the target's is ${kinds.join(", ")}` : "the target has none";
  return (
    `${table.name}.${table.stamp?.name} holds a version of the kind ${stored.join(", ")}, ` +
    `and ${own}, so they cannot be compared.`
  );
}

/** The kinds of an encoded version's parts. No two kinds share a spelling. */
function kindsOf(version: string): string[] {
  const parts = version.split(",").slice(0, -1);
  return parts.map((part) =>
    /^[np]/.test(part) ? "integer" : part.includes("T") ? "instant" : "text",
  );
}
