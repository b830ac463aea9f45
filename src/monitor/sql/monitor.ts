import { sql } from "drizzle-orm";
import { columnsExcept, columnsOf, type RowOf } from "../../platform/columns.ts";
import { abortIf, type Statement } from "../../platform/database.ts";
import { monitor } from "../../platform/schema/monitoring.ts";

const MONITOR = columnsExcept(monitor, ["id"]);
const REVIEW = columnsExcept(monitor, ["sweptAt"]);

export type Monitor = RowOf<typeof MONITOR>;

export function selectMonitor(): Statement<Monitor> {
  return MONITOR.select(sql`FROM sluice_monitor`);
}

/** There is no row until the first tick. */
export function toMonitor(row: Monitor | undefined): Monitor {
  return row ?? { sweptAt: null, revision: 0, checkpoints: [], alerts: [] };
}

/** Aborts its batch if another tick has saved since `revision` was read. */
export function saveMonitor({ revision, ...state }: Omit<Monitor, "sweptAt">): Statement[] {
  return [
    abortIf(sql`EXISTS (SELECT 1 FROM sluice_monitor WHERE revision <> ${revision})`),
    REVIEW.upsert([{ id: 1, revision: revision + 1, ...state }]),
  ];
}

export function saveSweptAt(sweptAt: number): Statement {
  return columnsOf(monitor, ["id", "sweptAt"]).upsert([{ id: 1, sweptAt }]);
}

export function selectFirstRequest(): Statement<{ receivedAt: number }> {
  return sql`
    SELECT received_at AS receivedAt
    FROM sluice_requests
    ORDER BY seq
    LIMIT 1`;
}
