import type { z } from "zod";
import type { Context } from "../../engine/context.ts";
import type { Decision } from "../../engine/rules/decision.ts";
import { selectMark } from "../../engine/sql/scopes.ts";
import type { Counts } from "../../formats/outcomes.ts";
import { showSnapshot, type snapshotSchema } from "../../inbox/snapshot/show.ts";
import { selectAddedByHeld, selectPage } from "../../inbox/snapshot/sql.ts";
import { counted, pageDeleted, rowsAdded, superseded } from "../../inbox/snapshot/state.ts";
import type { Trial } from "./open-trial.ts";

/** The rows of a scope that a preview counts. With more, it says `counting`. */
const MAX_COUNTED_ROWS = 100_000;

/** How a snapshot would end, if its items did what they are decided to do. */
export async function foreseeSnapshot(
  { db }: Context,
  { source, settings, state }: NonNullable<Trial["snapshot"]>,
  decisions: readonly Decision[],
  counts: Counts,
): Promise<z.infer<typeof snapshotSchema>> {
  const { scopeId, stamp } = state;
  const { table } = settings;
  if (!scopeId || !stamp || counts.waiting) return showSnapshot(state);
  const scan = { table, scopeId, stamp, cursor: null };
  const [[stored], [mark], [byHeld]] = await db.batch([
    selectPage(scan, MAX_COUNTED_ROWS),
    selectMark(table, scopeId),
    selectAddedByHeld(source, scan),
  ]);
  if (!stored || (mark && mark.stamp > stamp)) return showSnapshot(superseded(state));

  const writes = decisions
    .flatMap(({ writes }) => writes)
    .filter(({ action }) => action.table === table);
  const firsts = [...Map.groupBy(writes, ({ rowId }) => rowId).values()].map(([first]) => first);
  const listed = firsts.filter((write) => write?.wasPresent).length;
  const added = rowsAdded(decisions, settings);
  const page = {
    ...stored,
    rows: stored.rows + added,
    lacking: Math.max(stored.lacking - listed, 0),
  };
  const judged = counted(
    { ...state, ...byHeld, status: "counting", added },
    page,
    counts,
    settings,
  );
  return showSnapshot(judged.status === "deleting" ? pageDeleted(judged, page) : judged);
}
