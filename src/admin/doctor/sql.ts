import { sql } from "drizzle-orm";
import type { Statement } from "../../platform/database.ts";

interface Probe {
  queue: string;
  sentAt: number;
  arrivedAt: number;
}

export function saveProbe({ queue, sentAt, arrivedAt }: Probe): Statement {
  return sql`
    INSERT INTO sluice_probes (queue, sent_at, arrived_at)
    VALUES (${queue}, ${sentAt}, ${arrivedAt})
    ON CONFLICT DO UPDATE
    SET sent_at = excluded.sent_at, arrived_at = excluded.arrived_at
    WHERE excluded.sent_at > sent_at`;
}

export function selectProbesSince(sentAt: number): Statement<Probe> {
  return sql`
    SELECT queue, sent_at AS sentAt, arrived_at AS arrivedAt
    FROM sluice_probes
    WHERE sent_at >= ${sentAt}`;
}
