import { type SQL, sql } from "drizzle-orm";
import type { Pointer } from "../formats/pointer.ts";
import type { Progress } from "../formats/replay.ts";
import { columnsExcept, columnsOf, type RowOf } from "../platform/columns.ts";
import { abortIf, each, type Statement } from "../platform/database.ts";
import { replays } from "../platform/schema/operations.ts";

const REPLAY = columnsExcept(replays, ["dueAt"]);
const NEW = columnsOf(replays, [
  "id",
  "scope",
  "total",
  "progress",
  "actor",
  "reason",
  "createdAt",
  "dueAt",
]);

/**
 * `generation` rises when a consumer claims it, so that the previous one can commit nothing more.
 * `failures` counts the turns begun since the last one that saved progress.
 */
export type ReplayState = RowOf<typeof REPLAY>;

/** A replay as the consumer that claimed it knows it. */
type Claim = Pick<Pointer, "id" | "generation">;

export function selectReplay(id: string): Statement<ReplayState> {
  return REPLAY.select(sql`FROM sluice_replays WHERE id = ${id}`);
}

export function selectReplaysWithIds(ids: readonly string[]): Statement<ReplayState> {
  return REPLAY.select(sql`FROM sluice_replays WHERE id IN (SELECT value FROM ${each(ids)})`);
}

export function selectReplays(beforeSeq: number, limit: number): Statement<ReplayState> {
  return REPLAY.select(sql`
    FROM sluice_replays
    WHERE seq < ${beforeSeq}
    ORDER BY seq DESC
    LIMIT ${limit}`);
}

/** It runs every minute and replays are never pruned, so it looks among the newest only. */
export function countFailedReplays(since: number): Statement<{ count: number }> {
  return sql`
    SELECT count(*) AS count
    FROM (SELECT status, finished_at FROM sluice_replays ORDER BY seq DESC LIMIT 100)
    WHERE status = 'failed' AND finished_at >= ${since}`;
}

export function abortIfStarted(id: string): Statement {
  return abortIf(sql`EXISTS (SELECT 1 FROM sluice_replays WHERE id = ${id})`);
}

export function insertReplay(
  replay: Pick<ReplayState, "id" | "scope" | "total" | "progress" | "actor" | "reason">,
  { now, dueAt }: { now: number; dueAt: number },
): Statement<ReplayState> {
  return REPLAY.returning(NEW.insert([{ ...replay, createdAt: now, dueAt }]));
}

/** The turn counts as failed until it saves progress, since no code runs after a crash. */
export function claimReplay(pointer: Claim, dueAt: number): Statement<ReplayState> {
  return REPLAY.returning(sql`
    UPDATE sluice_replays
    SET generation = generation + 1, failures = failures + 1, due_at = ${dueAt}
    WHERE ${isClaimed(pointer)}`);
}

/** The progress guard: a consumer that stalled, or whose replay was cancelled, commits nothing. */
export function guardReplay(replay: Claim): Statement {
  return abortIf(sql`NOT EXISTS (SELECT 1 FROM sluice_replays WHERE ${isClaimed(replay)})`);
}

export function saveProgress(replay: Claim, progress: Progress, dueAt: number): Statement {
  return sql`
    UPDATE sluice_replays
    SET progress = ${JSON.stringify(progress)}, failures = 0, error = NULL, due_at = ${dueAt}
    WHERE ${isClaimed(replay)}`;
}

/** Ends a turn. It leaves the progress alone, since a commit that threw may have landed. */
export function releaseReplay(
  replay: Claim,
  error: string | null,
  dueAt: number,
): Statement<Claim> {
  return sql`
    UPDATE sluice_replays
    SET error = ${error}, failures = ${error === null ? 0 : sql`max(failures, 1)`}, due_at = ${dueAt}
    WHERE ${isClaimed(replay)}
    RETURNING id, generation`;
}

export function endReplay(
  { id, seq }: Pick<ReplayState, "id" | "seq">,
  status: Exclude<ReplayState["status"], "running">,
  now: number,
): Statement[] {
  return [
    abortIf(sql`EXISTS (SELECT 1 FROM sluice_replays WHERE id = ${id} AND status <> 'running')`),
    sql`DELETE FROM sluice_postponed WHERE replay_seq = ${seq}`,
    sql`
      UPDATE sluice_replays
      SET status = ${status},
          error = ${status === "failed" ? sql`coalesce(error, 'Its consumer kept crashing.')` : null},
          due_at = NULL,
          finished_at = ${now}
      WHERE id = ${id}`,
  ];
}

/** The generation stays, so whichever copy of the message arrives first does the work. */
export function claimOverdueReplays(now: number, dueAt: number): Statement<Claim> {
  return sql`
    UPDATE sluice_replays
    SET due_at = ${dueAt}
    WHERE due_at <= ${now}
    RETURNING id, generation`;
}

export function selectHeldReplays(): Statement<Claim> {
  return sql`
    SELECT id, generation
    FROM sluice_replays INDEXED BY sluice_replays_due
    WHERE due_at IS NOT NULL AND progress ->> 'waits' IS NOT NULL`;
}

function isClaimed({ id, generation }: Claim): SQL {
  return sql`id = ${id} AND generation = ${generation} AND status = 'running'`;
}
