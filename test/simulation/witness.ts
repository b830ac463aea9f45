/**
 * Triggers that note what each transaction commits. They see every state that the database passes
 * through, at no cost in calls, and their notes outlast pruning.
 *
 * Wallets, orders, carts and their lines have none: Sluice neither folds writes nor searches for broken
 * constraints in a table with a trigger.
 */

import { REPLY_SOURCE } from "./app.ts";
import { ERASED_ITEM, itemsIn } from "./bodies.ts";
import { PEOPLE_SOURCES } from "./people-app.ts";
import { FEES } from "./tenant-app.ts";
import type { World } from "./world.ts";

/** `fields` are SQL expressions by name. */
function note(kind: string, event: string, fields: Record<string, string>): string {
  const pairs = Object.entries(fields).map(([name, value]) => `'${name}', ${value}`);
  return `
    CREATE TRIGGER "witness ${kind} ${event}" AFTER ${event} BEGIN
      INSERT INTO witness_notes VALUES ('${kind}', json_object(${pairs.join(", ")}));
    END`;
}

const noteStamp = (table: string, key: string, isChange = "true") => {
  const fields = { table: `'${table}'`, row: `'${table} ' || ${key}`, stamp: "new.stamp" };
  return [
    note("stamp", `INSERT ON ${table}`, { ...fields, isChange: "true" }),
    note("stamp", `UPDATE ON ${table}`, { ...fields, isChange }),
  ];
};

const ofRequest = (column: string) =>
  `(SELECT ${column} FROM sluice_requests WHERE seq = new.request_seq)`;

const ITEM = {
  requestId: ofRequest("id"),
  index: "new.item_index",
  outcome: "new.outcome",
  code: "new.code",
  message: "new.message",
  edit: "new.edit",
  waitsFor: "new.waits_for",
  goods: "json((SELECT json_group_array(sku) FROM goods))",
};

export const WITNESS_TABLES = [
  "CREATE TABLE witness_notes (kind, fields)",
  ...noteStamp(
    "readings",
    "new.device_id || ' ' || new.at",
    "(old.value, old.label) IS NOT (new.value, new.label)",
  ),
  ...noteStamp("purchases", "new.id"),
  ...noteStamp("stock", "new.store || ' ' || new.goodId"),
  ...noteStamp("sluice_tombstones", "new.row_id"),
  note("stockAdded", "INSERT ON stock", {}),
  note("payload", "INSERT ON sluice_payloads", {
    requestId: ofRequest("id"),
    source: ofRequest("source"),
    seq: "new.request_seq",
    receivedAt: ofRequest("received_at"),
    dueAt: ofRequest("due_at"),
    idempotencyKey: ofRequest("idempotency_key"),
    text: "new.text",
    objects: "new.objects || ''",
    ordersAtReceipt: "json((SELECT json_group_array(id) FROM baskets))",
  }),
  // A request that comes late is moved just after its insert.
  note("move", "UPDATE OF seq ON sluice_requests", { requestId: "new.id", seq: "new.seq" }),
  note("alias", "INSERT ON sluice_aliases", {
    id: "new.id",
    requestId: "new.request_id",
    source: "(SELECT source FROM sluice_requests WHERE id = new.request_id)",
  }),
  note("retry", "INSERT ON sluice_replays WHEN new.scope ->> 'mode' = 'retry'", {}),
  note("erasureStep", "UPDATE OF revision ON sluice_erasures", {}),
  note("state", "UPDATE OF status, cursor, counts, settled_at ON sluice_requests", {
    requestId: "new.id",
    status: "new.status",
    cursor: "new.cursor",
    counts: "json(new.counts)",
    wasNew: "old.revision = 0",
    snapshot: "json(new.snapshot)",
    isDiscarded: "new.status = 'dead' AND new.settled_at IS NOT NULL",
  }),
  note("run", "INSERT ON sluice_items", ITEM),
  note("run", "UPDATE OF outcome ON sluice_items", ITEM),
  // A resubmit clears this column, and a discard sets it.
  note("repair", "UPDATE OF discarded_at ON sluice_items", {
    ...ITEM,
    cause: "new.cause",
    wasDue: "old.due",
    isDiscard: "new.discarded_at IS NOT NULL",
  }),
  note("owedCall", "INSERT ON sluice_deliveries", { key: "new.key", body: "new.body" }),
  note(
    "bankedCall",
    "UPDATE OF status ON sluice_deliveries WHEN new.status = 'delivered' AND new.destination = 'bank'",
    { key: "new.key" },
  ),
  note("discardedCall", "UPDATE OF status ON sluice_deliveries WHEN new.status = 'discarded'", {
    key: "new.key",
    body: "new.body",
    destination: "new.destination",
    statusBefore: "old.status",
  }),
];

