import { sql } from "drizzle-orm";
import type { Context } from "../engine/context.ts";
import type { Statement } from "../platform/database.ts";
import { TIMED_OUT, within } from "../platform/deadline.ts";
import { DIRECTORY_DATABASES } from "../platform/directory.ts";
import { claimIdentity } from "../platform/identity.ts";
import { DATABASE_PATIENCE_MS } from "../platform/outage.ts";
import {
  insertPlacements,
  keyOfResident,
  PLACEMENTS_PER_CALL,
  type Placement,
  readPlacements,
} from "../platform/placements.ts";

/**
 * A duty of the second database. Each copy of the directory gets the rows that only the other has,
 * which also mends one that Time Travel has rewound.
 */
export async function copyDirectory(context: Context): Promise<Record<string, number>> {
  if (context.db.number !== DIRECTORY_DATABASES[1]) return {};
  const dbs = DIRECTORY_DATABASES.map((number) => context.inDatabase(number).db);
  const summary: Statement<{ digest: string }> = sql`
    SELECT count(*) || ' ' || total(database) || ' ' || total(length(name)) AS digest
    FROM sluice_placements`;
  const reading = Promise.all(dbs.map((db) => db.first(summary)));
  // If the first database hangs, the second's other duties must not.
  const digests = await within(context, DATABASE_PATIENCE_MS, reading);
  if (digests === TIMED_OUT) throw new Error("A copy of the directory did not answer in time.");
  if (digests[0]?.digest === digests[1]?.digest) return {};
  // After this, a first database that is empty is refused, and not mended.
  await context.directory.readNewRows(context.db);
  const copies = await Promise.all(dbs.map((db) => readPlacements(db)));
  const keyOf = (row: Placement): string => `${row.database} ${keyOfResident(row)}`;
  let copied = 0;
  for (const [position, db] of dbs.entries()) {
    const present = new Set(copies[position]?.map(keyOf));
    const missing = copies
      .flat()
      .filter((row) => !present.has(keyOf(row)))
      .slice(0, PLACEMENTS_PER_CALL);
    if (missing.length === 0) continue;
    await db.batch([...(db.number > 0 ? [claimIdentity(db)] : []), insertPlacements(missing)]);
    copied += missing.length;
  }
  return { copied };
}
