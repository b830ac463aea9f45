import { sql } from "drizzle-orm";
import { SECOND_MS } from "../../base/time.ts";
import type { Invocation } from "../../platform/invocation.ts";

// Drains may overlap safely, but each would read and write the same requests. The lease spares that.

/** Its row in `sluice_cursors`, whose `at` is when it ends. */
const SCAN = "spool";

/** Longer than a drain's budget. A drain that dies holds up the next for this long. */
const LEASE_MS = 30 * SECOND_MS;

/** Returns the function that gives the lease back, or undefined if another drain has it. */
export async function takeDrainLease({
  db,
  now,
}: Invocation): Promise<(() => Promise<unknown>) | undefined> {
  const endsAt = now() + LEASE_MS;
  const taken = await db.first(sql`
    INSERT INTO sluice_cursors (scan, at, seq)
    VALUES (${SCAN}, ${endsAt}, 0)
    ON CONFLICT DO UPDATE SET at = excluded.at WHERE at <= ${now()}
    RETURNING at`);
  if (!taken) return undefined;
  // If this fails, the lease runs out by itself.
  return () =>
    db.all(sql`DELETE FROM sluice_cursors WHERE scan = ${SCAN} AND at = ${endsAt}`).catch(() => {});
}
