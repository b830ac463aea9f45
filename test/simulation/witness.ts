/**
 * Triggers that note what each transaction commits. They see every state that the database passes
 * through, at no cost in calls, and their notes outlast pruning.
 */

const noteStamp = (table: string, key: string) =>
  ["INSERT", "UPDATE"].map(
    (change) => `
      CREATE TRIGGER witness_${table}_${change} AFTER ${change} ON ${table} BEGIN
        INSERT INTO witness_stamps VALUES ('${table} ' || ${key}, new.stamp);
      END`,
  );

export const WITNESS_TABLES = [
  "CREATE TABLE witness_stamps (row, stamp)",
  ...noteStamp("readings", "new.device_id || ' ' || new.at"),
  ...noteStamp("purchases", "new.id"),
  ...noteStamp("sluice_tombstones", "new.row_id"),

  "CREATE TABLE witness_payloads (requestId, source, body)",
  `CREATE TRIGGER witness_payload AFTER INSERT ON sluice_payloads BEGIN
     INSERT INTO witness_payloads
     SELECT id, source, new.text FROM sluice_requests WHERE seq = new.request_seq;
   END`,

  "CREATE TABLE witness_states (requestId, status, cursor, counts)",
  `CREATE TRIGGER witness_state AFTER UPDATE OF status, cursor, counts ON sluice_requests BEGIN
     INSERT INTO witness_states VALUES (new.id, new.status, new.cursor, new.counts);
   END`,

  "CREATE TABLE witness_rejections (requestId, itemIndex, code)",
  ...["INSERT", "UPDATE"].map(
    (change) => `
      CREATE TRIGGER witness_rejection_${change} AFTER ${change} ON sluice_items
      WHEN new.outcome = 'rejected' BEGIN
        INSERT INTO witness_rejections
        SELECT id, new.item_index, new.code FROM sluice_requests WHERE seq = new.request_seq;
      END`,
  ),
];

/** Each list is in the order of its commits. */
export async function testimonyOf(sluice) {
  const notes = (table: string) => sluice.sql(`SELECT * FROM witness_${table} ORDER BY rowid`);
  const states = Map.groupBy(await notes("states"), ({ requestId }) => requestId);
  const rejections = Map.groupBy(await notes("rejections"), ({ requestId }) => requestId);
  return {
    stamps: Map.groupBy(await notes("stamps"), ({ row }) => row),
    requests: (await notes("payloads")).map((request) => ({
      ...request,
      items: JSON.parse(request.body),
      rejections: rejections.get(request.requestId) ?? [],
      states: (states.get(request.requestId) ?? []).map((state) => ({
        ...state,
        counts: JSON.parse(state.counts),
      })),
    })),
  };
}
