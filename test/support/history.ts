import type { Driver } from "./driver.ts";

const LAYOUT = JSON.stringify({ kind: "one" });

/**
 * Adds finished purchase requests straight to the tables, each as processing leaves it: a payload,
 * one applied event, its ledger row and a delivered call. Call it again to add more.
 */
export async function seedHistory(sluice: Driver, count: number, { at = sluice.now - 1000 } = {}) {
  const [{ last }] = await sluice.sql("SELECT coalesce(max(seq), 0) AS last FROM sluice_requests");
  const added = `FROM sluice_requests WHERE seq > ${last}`;
  const attempts = JSON.stringify([{ number: 1, at, outcome: "finished", error: null }]);
  const statements = [
    `WITH RECURSIVE numbers (n) AS (
       SELECT ${last + 1} UNION ALL SELECT n + 1 FROM numbers WHERE n < ${last + count}
     )
     INSERT INTO sluice_requests (
       id, source, received_at, item_count, size_bytes, layout, headers,
       status, cursor, counts, attempts, finished_at, settled_at
     )
     SELECT
       printf('00000000-0000-4000-8000-%012d', n), 'purchases', ${at}, 1, 2, '${LAYOUT}', '{}',
       'succeeded', 1, '{"applied":1}', '${attempts}', ${at}, ${at}
     FROM numbers`,
    `INSERT INTO sluice_payloads (request_seq, part, text)
     SELECT seq, 0, '{}' ${added}`,
    `INSERT INTO sluice_items (
       request_seq, item_index, source, outcome, processed_at, attempt, event_id, event_key, entity
     )
     SELECT seq, 0, source, 'applied', ${at}, 1, id, id, id ${added}`,
    `INSERT INTO sluice_events (
       source, event_key, fingerprint, outcome, processed_at, attempt, request_id, item_index,
       permanent
     )
     SELECT source, id, '', 'applied', ${at}, 1, id, 0, 0 ${added}`,
    `INSERT INTO sluice_deliveries (
       key, destination, source, request_id, request_seq, item_index, created_at, status,
       finished_at, body
     )
     SELECT id, 'accounting', source, id, seq, 0, ${at}, 'delivered', ${at}, '{}' ${added}`,
  ];
  for (const statement of statements) await sluice.sql(statement);
}
