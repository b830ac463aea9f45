import { type SQL, sql } from "drizzle-orm";
import { each, type Statement } from "./database.ts";

// A few dead letters are counted from their index. Where there are many, the cron stores the count
// in `sluice_counters`, and each transaction that makes or resolves one adjusts it. Until then
// those adjustments match no row, and so write none.

/** The index entries from which a count is stored. */
const MANY = 1000;

/** Not a kind of subject, so these counts are no part of any subject's totals. */
const IS_COUNT = sql.raw("kind = 'dead_letters'");

interface Definition {
  table: string;
  index: string;
  /** The column that names the source or destination. */
  owner: string;
  /** Picks the index entries that a count has to read. */
  indexed: string;
  /** Picks the dead letters among those. */
  unresolved: string;
}

function deliveriesThatAre(status: string): Definition {
  return {
    table: "sluice_deliveries",
    index: "sluice_deliveries_status",
    owner: "destination",
    indexed: `status = '${status}'`,
    unresolved: "true",
  };
}

const DEFINITIONS = {
  rejected_items: {
    table: "sluice_items",
    index: "sluice_items_dead",
    owner: "source",
    indexed: "outcome = 'rejected' AND discarded_at IS NULL",
    unresolved: "true",
  },
  dead_requests: {
    table: "sluice_requests",
    index: "sluice_requests_status",
    owner: "source",
    indexed: "status = 'dead'",
    unresolved: "settled_at IS NULL",
  },
  dead_deliveries: deliveriesThatAre("dead"),
  unknown_deliveries: deliveriesThatAre("unknown"),
} satisfies Record<string, Definition>;

type Counter = keyof typeof DEFINITIONS;

/** An expression for the dead letters of the source or destination that `name` gives. */
export function countDeadLetters(counter: Counter, name: SQL): SQL {
  return sql`coalesce(
    (SELECT value FROM sluice_counters WHERE ${isCounter(counter)} AND sluice_counters.name = ${name}),
    ${countFromIndex(counter, name)}
  )`;
}

/** For the transaction that makes them. A negative amount resolves some. */
export function addDeadLetters(counter: Counter, name: string, amount: number): Statement[] {
  if (amount === 0) return [];
  return [
    sql`
      UPDATE sluice_counters
      SET value = value + ${amount}
      WHERE ${isCounter(counter)} AND name = ${name}`,
  ];
}

/** Goes before the statement that resolves the dead letters among the `chosen` rows. */
export function subtractDeadLetters(counter: Counter, chosen: SQL): Statement {
  return adjust(counter, chosen, -1);
}

/** Goes before the statement that takes back the discard of the `chosen` items. */
export function restoreDiscardedItems(chosen: SQL): Statement {
  return adjust("rejected_items", chosen, 1, "outcome = 'rejected' AND discarded_at IS NOT NULL");
}

function adjust(counter: Counter, chosen: SQL, sign: 1 | -1, counted?: string): Statement {
  const { table, owner, indexed, unresolved } = DEFINITIONS[counter];
  // Neither the sum's condition nor `+owner` can lead SQLite to the index of all dead letters.
  return sql`
    UPDATE sluice_counters
    SET value = value + ${sign} * found.amount
    FROM (
      SELECT ${sql.raw(`${owner} AS owner, sum(${counted ?? `${indexed} AND ${unresolved}`})`)} AS amount
      FROM ${sql.raw(table)}
      WHERE ${chosen}
      GROUP BY ${sql.raw(`+${owner}`)}
    ) AS found
    WHERE ${isCounter(counter)} AND name = found.owner AND found.amount > 0`;
}

/**
 * Stores the counts that have grown large, and drops those that no longer are. It counts afresh if
 * a count is plainly too low, or if `recounts`: a change by hand or by another release adjusts none.
 */
export function reviewDeadLetterCounts(
  names: Record<"source" | "destination", readonly string[]>,
  { recounts }: { recounts: boolean },
): Statement[] {
  return (Object.keys(DEFINITIONS) as Counter[]).flatMap((counter) => {
    const { owner, unresolved } = DEFINITIONS[counter];
    const firstEntries = (name: SQL): SQL => sql`(
      SELECT ${sql.raw(unresolved)} AS is_unresolved ${entriesOf(counter, name)} LIMIT ${MANY}
    )`;
    const listed = sql`listed.value`;
    return [
      sql`
        DELETE FROM sluice_counters
        WHERE ${isCounter(counter)} AND (${Number(recounts)} OR (
          SELECT count(*) < ${MANY} OR sum(is_unresolved) > sluice_counters.value
          FROM ${firstEntries(sql`sluice_counters.name`)}
        ))`,
      sql`
        INSERT INTO sluice_counters (kind, name, counter, value)
        SELECT 'dead_letters', listed.value, ${counter}, ${countFromIndex(counter, listed)}
        FROM ${each(owner === "source" ? names.source : names.destination)} AS listed
        WHERE CASE
          WHEN EXISTS (SELECT 1 FROM sluice_counters WHERE ${isCounter(counter)} AND name = ${listed})
          THEN false
          ELSE (SELECT count(*) FROM ${firstEntries(listed)}) = ${MANY}
        END`,
    ];
  });
}

function isCounter(counter: Counter): SQL {
  return sql`${IS_COUNT} AND counter = ${counter}`;
}

function entriesOf(counter: Counter, name: SQL): SQL {
  const { table, index, owner, indexed } = DEFINITIONS[counter];
  return sql`${sql.raw(`FROM ${table} INDEXED BY ${index} WHERE ${indexed} AND ${owner}`)} = ${name}`;
}

function countFromIndex(counter: Counter, name: SQL): SQL {
  const { unresolved } = DEFINITIONS[counter];
  return sql`(SELECT count(*) ${entriesOf(counter, name)} AND ${sql.raw(unresolved)})`;
}
