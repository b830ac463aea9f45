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
    "The writes to this row set different columns, and a late one is dropped whole. Set every " +
    "column in each write, or give each group of columns a target with its own stamp column.",
  update_after_remove:
    "An update has a higher version than the row's remove, and needs a row to act on. Use upsert.",
  first_wins:
    "Items give insert() or once() different content for one key, and the first to arrive wins. " +
    "Make the content the same, or use upsert with a version.",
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
  if (new Set(setting.map(({ values }) => Object.keys(values).join())).size > 1) {
    return "partial_writes";
  }
  const isRemovedBefore = ({ kind, version }: DatasetWrite): boolean =>
    kind === "update" &&
    ordered.some((other) => other.kind === "remove" && other.version < version);
  if (setting.some(isRemovedBefore)) return "update_after_remove";
  return writes.some(isFirstWins) ? "first_wins" : "outcome_changed";
}

/** Whether these writes would leave a row in more than one state. */
export function disagree(writes: readonly DatasetWrite[]): boolean {
  const contents = writes.map(({ kind, values }) => canonicalJson([kind === "remove", values]));
  return new Set(contents).size > 1;
}
