import type { SnapshotSettings } from "../../define/snapshot-options.ts";
import type { Context } from "../../engine/context.ts";
import type { RowState } from "../../engine/rules/row-state.ts";
import { VERSION_REMEDY, versionMismatch } from "../../engine/rules/version-kinds.ts";
import { requeue } from "../../engine/sql/requeue.ts";
import { readMarks } from "../../engine/sql/scopes.ts";
import { TOMBSTONE } from "../../engine/sql/tombstones.ts";
import { wakeWaitersIn } from "../../engine/sql/waiters.ts";
import type { SnapshotState } from "../../formats/snapshot.ts";
import type { Statement } from "../../platform/database.ts";
import { reasonOf } from "../../platform/failures.ts";
import type { StoredRequest } from "../requests.ts";
import { deleteLacking, heldSnapshotsOf, type Scan, selectAddedByHeld, selectPage } from "./sql.ts";
import { counted, held, pageDeleted, superseded } from "./state.ts";

/** Held snapshots that a newer one resolves. The next one takes the rest. */
const MAX_SUPERSEDED = 100;

/** A snapshot's next state, and what must commit with it. */
export interface SnapshotStep {
  snapshot: SnapshotState;
  statements: Statement[];
  /** They come last, and return the requests that they queue. */
  wakes: Statement[];
}

/**
 * Reads one page of a scope, and says what to do with it. A snapshot first counts the rows that it
 * lacks, and then deletes them. The scope's mark is set with the first delete, so no older write can
 * put a row behind the cursor.
 */
export async function nextStep(
  context: Context,
  request: StoredRequest,
  snapshot: SnapshotState,
  settings: SnapshotSettings | undefined,
): Promise<SnapshotStep> {
  const { scopeId, stamp, cursor } = snapshot;
  if (!settings?.table.scope || !stamp || !scopeId?.startsWith(settings.table.scope.rowIdPrefix)) {
    return only(
      held(snapshot, "no_scope", "The source's `snapshot` has changed since this request."),
    );
  }
  const { table } = settings;
  const stampColumn = table.stamp?.name ?? "";
  const scan: Scan = { table, scopeId, stamp, cursor };
  const rows = new Map<string, RowState>();
  const marks = readMarks(table, [scopeId], { rows });
  // A delete that cascades may be too much for D1, so each failed attempt takes a quarter as many.
  const pageRows = Math.ceil(snapshot.pageRows / 4 ** request.failures);
  const [[page], found, [byHeld]] = await context.db.batch([
    selectPage(scan, pageRows),
    marks.select,
    selectAddedByHeld(request.source, scan),
  ]);
  if (!page) throw new Error("A count returned no row.");
  const markGuard = marks.merge(found);
  const mark = rows.get(scopeId)?.tombstones[stampColumn] ?? "";
  const mismatch = versionMismatch(table, table.versionKinds, mark, context.config.targets);
  if (mismatch) return only(held(snapshot, "no_scope", `${mismatch} ${VERSION_REMEDY}`));
  if (mark > stamp) return only(superseded(snapshot));

  const isCounting = snapshot.status === "counting";
  const next = isCounting
    ? counted({ ...snapshot, ...byHeld }, page, request.counts, settings)
    : { ...snapshot, pageRows };
  // A scope that fits one page is counted and cleared in one step.
  if (isCounting && (next.status !== "deleting" || cursor))
    return { ...only(next), statements: [markGuard] };
  const statements = [markGuard, ...deleteLacking(scan, page)];
  if (mark === stamp) return { snapshot: pageDeleted(next, page), statements, wakes: [] };
  const now = context.now();
  const needless = heldSnapshotsOf(request.source, scopeId, stamp, MAX_SUPERSEDED);
  return {
    snapshot: pageDeleted(next, page),
    statements: [...statements, TOMBSTONE.upsert([{ rowId: scopeId, stampColumn, stamp }])],
    wakes: [requeue(needless, ["partial", "failed"], now), ...wakeWaitersIn(table, [scopeId], now)],
  };
}

/** What to save in the place of a step that a constraint refused. */
export function refusedStep(
  before: SnapshotState,
  step: SnapshotStep,
  error: unknown,
): SnapshotStep {
  const message =
    `A row that the snapshot lacks cannot be deleted: ${reasonOf(error)}. Deal with the rows that ` +
    "refer to it, and then confirm the snapshot.";
  return only(held({ ...step.snapshot, deleted: before.deleted }, "constraint", message));
}

function only(snapshot: SnapshotState): SnapshotStep {
  return { snapshot, statements: [], wakes: [] };
}
