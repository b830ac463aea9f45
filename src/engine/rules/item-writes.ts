import type { Action, ReplaceAction, TableAction, WriteAction } from "../../define/actions.ts";
import { scopeTooLarge } from "../../define/make-writes.ts";
import { ItemError } from "../../formats/outcomes.ts";
import { rowId } from "../../formats/row-id.ts";
import { stampOf } from "../../formats/stamp.ts";
import type { Decision, Planning } from "./decision.ts";
import { raiseOutcome } from "./decision.ts";
import { withoutErased, withRowEmptied } from "./erased.ts";
import { lookUp, type UnmetLookup } from "./lookups.ts";
import { fateOfOrphan, type MissingParent, missingParents } from "./parents.ts";
import { PlannedRows } from "./planned-rows.ts";
import { idsOf, isTree, otherIdsOf, scopeIdOf } from "./related-rows.ts";
import { changeAfterWait, changeRow } from "./row-change.ts";
import type { RowChange, RowState } from "./row-state.ts";
import { removesFor } from "./scope.ts";
import { type Step, Steps } from "./steps.ts";
import { checkVersionKind } from "./version-kinds.ts";

/** A row without which an item cannot go on. */
export type MissingRow = { rowId: string; needsCommit?: boolean };

/** Why one step cannot run yet: its own row is missing, or one that it needs. */
type Obstacle = MissingRow & (UnmetLookup | MissingParent | { isOwn: true });

const NONE: readonly never[] = [];

/** Plans the writes of one item, into its decision and its own copy of the rows. */
export class ItemWrites {
  readonly rows: PlannedRows;
  /** The actions that a newer write has overtaken, in whole or in part. */
  readonly overtaken: Action[] = [];
  readonly #decision: Decision;
  readonly #planning: Planning;
  readonly #steps: Steps;
  readonly #hasWaited: boolean;
  /** The ids of missing rows that this item would have made, had it not been stale. */
  #staleRows?: Set<string>;

  constructor(
    actions: readonly TableAction[],
    decision: Decision,
    hasWaited: boolean,
    planning: Planning,
  ) {
    this.#hasWaited = hasWaited;
    this.rows = new PlannedRows(planning.view);
    this.#decision = decision;
    this.#planning = planning;
    this.#steps = new Steps(actions);
  }

  /** Returns the first row that must exist and does not. */
  run(): MissingRow | null {
    const steps = this.#steps;
    for (let step = steps.current(); step; step = steps.current()) {
      const obstacle = this.#try(step);
      if (!obstacle) steps.finish();
      else if ("isOwn" in obstacle || obstacle.needsCommit) return obstacle;
      else if (steps.bringForward(obstacle.rowId)) continue;
      else if (this.#isStaleWithout(obstacle, step)) this.#skipAsStale(step);
      else return obstacle;
    }
    return null;
  }

  #try(step: Step): Obstacle | null {
    if (step.kind === "clear") return this.#clear(step.of);
    if (step.kind === "mark") return this.#mark(step.of);
    return this.#write(step);
  }

  #write(given: WriteAction): Obstacle | null {
    const { entry } = this.#decision;
    const { action: asked, unmet } = this.#lookUp(given);
    const unnamed = unmet.find(({ lookup }) => lookup.column.isKey);
    if (unnamed) return unnamed;

