import { sql } from "drizzle-orm";
import { columnsExcept } from "./columns.ts";
import type { Statement } from "./database.ts";
import { counters } from "./schema/control.ts";

/** What a counter or a pause belongs to. */
export interface Subject {
  kind: "source" | "destination";
  name: string;
}

const COUNTER = columnsExcept(counters);

export function addToCounters(
  subject: Subject,
  amounts: Readonly<Record<string, number>>,
): Statement {
  const rows = Object.entries(amounts)
    .filter(([, value]) => value !== 0)
    .map(([counter, value]) => ({ ...subject, counter, value }));
  return COUNTER.insert(rows, sql`DO UPDATE SET value = value + excluded.value`);
}
