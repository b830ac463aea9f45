import { DESTINATIONS, SOURCES } from "./app.ts";
import { demandEqual } from "./demand.ts";
import type { World } from "./world.ts";

/**
 * Sluice stores a count of dead letters only from 1,000 of them on. This stores each from 0, and
 * keeps the cron from dropping it, so that one missed adjustment shows at the end.
 */
export async function storeDeadLetterCounts({ sluice }: World): Promise<void> {
  const counts = [
    ...SOURCES.flatMap((name) => [`'${name}', 'rejected_items'`, `'${name}', 'dead_requests'`]),
    ...DESTINATIONS.map((name) => `'${name}', 'dead_deliveries'`),
  ];
  await sluice.sql(`
    INSERT INTO sluice_counters (kind, name, counter, value)
    VALUES ${counts.map((count) => `('dead_letters', ${count}, 0)`).join(", ")}`);
  await sluice.sql(`
    CREATE TRIGGER keep_counts BEFORE DELETE ON sluice_counters
    WHEN old.kind = 'dead_letters'
    BEGIN SELECT RAISE(IGNORE); END`);
}

/** With the schema as it was, the next run empties the tables and need not make them again. */
export async function releaseDeadLetterCounts({ sluice }: World): Promise<void> {
  await sluice.sql("DROP TRIGGER IF EXISTS keep_counts");
}

/** Status reports as many dead letters as the tables hold. Returns how many that is. */
export async function checkDeadLetterCounts(world: World): Promise<number> {
  const held = await world.sqlEverywhere(`
    SELECT source AS name FROM sluice_items WHERE outcome = 'rejected' AND discarded_at IS NULL
    UNION ALL
    SELECT source FROM sluice_requests WHERE status = 'dead' AND settled_at IS NULL
    UNION ALL
    SELECT destination FROM sluice_deliveries WHERE status IN ('dead', 'unknown')`);
  const { sources, destinations } = await world.sluice.admin("/v1/admin/status");
  for (const { name, deadLetters } of [...sources, ...destinations]) {
    const expected = held.filter((letter) => letter.name === name).length;
    demandEqual(`The dead letters that status reports for ${name}`, deadLetters, expected);
  }
  return held.length;
}
