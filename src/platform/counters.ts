import { type SQL, sql } from "drizzle-orm";
import { MINUTE_MS } from "../base/time.ts";
import { columnsExcept } from "./columns.ts";
import type { Statement } from "./database.ts";
import { counters } from "./schema/control.ts";

/** What a counter or a pause belongs to. */
export interface Subject {
  kind: "source" | "destination";
  name: string;
}

const COUNTER = columnsExcept(counters, ["minuteStartValue"]);

/** A counter's value at the start of the minute that `time` is in, unless it rose in a later one. */
export function valueAtMinuteStart(time: SQL | number): SQL {
  const minuteMs = sql.raw(String(MINUTE_MS));
  return sql`iif(raised_at < ${time} - ${time} % ${minuteMs}, value, minute_start_value)`;
}

const RAISE = sql`DO UPDATE SET
  value = value + excluded.value,
  minute_start_value = ${valueAtMinuteStart(sql`excluded.raised_at`)},
  raised_at = max(raised_at, excluded.raised_at)`;

export function addToCounters(
  subject: Subject,
  amounts: Readonly<Record<string, number>>,
  raisedAt: number,
): Statement {
  const rows = Object.entries(amounts)
    .filter(([, value]) => value !== 0)
    .map(([counter, value]) => ({ ...subject, counter, value, raisedAt }));
  return COUNTER.insert(rows, RAISE);
}
