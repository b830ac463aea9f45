import { type SQL, sql } from "drizzle-orm";
import { parseJson } from "../../base/json.ts";
import { abortIf, each, type Statement } from "../../platform/database.ts";

/** A part of a view. `merge` takes what `select` found into the view, and returns its guard. */
export interface GuardedRead {
  select: Statement;
  merge(found: readonly unknown[]): Statement;
}

/**
 * A read whose guard looks again, inside the transaction that writes, and aborts it unless it finds
 * the same. `line` is the JSON of one result, and `clauses` start at FROM.
 */
export function guardedRead<Line>(
  line: SQL,
  clauses: SQL,
  take: (lines: Line[]) => void,
): GuardedRead {
  const select = sql`SELECT ${line} AS line ${clauses}`;
  return {
    select,
    merge(found) {
      const lines = (found as { line: string }[]).map((row) => row.line);
      take(lines.map((text) => parseJson(text) as Line));
      return abortIf(sql`(
        SELECT count(*) <> ${lines.length} OR total(line NOT IN (SELECT value FROM ${each(lines)})) > 0
        FROM (${select})
      )`);
    },
  };
}
