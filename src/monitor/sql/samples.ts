import { sql } from "drizzle-orm";
import type { Subject } from "../../formats/monitor.ts";
import { columnsExcept, columnsOf, type RowOf } from "../../platform/columns.ts";
import { type Database, each, type Statement } from "../../platform/database.ts";
import { samples } from "../../platform/schema/monitoring.ts";
import type { TotalsAt } from "../rules/gauges.ts";

const SAMPLE = columnsExcept(samples);
const SUBJECT = columnsOf(samples, ["kind", "name"]);

export type Sample = RowOf<typeof SAMPLE>;

/** A second tick in the same minute adds nothing. The next minute's sample covers the rest. */
export function insertSamples(rows: readonly Sample[]): Statement {
  return SAMPLE.insert(rows, sql`DO NOTHING`);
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

/** Costs one index seek for each subject and time. */
export async function readTotalsAt(
  db: Database,
  subjects: readonly Subject[],
  times: readonly number[],
): Promise<TotalsAt> {
  const rows = await db.all(sql<Subject & { time: number; totals: string | null }>`
    SELECT
      ${SUBJECT.cell("kind")} AS kind,
      ${SUBJECT.cell("name")} AS name,
      time.value AS time,
      (
        SELECT totals
        FROM sluice_samples
        WHERE ${SUBJECT.matches(["kind", "name"])} AND at <= time.value
        ORDER BY at DESC
        LIMIT 1
      ) AS totals
    FROM ${SUBJECT.given(subjects)}, ${each(times)} AS time`);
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
    FROM ${SUBJECT.given(subjects)}
    CROSS JOIN sluice_samples ON ${SUBJECT.matches(["kind", "name"])} AND at > ${from}
    WHERE lag_ms > 0
    GROUP BY kind, step`;
}