    const id = rowId(asked.table, asked.key);
    const row = this.rows.get(id);
    const { erased } = this.#planning.view;
    const action = erased ? withoutErased(asked, row, entry.isErased === true, erased) : asked;
    if (!action) return this.#noteStale(given, asked);
    const mark = this.rows.markOf(action.table, scopeIdOf(action));
    checkVersionKind(action, row, mark, this.#planning.config.targets);
    const change = (this.#hasWaited ? changeAfterWait : changeRow)(action, row, entry, mark);
    if (!change) return { rowId: id, isOwn: true };

    // Only what is really written needs other rows, so a stale write never waits.
    const written = action.kind === "remove" ? undefined : change.write?.action;
    const obstacle =
      written &&
      (this.#missingParent(written) ??
        unmet.find(({ lookup }) => lookup.column.name in written.values));
    if (obstacle) return obstacle;

    this.#record(id, action, row, erased ? withRowEmptied(change, row, erased) : change);
    raiseOutcome(this.#decision, change.outcome);
    if (change.outcome === "stale" || change.lostColumns) this.overtaken.push(given);
    if (change.outcome === "stale" && !row.present) this.#noteAbsent(action);
    if (change.write?.kind === "remove") this.#saveTombstone(id, action);
    return null;
  }

  #missingParent(action: WriteAction): MissingParent | undefined {
    if (action.table.references.length === 0) return undefined;
    return missingParents(action, this.rows).find(
      (parent) =>
        // Rows that refer to each other, or a collation, are left to SQLite to allow or refuse.
        !this.#steps.isUnderWay(parent.rowId) &&
        (this.#steps.isPending(parent.rowId) || !this.rows.hasWrittenInOtherCase(parent.rowId)) &&
        (!this.#planning.presumesParents || this.#wasDeleted(parent.rowId)),
    );
  }

  #wasDeleted(id: string): boolean {
    return this.#staleRows?.has(id) === true || this.rows.tombstonesOf(id).length > 0;
  }

  #isStaleWithout(missing: UnmetLookup | MissingParent, step: Step): boolean {
    if (this.#staleRows?.has(missing.rowId)) return true;
    if ("of" in step) return false;
    const { entry } = this.#decision;
    if ("reference" in missing) {
      const item = { place: entry, hasWaited: this.#hasWaited, isErased: entry.isErased };
      return (
        fateOfOrphan(step, missing, this.rows, item, this.#planning.config.targets) === "stale"
      );
    }
    // Its key is not known, so only its scope can show that it is stale.
    const mark = missing.lookup.column.isKey ? this.rows.markOf(step.table, scopeIdOf(step)) : "";
    return stampOf(step.version, entry) < mark;
  }

  #skipAsStale(step: Step): void {
    if ("of" in step) this.#noteStale(step.of);
    else this.#noteStale(step, step);
    this.#steps.finish();
  }

  /** `absent` is the row that is then not made. */
  #noteStale(action: Action, absent?: WriteAction): null {
    raiseOutcome(this.#decision, "stale");
    this.overtaken.push(action);
    if (absent) this.#noteAbsent(absent);
    return null;
  }

  /** The part of a `replace` that deletes. */
  #clear(action: ReplaceAction): Obstacle | null {
    const { entry } = this.#decision;
    const { table } = action;
    if (this.#planning.view.unread.has(table)) throw scopeTooLarge(table);
    const { action: scope, unmet } = this.#lookUp(action);
    if (unmet[0]) return unmet[0];
    const stamp = stampOf(action.version, entry);
    const isWrittenLater = (id: string): boolean => this.#steps.isPending(id);
    const removes = removesFor(action, scopeIdOf(scope) ?? "", stamp, this.rows, isWrittenLater);
    const isPresent = ({ key }: WriteAction): boolean => this.rows.get(rowId(table, key)).present;
    const kept = removes.length > 0 && isTree(table) ? action.rows.filter(isPresent) : [];
    for (const remove of removes) {
      const id = rowId(table, remove.key);
      const row = this.rows.get(id);
      checkVersionKind(remove, row, "", this.#planning.config.targets);
      const change = changeRow(remove, row, entry);
      if (!change) continue;
      // The mark stands for its tombstone.
      const after = { ...change.after, tombstones: row.tombstones };
      this.#record(id, remove, row, { ...change, after });
      if (change.outcome === "applied") raiseOutcome(this.#decision, "applied");
    }
    if (kept.every(isPresent)) return null;
    const message = `A list of ${table.name} leaves out the parent of a row that it has.`;
    throw new ItemError("parent_deleted", message);
  }

  #mark(action: ReplaceAction): Obstacle | null {
    const { action: scope, unmet } = this.#lookUp(action);
    if (unmet[0]) return unmet[0];
    const id = scopeIdOf(scope) ?? "";
    const mark = this.rows.markOf(action.table, id);
    const stamp = stampOf(action.version, this.#decision.entry);
    checkVersionKind(scope, this.rows.get(id), mark, this.#planning.config.targets);
    raiseOutcome(this.#decision, stamp < mark ? "stale" : "unchanged");
    if (stamp < mark || !new Set(action.rows).isDisjointFrom(new Set(this.overtaken))) {
      this.overtaken.push(action);
    }
    if (stamp <= mark) return null;
    this.rows.setMark(action.table, id, stamp);
    this.#saveTombstone(id, scope, true);
    return null;
  }

  #lookUp<Some extends TableAction>(action: Some): { action: Some; unmet: readonly UnmetLookup[] } {
    if (!action.lookups) return { action, unmet: NONE };
    return lookUp(action, this.rows, stampOf(action.version, this.#decision.entry));
  }

  #record(id: string, { table, key }: WriteAction, row: RowState, change: RowChange): void {
    this.rows.set({ id, table, key }, change.after);
    this.#decision.tie ||= change.tie;
    if (!change.write) return;
    const { kind, action, stamp } = change.write;
    const otherIds =
      table.otherKeys.length === 0 ? NONE : gainedIds({ table, key }, row, change.after);
    this.#decision.writes.push({
      kind,
      action,
      stamp,
      rowId: id,
      otherIds,
      wasPresent: row.present,
      wakes: row.awaited,
    });
  }

  #saveTombstone(id: string, { table, version }: TableAction, isMark = false): void {
    const stamp = stampOf(version, this.#decision.entry);
    this.#decision.tombstones.push({ rowId: id, table, stamp, isMark });
  }

  #noteAbsent(action: WriteAction): void {
    this.#staleRows ??= new Set();
    for (const id of idsOf(action)) this.#staleRows.add(id);
  }
}

/** The ids under other keys that a row has after a change, and had not before. */
function gainedIds(
  row: Pick<WriteAction, "table" | "key">,
  before: RowState,
  after: RowState,
): string[] {
  const idsIn = ({ present, cells }: RowState): string[] =>
    present ? otherIdsOf({ ...row, values: cells }) : [];
  const had = idsIn(before);
  return idsIn(after).filter((id) => !had.includes(id));
}
