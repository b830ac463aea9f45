/** Each takes the export of Sluice that mutants.ts names for it, and returns it without its safeguard. */

import { sql } from "drizzle-orm";
import { writeRows } from "../../src/engine/sql/write-rows.ts";
import { saveErasure } from "../../src/erasure/erasures.ts";
import { SPOOL_PREFIX } from "../../src/formats/objects.ts";
import { newestOf } from "../../src/formats/stamp.ts";
import { storeReplies } from "../../src/outbox/replies.ts";
import { insertPlacements } from "../../src/platform/placements.ts";

const NO_GUARD = sql`SELECT 1`;

export const changeRow = (original) => (action, row, place, mark) => {
  const change = original(action, row, place, mark);
  if (change?.outcome !== "stale") return change;
  return original(action, { ...row, stamps: {}, tombstones: {} }, place);
};

export const isNotNewer = () => () => sql`true`;

/** An entry whose key is taken is skipped, where it should roll back the transaction. */
export const insertLedgerEntries =
  (original) =>
  (...args) => [
    skipTaken("sluice_events", "source = new.source AND event_key = new.event_key"),
    skipTaken("sluice_business_keys", "key = new.key"),
    ...original(...args),
  ];

const skipTaken = (table: string, isSameKey: string) =>
  sql.raw(`
    CREATE TRIGGER IF NOT EXISTS skip_taken_${table} BEFORE INSERT ON ${table}
    WHEN EXISTS (SELECT 1 FROM ${table} WHERE ${isSameKey})
    BEGIN SELECT RAISE(IGNORE); END`);

export const guardRevisions = () => () => NO_GUARD;

export const lookUpRows =
  (original) =>
  (...args) => ({ ...original(...args), guard: () => NO_GUARD });

/** Rows that were presumed new are written as if they had been read. */
export const writeNewRows = () => (decisions) => writeRows(decisions, new Map());

export const ignoreForeignKeys = (original) => (decisions, known) =>
  original(
    decisions,
    new Map([...known].map(([name, rules]) => [name, { ...rules, foreignKeys: [] }])),
  );

/** Only the sum of folded adds has to pass a CHECK. */
export const forgetFoldedWrites =
  (original) =>
  (...args) =>
    original(...args).map((run) => ({ ...run, folding: undefined }));

/** Other content under a known event id passes for a duplicate. */
export const plan =
  (original) =>
  (...args) =>
    original(...args).map((decision) =>
      decision.rejection?.code === "conflict"
        ? { ...decision, outcome: "duplicate", rejection: null }
        : decision,
    );

export const subtractDeadLetters = () => () => NO_GUARD;

/** A resubmitted item runs as it was sent, without its edit. */
export const evaluateItems =
  (original) =>
  (requests, wanted, ...rest) =>
    original(
      requests,
      wanted.map((item) => ({ ...item, edit: null })),
      ...rest,
    );

/** A retry runs discarded items too. */
export const makeItemsDue = () => (_scope, seqs) =>
  sql`UPDATE sluice_items SET due = 1 WHERE request_seq IN ${[0, ...seqs]} AND outcome = 'rejected'`;

export const sweepRequests = () => async () => ({});

/** Its timers never fire, so no waiter takes over from a dead leader. */
export const GroupCommit = (Original) =>
  class extends Original {
    join(entry, write, timers) {
      return super.join(entry, write, { ...timers, startTimer: () => () => {} });
    }
  };

export const withoutGuard =
  (original) =>
  (...args) => {
    const { select, merge } = original(...args);
    return {
      select,
      merge(found) {
        merge(found);
        return NO_GUARD;
      },
    };
  };

/** The row's newest stamp counts for every column. */
export const mergeColumns =
  (original) =>
  (action, row, ...rest) =>
    original(action, { ...row, stamps: { stamp: newestOf(row.stamps.stamp) } }, ...rest);

export const insertDeliveries = (original) => (owed, now) =>
  original(
    owed.map((delivery) => ({ ...delivery, orderKey: null, topic: null })),
    now,
  );

export const deleteLacking =
  (original) =>
  (...args) =>
    original(...args).slice(1);

/** Replies are stored on their own, once the record of their calls has committed. */
export const recordOf = (original) => (context, answers) => {
  const calls = answers.calls.map((call) => ({ ...call, replyRequest: undefined }));
  const record = original(context, { ...answers, calls });
  const replies = storeReplies(
    context,
    answers.calls.flatMap(({ replyRequest }) => replyRequest ?? []),
  );
  return {
    ...record,
    log() {
      record.log();
      if (replies.length > 0) context.db.batch(replies).catch(() => {});
    },
  };
};

/** Leaves out the second statement, which moves a late request back to its own time. */
const keepAtEnd = (ofSpooled: boolean) => (original) => (context, received, options) => {
  const statements = original(context, received, options);
  const isAffected = context.bucket && !!options?.ordersByClock === ofSpooled;
  return isAffected ? statements.toSpliced(1, 1) : statements;
};

export const drainToEnd = keepAtEnd(true);

export const writeToEnd = keepAtEnd(false);

/** The drain deletes an object as soon as it has read it. */
export const readSpooled = (original) => async (bucket, entry) => {
  const request = await original(bucket, entry);
  await bucket.delete([entry.key]);
  return request;
};

/** A repeat is dropped, and its id with it. */
export const settleRepeats = (original) => (context, requests, holders) => {
  const isRepeat = ({ id, bodyHash }) =>
    holders.get(id)?.bodyHash === bodyHash && holders.get(id).id !== id;
  return original(
    context,
    requests.filter((request) => !isRepeat(request)),
    holders,
  );
};

/** It sees an empty spool. */
export const pruneOrphans = (original) => (context) => {
  const bucket = context.bucket && {
    list: async (prefix, ...rest) =>
      prefix === SPOOL_PREFIX ? { objects: [] } : context.bucket.list(prefix, ...rest),
    delete: (keys) => context.bucket.delete(keys),
  };
  return original({ ...context, bucket });
};

/** A chunk reads which subjects are erased, and commits though an erasure has begun since. */
export const ErasedSubjects = (Original) =>
  class extends Original {
    reads(view) {
      return super.reads(view).map((read) => withoutGuard(() => read)());
    }

    guards() {
      return [];
    }
  };

/** A step's progress is saved on its own, ahead of the marks that have its items blanked. */
export const searchPhase = (original) => async (context, erasure, budget) => {
  const step = await original(context, erasure, budget);
  const phase = step.isLast ? "blanking" : "search";
  const progress = { ...erasure.progress, ...step.progress, phase };
  await context.db.batch([saveErasure({ ...erasure, progress }, context.now())]);
  return step;
};

/** Only an erasure's own search marks items. */
export const markToBlank = (original) => (places, erasureSeq, now) =>
  original(erasureSeq === null ? [] : places, erasureSeq, now);

/** A call is blanked with its item, though it is still to be sent. */
export const decideBlanking = (original) => (copies, terms) => {
  const blanking = original(copies, terms);
  return blanking.blanksItem ? { ...blanking, blankedDeliveries: copies.deliveries } : blanking;
};

/** Every tenant stores a key as it was given. */
export const withoutTheTenant = () => (key) => key;

/** A key's signature is enough. */
export const checkNotRevoked = () => async () => ({ ok: true });

/** A newcomer is recorded wherever it is proposed, though another isolate has placed it. */
export const claimPlacement = () => (placement) => insertPlacements([placement]);
