import { sql } from "drizzle-orm";
import { columnsExcept, type RowOf } from "../../platform/columns.ts";
import type { Statement } from "../../platform/database.ts";
import { probes } from "../../platform/schema/monitoring.ts";

const PROBE = columnsExcept(probes);
type Probe = RowOf<typeof PROBE>;

/** Keeps each queue's newest probe, in whatever order they arrive. */
export function saveProbes(arrived: readonly Probe[]): Statement {
  const keepNewest = sql`
    DO UPDATE SET sent_at = excluded.sent_at, arrived_at = excluded.arrived_at
    WHERE excluded.sent_at > sent_at`;
  return PROBE.insert(arrived, keepNewest);
}

export function selectProbesSince(sentAt: number): Statement<Probe> {
  return PROBE.select(sql`FROM sluice_probes WHERE sent_at >= ${sentAt}`);
}
