import { sql } from "drizzle-orm";
import { abortIf, type Statement } from "../../platform/database.ts";
import type { Alert } from "../rules/alert-state.ts";
import type { Mark } from "../rules/gauges.ts";

export interface Monitor {
  sweptAt: number | null;
  revision: number;
  marks: Mark[];
  alerts: Alert[];
}

type MonitorRow = Omit<Monitor, "marks" | "alerts"> & { marks: string; alerts: string };

export function selectMonitor(): Statement<MonitorRow> {
  return sql`
    SELECT swept_at AS sweptAt, revision, marks, alerts
    FROM sluice_monitor`;
}

/** There is no row until the first tick. */
export function toMonitor(row: MonitorRow | undefined): Monitor {
  if (!row) return { sweptAt: null, revision: 0, marks: [], alerts: [] };
  return { ...row, marks: JSON.parse(row.marks), alerts: JSON.parse(row.alerts) };
}

/** Aborts its batch if another tick has saved since `revision` was read. */
export function saveMonitor({ revision, marks, alerts }: Omit<Monitor, "sweptAt">): Statement[] {
  return [
    abortIf(sql`EXISTS (SELECT 1 FROM sluice_monitor WHERE revision <> ${revision})`),
    sql`
      INSERT INTO sluice_monitor (id, revision, marks, alerts)
      VALUES (1, ${revision + 1}, ${JSON.stringify(marks)}, ${JSON.stringify(alerts)})
      ON CONFLICT DO UPDATE
      SET revision = excluded.revision, marks = excluded.marks, alerts = excluded.alerts`,
  ];
}

export function saveSweptAt(now: number): Statement {
  return sql`
    INSERT INTO sluice_monitor (id, swept_at)
    VALUES (1, ${now})
    ON CONFLICT DO UPDATE SET swept_at = excluded.swept_at`;
}

export function selectFirstRequest(): Statement<{ receivedAt: number }> {
  return sql`
    SELECT received_at AS receivedAt
    FROM sluice_requests
    ORDER BY seq
    LIMIT 1`;
}