/** The body behind a row of `sluice_payloads`. */
export function storedBodyOf({ bucket }: World, { text, objects }): string {
  return objects ? bucket.textOf(objects) : text;
}

/**
 * Each list is in the order of its commits, and `at` compares the notes of different lists. Requests
 * are in the order that Sluice gave them, which `checkIntake` does not take on trust.
 */
export async function testimonyOf(world: World) {
  const all = await world.sluice.sql("SELECT kind, fields FROM witness_notes ORDER BY rowid");
  const notes = (wanted: string) =>
    all.flatMap(({ kind, fields }, at) => (kind === wanted ? { ...JSON.parse(fields), at } : []));
  const moves = new Map(notes("move").map(({ requestId, seq }) => [requestId, seq]));
  const written = notes("payload").map(({ text, objects, seq, ...payload }) => ({
    ...payload,
    body: storedBodyOf(world, { text, objects }),
    isInBucket: !!objects,
    seq: moves.get(payload.requestId) ?? seq,
    wasMoved: moves.has(payload.requestId),
  }));
  const payloads = written.filter(({ body }) => !body.includes(ERASED_ITEM));
  const [states, runs, repairs] = ["state", "run", "repair"].map((kind) =>
    Map.groupBy(notes(kind), ({ requestId }) => requestId),
  );
  const ofItem = (byRequest, requestId: string, index: number) =>
    (byRequest.get(requestId) ?? []).filter((one) => one.index === index);
  const isReply = ({ source }) => source === REPLY_SOURCE;
  const isOfPeople = ({ source }) => PEOPLE_SOURCES.includes(source);
  const posted = payloads
    .filter((payload) => !isReply(payload) && payload.source !== FEES)
    .sort((a, b) => a.seq - b.seq)
    .map(({ requestId, ...request }) => ({
      requestId,
      ...request,
      states: states.get(requestId) ?? [],
      /** It was dead before any consumer had it. */
      isReuse: !!states.get(requestId)?.some(({ wasNew, status }) => wasNew && status === "dead"),
      discard: states.get(requestId)?.find(({ isDiscarded }) => isDiscarded),
      items: itemsIn(request.body).map((sent, index) => ({
        index,
        sent,
        /** A plain record that was written at its first run has none. */
        runs: ofItem(runs, requestId, index),
        repairs: ofItem(repairs, requestId, index),
      })),
    }));

  return {
    stamps: notes("stamp"),
    stockAdded: notes("stockAdded").length,
    owedCalls: notes("owedCall"),
    discardedCalls: notes("discardedCall"),
    bankedCalls: notes("bankedCall"),
    aliases: new Map(
      notes("alias")
        .filter(({ source }) => source !== FEES)
        .map(({ id, requestId }) => [id, requestId]),
    ),
    firstRetryAt: notes("retry")[0]?.at ?? Infinity,
    replies: payloads.filter(isReply).map(({ body }) => JSON.parse(body)),
    lastErasureAt: notes("erasureStep").at(-1)?.at ?? -1,
    /** Those that senders posted. Each of the two models takes its own part. */
    posted,
    requests: posted.filter((request) => !isOfPeople(request)),
    peopleRequests: posted.filter(isOfPeople),
  };
}
