import { sql } from "drizzle-orm";
import { withoutText } from "../engine/rules/erased.ts";
import { ERASED_MESSAGE } from "../formats/erasure.ts";
import { codeOfCause } from "../formats/outcomes.ts";
import type { Progress } from "../formats/replay.ts";
import { columnsOf } from "../platform/columns.ts";
import { each, type Statement, unlessEmpty } from "../platform/database.ts";
import { replays } from "../platform/schema/operations.ts";
import { addToCounts } from "./erasures.ts";
import type { Phase } from "./step.ts";

/** A replay's row may hold a thousand ids. */
const PAGE_REPLAYS = 25;

const REPLAY = columnsOf(replays, ["seq", "id", "status", "scope", "progress"]);
const CHANGE = columnsOf(replays, ["seq", "scope", "progress"]);

type ReplayError = Progress["errors"][number];

/**
 * Replays are kept for good. Each names its first errors, and the cause that it retried, and both
 * may quote an item. Nothing says whose item a cause came from, so every cause is cut to its code.
 */
export const replaysPhase: Phase = async ({ db }, { seq, subjects, progress }) => {
  const page = await db.all(
    REPLAY.select(sql`
      FROM sluice_replays
      WHERE seq > ${progress.replaySeq}
      ORDER BY seq
      LIMIT ${PAGE_REPLAYS}`),
  );
  const quoting = page
    .flatMap((replay) => replay.progress.errors)
    .filter(({ message }) => message !== ERASED_MESSAGE);
  const untagged = quoting.filter(({ subject }) => !subject);
  const [ofBlankItems = []] = await db.batch(unlessEmpty(untagged, selectOfBlankItems));
  const theirs = new Set([
    ...quoting.filter(({ subject }) => subjects.includes(subject ?? "")),
    ...ofBlankItems.map(({ position }) => untagged[position]),
  ]);

  const blanked = page.flatMap((replay) => {
    const { scope, progress: before } = replay;
    const cause = scope.cause && codeOfCause(scope.cause);
    if (cause === scope.cause && !before.errors.some((error) => theirs.has(error))) return [];
    const errors = before.errors.map((error) =>
      theirs.has(error) ? { ...error, ...withoutText(error) } : error,
    );
    return [{ ...replay, scope: { ...scope, cause }, progress: { ...before, errors } }];
  });
  // Its consumer would write back what it holds.
  const running = blanked.find(({ status }) => status === "running");
  if (running)
    return { waitsFor: `Replay ${running.id} may quote an item. Wait for its end, or cancel it.` };
  return {
    statements: [
      ...unlessEmpty(blanked, (rows) => CHANGE.update(rows, ["seq"])),
      addToCounts(seq, { errors: theirs.size }),
    ],
    progress: { replaySeq: page.at(-1)?.seq ?? progress.replaySeq },
    isLast: page.length < PAGE_REPLAYS,
  };
};

/**
 * For errors from before their source named subjects. A plain record has no row to say that it was
 * blanked, so it is taken to be if any item of its request was.
 */
function selectOfBlankItems(errors: readonly ReplayError[]): Statement<{ position: number }> {
  return sql`
    SELECT error.key AS position
    FROM ${each(errors.map(({ requestId, index }) => [requestId, index]))} AS error
    CROSS JOIN sluice_requests AS request ON request.id = error.value ->> 0
    LEFT JOIN sluice_items ON request_seq = seq AND item_index = error.value ->> 1
    WHERE coalesce(blanked, layout ->> 'kind' = 'erased' OR layout ->> 'erasedItems' > 0)`;
}
