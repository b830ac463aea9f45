import { canonicalJson } from "../base/json.ts";
import type { DatasetWrite } from "./dataset.ts";

/** Why a run's result differs from the plain run's, each with its remedy. */
export const CAUSES = {
  missing_version:
    "The target has no version, so whichever item arrives last wins. Give target() a `version`, " +
    "and pass each write the sender's sequence number or time of change.",
  equal_versions:
    "Items with one version hold different content, so arrival order decides. Use a finer " +
    "version, or a tuple whose second part breaks the tie.",
  partial_writes:
    "The writes to this row set different columns, and a late one is dropped whole. Give " +
    'target() `merge: "columns"`, or set every column in each write.',
  update_after_remove:
    "An update has a higher version than the row's remove, and needs a row to act on. Use upsert.",
  first_wins:
    "Items give insert() or once() different content for one key, and the first to arrive wins. " +
    "Make the content the same, or use upsert with a version.",
  lookup_changed:
    "A lookup found another row, or none, since the items that change its table came in another " +
    'order. Keep the rows that are looked up, and do not use `ifMissing: "null"` for one that will come.',
  impure_handler:
    "The same item does not always give the same actions. Take every value and key from the " +
    "item: no clock, no random number, no variable outside the handler.",
  outcome_changed:
    "An item had another outcome in this run. Look for an event id that is used twice, a foreign " +
    "key or a second unique index.",
} as const;

export type Cause = keyof typeof CAUSES;

/** Why a row depends on the order of arrival, given all the writes that the sample makes to it. */
export function causeOfOrderDependence(writes: readonly DatasetWrite[]): Cause {
  const isFirstWins = ({ kind, isInOnce }: DatasetWrite): boolean => kind === "insert" || isInOnce;
  const ordered = writes.filter((write) => write.kind !== "add" && !isFirstWins(write));
  const conflicting = [...Map.groupBy(ordered, ({ version }) => version).values()].filter(disagree);
  if (conflicting.some(([write]) => write?.version === "")) return "missing_version";
  if (conflicting.length > 0) return "equal_versions";

  const setting = ordered.filter(({ kind }) => kind !== "remove");
  const isPartial = new Set(setting.map(({ values }) => Object.keys(values).join())).size > 1;
  if (isPartial && !setting.every(({ table }) => table.mergesColumns)) {
    return "partial_writes";
  }
  const isRemovedBefore = ({ kind, version }: DatasetWrite): boolean =>
    kind === "update" &&
    ordered.some((other) => other.kind === "remove" && other.version < version);
  if (setting.some(isRemovedBefore)) return "update_after_remove";
  if (writes.some(({ lookups }) => lookups)) return "lookup_changed";
  // Whichever list or snapshot arrives last decides whether the row stays.
  if (ordered.some(({ table, version }) => table.scope && version === "")) return "missing_version";
  return writes.some(isFirstWins) ? "first_wins" : "outcome_changed";
}

/** Whether these writes would leave a row in more than one state. */
export function disagree(writes: readonly DatasetWrite[]): boolean {
  const differ = (contents: readonly unknown[]): boolean =>
    new Set(contents.map((content) => canonicalJson([content]))).size > 1;
  if (differ(writes.map(({ kind }) => kind === "remove"))) return true;
  if (!writes.every(({ table }) => table.mergesColumns))
    return differ(writes.map(({ values }) => values));
  const cells = writes.flatMap(({ values }) => Object.entries(values));
  return Map.groupBy(cells, ([column]) => column)
    .values()
    .some(differ);
}
