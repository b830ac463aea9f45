import { sql } from "drizzle-orm";
import type { Statement } from "../../platform/database.ts";

interface AuditRow {
  seq: number;
  at: number;
  actor: string;
  action: string;
  subject: string;
  reason: string;
  details: string;
}

export function insertAuditRow(row: Omit<AuditRow, "seq">): Statement {
  return sql`
    INSERT INTO sluice_audit (at, actor, action, subject, reason, details)
    VALUES (${row.at}, ${row.actor}, ${row.action}, ${row.subject}, ${row.reason}, ${row.details})`;
}

export function selectAuditRows(beforeSeq: number, limit: number): Statement<AuditRow> {
  return sql`
    SELECT seq, at, actor, action, subject, reason, details
    FROM sluice_audit
    WHERE seq < ${beforeSeq}
    ORDER BY seq DESC
    LIMIT ${limit}`;
}
