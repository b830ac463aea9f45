import { type SQL, sql } from "drizzle-orm";
import type { Totals } from "../../formats/totals.ts";
import type { Subject } from "../../platform/counters.ts";
import { type Database, each, type Statement } from "../../platform/database.ts";

export interface Sample extends Subject {
  totals: Totals;
  lagMs: number;
}

function subjectList(subjects: readonly Subject[]): SQL {
  return each(subjects.map(({ kind, name }) => ({ kind, name })));
}

const OF_SUBJECT = sql`
  sample.kind = subject.value ->> 'kind' AND sample.name = subject.value ->> 'name'`;

/** A second tick in the same minute adds nothing. The next minute's sample covers the rest. */
export function insertSamples(samples: readonly Sample[], at: number): Statement {
  return sql`
    INSERT INTO sluice_samples (kind, name, at, totals, lag_ms)
    SELECT value ->> 'kind', value ->> 'name', ${at}, value -> 'totals', value ->> 'lagMs'
    FROM ${each(samples)}
    WHERE true
    ON CONFLICT DO NOTHING`;
}

/** Keeps the newest sample from before `cutoff`, since it holds until the next one. */
export function deleteSamplesBefore({ kind, name }: Subject, cutoff: number): Statement {
  return sql`
    DELETE FROM sluice_samples
    WHERE kind = ${kind} AND name = ${name} AND at < (
      SELECT max(at)
      FROM sluice_samples
      WHERE kind = ${kind} AND name = ${name} AND at <= ${cutoff}
    )`;
}

/** A subject's totals as they stood at one of the times that were asked for. */
export type TotalsAt = (subject: Subject, time: number) => Totals;

/** Costs one index seek for each subject and time. */
export async function readTotalsAt(
  db: Database,
  subjects: readonly Subject[],
  times: readonly number[],
): Promise<TotalsAt> {
  const rows = await db.all(sql<Subject & { time: number; totals: string | null }>`
    SELECT
      subject.value ->> 'kind' AS kind,
      subject.value ->> 'name' AS name,
      time.value AS time,
      (
        SELECT totals
        FROM sluice_samples AS sample
        WHERE ${OF_SUBJECT} AND at <= time.value
        ORDER BY at DESC
        LIMIT 1
      ) AS totals
    FROM ${subjectList(subjects)} AS subject, ${each(times)} AS time`);
  const keyOf = ({ kind, name }: Subject, time: number): string =>
    JSON.stringify([kind, name, time]);
  const found = new Map(rows.map((row) => [keyOf(row, row.time), row.totals]));
  return (subject, time) => JSON.parse(found.get(keyOf(subject, time)) ?? "{}");
}

/** The highest lag in each step after `from`. A step includes its end, where it was sampled. */
export function selectPeakLags(
  subjects: readonly Subject[],
  from: number,
  stepMs: number,
): Statement<{ kind: Subject["kind"]; step: number; lagMs: number }> {
  return sql`
    SELECT kind, CAST((at - ${from} - 1) / ${stepMs} AS INTEGER) AS step, max(lag_ms) AS lagMs
    FROM ${subjectList(subjects)} AS subject
    CROSS JOIN sluice_samples AS sample ON ${OF_SUBJECT} AND at > ${from}
    WHERE lag_ms > 0
    GROUP BY kind, step`;
}
