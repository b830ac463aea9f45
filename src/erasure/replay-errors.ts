import { sql } from "drizzle-orm";
import { withoutText } from "../engine/rules/erased.ts";
import { columnsOf, type RowOf } from "../platform/columns.ts";
import { unlessEmpty } from "../platform/database.ts";
import { replays } from "../platform/schema/operations.ts";
import { addToCounts } from "./erasures.ts";
import type { Phase } from "./step.ts";

/** A replay's row may hold a thousand ids. */
const PAGE_REPLAYS = 25;

const REPLAY = columnsOf(replays, ["seq", "id", "status", "scope", "progress", "createdAt"]);
const CHANGE = columnsOf(replays, ["seq", "scope", "progress"]);

/**
 * Replays are kept for good. Each names its first errors, and the cause that it retried, and both
 * may quote an item. Nothing says whose item a cause came from, so every cause is cut to its code.
 */
export const replaysPhase: Phase = async ({ db }, { seq, subjects, progress, createdAt }) => {
  const page = await db.all(
    REPLAY.select(sql`
      FROM sluice_replays
      WHERE seq > ${progress.replaySeq}
      ORDER BY seq
      LIMIT ${PAGE_REPLAYS}`),
  );
  let errors = 0;
  const blanked = page.flatMap((replay): RowOf<typeof REPLAY>[] => {
    const { scope, progress: before } = replay;
    const cause = replay.createdAt <= createdAt ? scope.cause?.split(/[ :]/, 1)[0] : scope.cause;
    const kept = before.errors.map((error) =>
      subjects.includes(error.subject ?? "") ? { ...error, ...withoutText(error) } : error,
    );
    const changed = kept.filter(({ message }, at) => message !== before.errors[at]?.message).length;
    errors += changed;
    if (changed === 0 && cause === scope.cause) return [];
    return [{ ...replay, scope: { ...scope, cause }, progress: { ...before, errors: kept } }];
  });
  // Its consumer would write back what it holds.
  const running = blanked.find(({ status }) => status === "running");
  if (running)
    return { waitsFor: `Replay ${running.id} may quote an item. Wait for its end, or cancel it.` };
  return {
    statements: [
      ...unlessEmpty(blanked, (rows) => CHANGE.update(rows, ["seq"])),
      addToCounts(seq, { errors }),
    ],
    progress: { replaySeq: page.at(-1)?.seq ?? progress.replaySeq },
    isLast: page.length < PAGE_REPLAYS,
  };
};
