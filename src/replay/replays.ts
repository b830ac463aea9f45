import { type SQL, sql } from "drizzle-orm";
import type { Pointer } from "../formats/pointer.ts";
import type { Progress } from "../formats/replay.ts";
import { abortIf, type Statement } from "../platform/database.ts";
import type { ReplayState } from "./state.ts";

type Held = Pick<Pointer, "id" | "generation">;

export interface ReplayRow {
  replay: string;
}

const REPLAY = sql.raw(`
  json_object(
    'seq', seq, 'id', id, 'scope', json(scope), 'total', json(total), 'progress', json(progress),
    'status', status, 'generation', generation, 'failures', failures, 'error', error,
    'actor', actor, 'reason', reason, 'createdAt', created_at, 'finishedAt', finished_at
  ) AS replay`);

export function parseReplay({ replay }: ReplayRow): ReplayState {
  return JSON.parse(replay);
}

export function selectReplay(id: string): Statement<ReplayRow> {
  return sql`SELECT ${REPLAY} FROM sluice_replays WHERE id = ${id}`;
}

export function selectReplays(beforeSeq: number, limit: number): Statement<ReplayRow> {
  return sql`
    SELECT ${REPLAY}
    FROM sluice_replays
    WHERE seq < ${beforeSeq}
    ORDER BY seq DESC
    LIMIT ${limit}`;
}

/** It runs every minute and replays are never pruned, so it looks among the newest only. */
export function countFailedReplays(since: number): Statement<{ count: number }> {
  return sql`
    SELECT count(*) AS count
    FROM (SELECT status, finished_at FROM sluice_replays ORDER BY seq DESC LIMIT 100)
    WHERE status = 'failed' AND finished_at >= ${since}`;
}

export function insertReplay(
  replay: Pick<ReplayState, "id" | "scope" | "total" | "progress" | "actor" | "reason">,
  { now, dueAt }: { now: number; dueAt: number },
): Statement<ReplayRow> {
  const [scope, total, progress] = [replay.scope, replay.total, replay.progress].map((value) =>
    JSON.stringify(value),
  );
  return sql`
    INSERT INTO sluice_replays (id, scope, total, progress, actor, reason, created_at, due_at)
    VALUES (
      ${replay.id}, ${scope}, ${total}, ${progress},
      ${replay.actor}, ${replay.reason}, ${now}, ${dueAt}
    )
    RETURNING ${REPLAY}`;
}

/** The turn counts as failed until it saves something, as a crash reaches no `catch`. */
export function claimReplay(pointer: Held, dueAt: number): Statement<ReplayRow> {
  return sql`
    UPDATE sluice_replays
    SET generation = generation + 1, failures = failures + 1, due_at = ${dueAt}
    WHERE ${isHeld(pointer)}
    RETURNING ${REPLAY}`;
}

/** The progress guard: a consumer that stalled, or whose replay was cancelled, commits nothing. */
export function guardReplay(replay: Held): Statement {
  return abortIf(sql`NOT EXISTS (SELECT 1 FROM sluice_replays WHERE ${isHeld(replay)})`);
}

export function saveProgress(replay: Held, progress: Progress, dueAt: number): Statement {
  return sql`
    UPDATE sluice_replays
    SET progress = ${JSON.stringify(progress)}, failures = 0, error = NULL, due_at = ${dueAt}
    WHERE ${isHeld(replay)}`;
}

/** Ends a turn. It leaves the progress alone, since a commit that threw may have landed. */
export function releaseReplay(replay: Held, error: string | null, dueAt: number): Statement<Held> {
  return sql`
    UPDATE sluice_replays
    SET error = ${error}, failures = ${error === null ? 0 : sql`max(failures, 1)`}, due_at = ${dueAt}
    WHERE ${isHeld(replay)}
    RETURNING id, generation`;
}

export function endReplay(
  { id, seq }: Pick<ReplayState, "id" | "seq">,
  status: Exclude<ReplayState["status"], "running">,
  now: number,
): [Statement, Statement, Statement<ReplayRow>] {
  return [
    abortIf(sql`EXISTS (SELECT 1 FROM sluice_replays WHERE id = ${id} AND status <> 'running')`),
    sql`DELETE FROM sluice_postponed WHERE replay_seq = ${seq}`,
    sql`
      UPDATE sluice_replays
      SET status = ${status},
          error = ${status === "failed" ? sql`coalesce(error, 'Its consumer kept crashing.')` : null},
          due_at = NULL,
          finished_at = ${now}
      WHERE id = ${id}
      RETURNING ${REPLAY}`,
  ];
}

/** The generation stays, so whichever copy of the message arrives first does the work. */
export function claimOverdueReplays(now: number, dueAt: number): Statement<Held> {
  return sql`
    UPDATE sluice_replays
    SET due_at = ${dueAt}
    WHERE due_at <= ${now}
    RETURNING id, generation`;
}

function isHeld({ id, generation }: Held): SQL {
  return sql`id = ${id} AND generation = ${generation} AND status = 'running'`;
}
