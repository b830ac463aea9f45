import type { KeyColumns, TargetTable } from "../../define/target-table.ts";
import { type Cell, rowId, type StoredCell } from "../../formats/row-id.ts";
import {
  cascades,
  cellOf,
  idIn,
  idsOf,
  isRelated,
  type KnownRow,
  type NeededRow,
  otherIdsOf,
  parentIdOf,
  scopeIdOf,
} from "./related-rows.ts";
import { ABSENT, type Cells, type RowState } from "./row-state.ts";

export interface NamedRow {
  id: string;
  table: TargetTable;
  key: readonly Cell[];
  /** In a scope's group: the id that its own cells give that scope, which a collation lets differ. */
  ownScopeId?: string;
}

/** What was read of a parent, or of a row to look up. */
export interface NeededState {
  /** Null if there is no such row, or if the chunk writes it and so knows it better. */
  cells: Cells | null;
  tombstone: string | null;
}

/** The rows that a chunk's items touch. What is not here does not exist. */
export interface RowView {
  /** By row id. A scope's mark is here too, as a tombstone under the scope's id. */
  rows: Map<string, RowState>;
  needed: Map<string, NeededState>;
  /** Under the id of a scope, another key or a parent, the rows that have had it at some point. */
  groups: Map<string, Map<string, NamedRow>>;
  /** The targets whose scopes had too many rows to read. */
  unread: Set<TargetTable>;
}

const CHILDREN_OF = "children of ";

/** A view's rows under one item's changes, which reach the view only with `apply`. */
export class PlannedRows {
  readonly #view: RowView;
  readonly #changed = new Map<string, RowState>();

  constructor(view: RowView) {
    this.#view = view;
  }

  get(id: string): RowState {
    return this.#changed.get(id) ?? this.#view.rows.get(id) ?? ABSENT;
  }

  /** The rows as they were before this item. */
  before(): PlannedRows {
    return new PlannedRows(this.#view);
  }

  apply(): void {
    for (const [id, row] of this.#changed) this.#view.rows.set(id, row);
  }

  set(row: NamedRow, state: RowState): void {
    const deleted = !state.present && this.get(row.id).present && this.#known(row);
    this.#changed.set(row.id, state);
    if (deleted) this.#cascade(deleted);
    else if (state.present) addToGroups(this.#view, row, state);
  }

  markOf(table: TargetTable, scopeId: string | undefined): string {
    return (scopeId && this.get(scopeId).tombstones[table.stamp?.name ?? ""]) || "";
  }

  setMark(table: TargetTable, scopeId: string, stamp: string): void {
    const state = this.get(scopeId);
    const tombstones = { ...state.tombstones, [table.stamp?.name ?? ""]: stamp };
    this.#changed.set(scopeId, { ...state, tombstones });
  }

  /** The rows that exist, and have these cells in these columns. */
  within(columns: KeyColumns | undefined, id: string): NamedRow[] {
    return this.#group(id).filter((row) =>
      [id, row.ownScopeId ?? id].includes(idIn(this.#known(row), columns) ?? ""),
    );
  }

  /** Reads the row's cells, or is undefined if there is no such row. A default is not known yet. */
  find({ from, key }: NeededRow): ((column: string) => StoredCell | undefined) | undefined {
    const id = rowId(from, key);
    const [other] = this.within(from, id);
    const own = this.get(id);
    if (other && !own.present) return (column) => cellOf(this.#known(other), column);
    const cells = own.present ? own.cells : this.#view.needed.get(id)?.cells;
    if (!cells) return undefined;
    return (column) => key[from.key.findIndex(({ name }) => name === column)] ?? cells[column];
  }

  /** Whether the item has written a row that is this one under COLLATE NOCASE. */
  hasWrittenInOtherCase(id: string): boolean {
    const lower = id.toLowerCase();
    return this.#changed
      .entries()
      .some(([own, { present }]) => present && own.toLowerCase() === lower);
  }

  /** The stamps with which a row was deleted, through any target. */
  tombstonesOf(id: string): string[] {
    const stamps = [
      this.#view.needed.get(id)?.tombstone,
      ...Object.values(this.get(id).tombstones),
    ];
    return stamps.filter((stamp) => typeof stamp === "string");
  }

  #known({ id, table, key }: NamedRow): KnownRow {
    return { table, key, values: this.get(id).cells };
  }

  #group(id: string): NamedRow[] {
    const rows = this.#view.groups.get(id)?.values() ?? [];
    return [...rows].filter((row) => this.get(row.id).present);
  }

  /** Does to the known children of a deleted row what SQLite will. */
  #cascade(parent: KnownRow): void {
    const parentIds = idsOf(parent);
    for (const parentId of parentIds) {
      for (const child of this.#group(CHILDREN_OF + parentId)) {
        const known = this.#known(child);
        const reference = child.table.references.find(
          (one) => cascades(one) && parentIdOf(known, one) === parentId,
        );
        if (!reference) continue;
        const state = this.get(child.id);
        const nulls = Object.fromEntries(reference.columns.map(({ name }) => [name, null]));
        if (reference.onDelete !== "cascade") {
          this.#changed.set(child.id, { ...state, cells: { ...state.cells, ...nulls } });
        } else {
          this.#changed.set(child.id, { ...ABSENT, tombstones: state.tombstones });
          // The loop goes on to these.
          parentIds.push(...idsOf(known));
        }
      }
    }
  }
}

/** Nothing is ever taken out, so an item that is then refused leaves nothing to undo. */
export function addToGroups({ groups }: RowView, row: NamedRow, { cells }: RowState): void {
  if (!isRelated(row.table)) return;
  const known = { ...row, values: cells };
  const parents = row.table.references.filter(cascades).map((one) => parentIdOf(known, one));
  const ids = [
    scopeIdOf(known),
    ...otherIdsOf(known),
    ...parents.map((id) => id && CHILDREN_OF + id),
  ];
  for (const id of ids) if (id) addToGroup(groups, id, row);
}

export function addToGroup(groups: RowView["groups"], id: string, row: NamedRow): void {
  groups.set(id, (groups.get(id) ?? new Map()).set(row.id, row));
}
