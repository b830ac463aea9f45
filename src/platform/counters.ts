import { sql } from "drizzle-orm";
import { each, type Statement } from "./database.ts";

/** What a counter or a pause belongs to. */
export interface Subject {
  kind: "source" | "destination";
  name: string;
}

export function addToCounters(
  { kind, name }: Subject,
  amounts: Readonly<Record<string, number>>,
): Statement {
  const raised = Object.entries(amounts).filter(([, amount]) => amount !== 0);
  return sql`
    INSERT INTO sluice_counters (kind, name, counter, value)
    SELECT ${kind}, ${name}, value ->> 0, value ->> 1
    FROM ${each(raised)}
    WHERE true
    ON CONFLICT DO UPDATE SET value = value + excluded.value`;
}
