import { type SQL, sql } from "drizzle-orm";

/** The body of a CHECK that holds a column to a list of words. */
export function oneOf(column: string, words: readonly string[]): SQL {
  return sql.raw(`${column} IN (${words.map((word) => `'${word}'`).join(", ")})`);
}
