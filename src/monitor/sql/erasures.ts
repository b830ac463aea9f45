import { sql } from "drizzle-orm";
import type { Statement } from "../../platform/database.ts";
import { type ErasureGauges, WATCHED_ERASURES } from "../rules/gauges.ts";

/**
 * One row. A failed erasure counts while it is the last to have ended for a subject that has not
 * been lifted. Subjects are read only from the first failure on, so usually not at all.
 */
export function selectErasureGauges(): Statement<ErasureGauges> {
  const running = sql`FROM sluice_erasures INDEXED BY sluice_erasures_due WHERE due_at IS NOT NULL`;
  return sql`
    WITH
      last_ended AS (
        SELECT subject.value AS hash, max(seq) AS seq, status
        FROM sluice_erasures, json_each(subjects) AS subject
        WHERE status <> 'running' AND seq >= (
          SELECT min(seq)
          FROM sluice_erasures
          WHERE status = 'failed'
            AND seq > (SELECT max(seq) FROM sluice_erasures) - ${WATCHED_ERASURES}
        )
        GROUP BY subject.value
      ),
      failed AS MATERIALIZED (
        SELECT DISTINCT seq
        FROM last_ended CROSS JOIN sluice_erased_subjects USING (hash)
        WHERE status = 'failed'
      )
    SELECT
      (SELECT count(*) ${running}) AS running,
      (SELECT count(error) ${running}) AS retrying,
      (SELECT min(created_at) ${running}) AS oldestRunningAt,
      (SELECT id ${running} ORDER BY seq LIMIT 1) AS oldestRunningId,
      (SELECT count(*) FROM failed) AS failed,
      (SELECT id FROM sluice_erasures WHERE seq = (SELECT max(seq) FROM failed)) AS lastFailedId`;
}
