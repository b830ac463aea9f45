import { messageOf } from "../../base/errors.ts";
import { type SnapshotSettings, scopeOfRequest } from "../../define/snapshot-options.ts";
import type { OpenRequest } from "../../engine/items.ts";
import type { Decision } from "../../engine/rules/decision.ts";
import { scopeIdOf } from "../../engine/rules/related-rows.ts";
import type { Counts } from "../../formats/outcomes.ts";
import type { Cell } from "../../formats/row-id.ts";
import type { HoldReason, SnapshotState } from "../../formats/snapshot.ts";
import { stampOf } from "../../formats/stamp.ts";

const PAGE_ROWS = 2000;

/** Some rows of a scope, in the order of their keys. */
export interface Page {
  rows: number;
  /** Those that are older than the snapshot, which therefore lacks them. */
  lacking: number;
  /** The key of its last row. Null if the scope ends within it. */
  last: Cell[] | null;
}

/** Its stamp is that of its first item, so that no item is older than the scope's mark. */
export function newSnapshot(
  settings: SnapshotSettings,
  open: OpenRequest,
  requestSeq: number,
): SnapshotState {
  const state: SnapshotState = {
    status: "receiving",
    scopeId: null,
    stamp: null,
    added: 0,
    addedByHeld: 0,
    rows: 0,
    lacking: 0,
    deleted: 0,
    cursor: null,
    pageRows: PAGE_ROWS,
    hold: null,
    isConfirmed: false,
  };
  try {
    const scope = scopeOfRequest(settings, open.contextOf(open.payload.envelope).itemContext);
    const stamp = stampOf(scope.version, { requestSeq, itemIndex: 0 });
    return { ...state, scopeId: scopeIdOf(scope) ?? null, stamp };
  } catch (error) {
    return held(state, "no_scope", messageOf(error));
  }
}

export function rowsAdded(decisions: readonly Decision[], { table }: SnapshotSettings): number {
  return decisions
    .flatMap(({ writes }) => writes)
    .filter(
      ({ kind, action, wasPresent }) => action.table === table && kind === "upsert" && !wasPresent,
    ).length;
}

export function isScanning(snapshot: SnapshotState | null): boolean {
  return snapshot?.status === "counting" || snapshot?.status === "deleting";
}

/** Every item has its outcome. A held snapshot is judged again, since its items may have been retried. */
export function itemsAreIn(snapshot: SnapshotState): SnapshotState {
  const isOpen = snapshot.status === "receiving" || snapshot.status === "held";
  if (!isOpen || snapshot.scopeId === null) return snapshot;
  return {
    ...snapshot,
    status: "counting",
    rows: snapshot.deleted,
    lacking: snapshot.deleted,
    cursor: null,
    hold: null,
  };
}

/** It is counted again, as rows may have changed, and then deletes whatever its doubts. */
export function confirmed(snapshot: SnapshotState): SnapshotState {
  return { ...snapshot, status: "receiving", hold: null, isConfirmed: true };
}

export function dismissed(snapshot: SnapshotState): SnapshotState {
  return { ...snapshot, status: "dismissed" };
}

export function superseded(snapshot: SnapshotState): SnapshotState {
  return { ...snapshot, status: "superseded", cursor: null };
}

export function held(snapshot: SnapshotState, reason: HoldReason, message: string): SnapshotState {
  return {
    ...snapshot,
    status: "held",
    cursor: null,
    hold: { reason, message },
    isConfirmed: false,
  };
}

export function counted(
  snapshot: SnapshotState,
  page: Page,
  counts: Counts,
  settings: SnapshotSettings,
): SnapshotState {
  const rows = snapshot.rows + page.rows;
  const next = { ...snapshot, rows, lacking: snapshot.lacking + page.lacking, cursor: page.last };
  if (page.last) return next;
  const doubt = snapshot.isConfirmed ? undefined : doubtAbout(next, counts, settings);
  if (!doubt) return { ...next, status: "deleting" };
  return held(
    next,
    doubt.reason,
    `${doubt.cause}, so its deletes are held. ${extentOf(next, settings)}`,
  );
}

export function pageDeleted(snapshot: SnapshotState, page: Page): SnapshotState {
  const deleted = snapshot.deleted + page.lacking;
  return { ...snapshot, status: page.last ? "deleting" : "done", deleted, cursor: page.last };
}

/** Why a snapshot's word for what should be deleted is not enough, if it is not. */
function doubtAbout(
  snapshot: SnapshotState,
  { applied = 0, unchanged = 0, stale = 0, rejected = 0 }: Counts,
  { maxDeleteShare }: SnapshotSettings,
): { reason: HoldReason; cause: string } | undefined {
  if (rejected > 0) {
    const cause = "The snapshot has a rejected item, whose row it would take for missing";
    return { reason: "rejected_items", cause };
  }
  if (applied + unchanged + stale === 0) return { reason: "empty", cause: "The snapshot is empty" };
  if (snapshot.lacking <= maxDeleteShare * rowsBefore(snapshot)) return undefined;
  const percent = Number((maxDeleteShare * 100).toFixed(2));
  return {
    reason: "too_many_deletes",
    cause: `The snapshot would delete over ${percent}% of its scope`,
  };
}

/**
 * New rows do not count: its own, or those of a held snapshot. Otherwise a file with all the wrong ids
 * would not be over half, at least when it is sent a second time.
 */
export function rowsBefore({ rows, added, addedByHeld, lacking }: SnapshotState): number {
  return Math.max(rows - added - addedByHeld, lacking);
}

function extentOf(snapshot: SnapshotState, { table }: SnapshotSettings): string {
  return `It lacks ${snapshot.lacking} of the ${rowsBefore(snapshot)} rows that its scope had in ${table.name}.`;
}
