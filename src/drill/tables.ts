import { type SQL, sql } from "drizzle-orm";
import type { CallContent } from "../formats/delivery.ts";
import type { Database, Statement } from "../platform/database.ts";

// These empty whole tables. Only `sluice drill` imports them, for its throwaway database.

function copyOf(table: string): SQL {
  return sql`${sql.identifier(`drill_${table}`)}`;
}

/** Saves a copy of the rows that the migrations put into these tables. */
export async function copyTables(db: Database, tables: readonly string[]): Promise<void> {
  await db.batch(
    tables.map(
      (name) => sql`CREATE TABLE ${copyOf(name)} AS SELECT * FROM ${sql.identifier(name)}`,
    ),
  );
}

/** Restores what `copyTables` saved. The columns are named, since a generated one takes no value. */
export async function restoreTables(
  db: Database,
  tables: readonly { name: string; columns: readonly string[] }[],
): Promise<void> {
  const refills = tables.map(({ name, columns }) => {
    const list = sql.join(
      columns.map((column) => sql.identifier(column)),
      sql`, `,
    );
    return sql`INSERT INTO ${sql.identifier(name)} (${list}) SELECT ${list} FROM ${copyOf(name)}`;
  });
  await db.batch([
    sql`PRAGMA defer_foreign_keys = true`,
    ...tables.map(({ name }) => sql`DELETE FROM ${sql.identifier(name)}`),
    ...refills,
  ]);
}

export interface OwedCallRow extends Pick<CallContent, "method" | "path" | "body"> {
  destination: string;
  count: number;
}

export function selectOwedCalls(): Statement<OwedCallRow> {
  return sql`
    SELECT destination, method, path, body, count(*) AS count
    FROM sluice_deliveries
    WHERE request_seq IS NOT NULL
    GROUP BY destination, method, path, body`;
}
