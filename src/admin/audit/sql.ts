import { sql } from "drizzle-orm";
import { columnsExcept, type RowOf } from "../../platform/columns.ts";
import type { Statement } from "../../platform/database.ts";
import { audit } from "../../platform/schema/operations.ts";

const ROW = columnsExcept(audit);
const NEW_ROW = columnsExcept(audit, ["seq"]);

export function insertAuditRow(row: RowOf<typeof NEW_ROW>): Statement {
  return NEW_ROW.insert([row]);
}

export function selectAuditRows(beforeSeq: number, limit: number): Statement<RowOf<typeof ROW>> {
  return ROW.select(sql`
    FROM sluice_audit
    WHERE seq < ${beforeSeq}
    ORDER BY seq DESC
    LIMIT ${limit}`);
}
