import { type SQL, sql } from "drizzle-orm";
import { parseJson } from "../../base/json.ts";
import { MAX_KEY_BYTES } from "../../base/limits.ts";
import type { WriteAction } from "../../define/actions.ts";
import type { KeyColumns, TargetTable } from "../../define/target-table.ts";
import { type Cell, type RowName, rowId } from "../../formats/row-id.ts";
import { INSERTED } from "../../formats/stamp.ts";
import { abortIf, each, type Statement } from "../../platform/database.ts";
import { listsColumns } from "../rules/merge-columns.ts";
import type { NamedRow } from "../rules/planned-rows.ts";
import { ABSENT, type RowState } from "../rules/row-state.ts";

/** D1 allows a function 32 arguments, so a wide row is read as several arrays. */
const MAX_FUNCTION_ARGUMENTS = 32;

/** Room for any number that is stored as text. */
const LEAST_CELL_CHARS = 32;

export interface FoundRow {
  /** JSON of a `RowOrder`: all that decides whether a write applies, is stale or waits. */
  order: string;
  cells: string;
}

type RowOrder = [
  position: number,
  present: 0 | 1,
  stamp: string | null,
  tombstone: string | null,
  awaited: 0 | 1 | null,
];

/** A look at the rows that some actions name in one target. */
interface RowLookup {
  /** Returns only the keys that have a row, a tombstone or a waiter. */
  select(): Statement<FoundRow>;
  /** Puts what was found into a view's rows, and returns those. */
  merge(found: readonly FoundRow[], rows: Map<string, RowState>): NamedRow[];
  /**
   * Looks again, inside the transaction that writes, and aborts it unless it finds the same. So
   * two consumers that plan for one row cannot both commit, and no waiter misses its wake-up.
   */
  guard(found: readonly FoundRow[]): Statement;
}

/**
 * Each row is read once, however many actions name it. Of a long stored value, only so much is read
 * as shows that it differs from the actions' own, and no less than `leastChars`. So a read is about
 * as large as the write that follows it, whatever the table holds. The columns in `asKeys` are read
 * too, as far as a key may be long.
 */
export function lookUpRows(
  table: TargetTable,
  actions: readonly WriteAction[],
  { leastChars = LEAST_CELL_CHARS, asKeys = [] }: { leastChars?: number; asKeys?: string[] } = {},
): RowLookup {
  const columns = new Set(asKeys);
  for (const { values } of actions) for (const name in values) columns.add(name);
  const byRow = [...Map.groupBy(actions, ({ key }) => JSON.stringify(key)).values()];
  const keys = byRow.map(([action]) => action?.key ?? []);
  const from = joinRows(table, each(keys));

  return {
    select() {
      const longest = (ofRow: readonly WriteAction[], name: string): number =>
        ofRow.reduce(
          (most, { values }) => Math.max(most, String(values[name]).length),
          asKeys.includes(name) ? MAX_KEY_BYTES : leastChars,
        );
      const sized = byRow.map((ofRow, at) => [
        keys[at],
        ...[...columns].map((name) => longest(ofRow, name)),
      ]);
      const wanted = sql`(SELECT key, value -> 0 AS value, value AS sizes FROM ${each(sized)})`;
      const { order, clauses } = joinRows(table, wanted);
      const cells = [...columns].map((name, at) =>
        cut(stored(name), sql.raw(`(wanted.sizes ->> ${at + 1})`)),
      );
      return sql`
        SELECT ${order} AS "order", ${cellsOf(cells)} AS cells
        ${clauses}`;
    },

    merge(found, rows) {
      const named: NamedRow[] = [];
      const stampColumn = table.stamp?.name ?? "";
      for (const { order, cells } of found) {
        const [position, present, stamp, tombstone, awaited] = JSON.parse(order) as RowOrder;
        const values = (parseJson(cells) as Cell[][]).flat();
        const read = Object.fromEntries([...columns].map((name, at) => [name, values[at] ?? null]));
        const key = keys[position] ?? [];
        const id = rowId(table, key);
        named.push({ id, table, key });
        const known = rows.get(id) ?? ABSENT;
        rows.set(id, {
          present: present === 1,
          cells: { ...known.cells, ...read },
          stamps: { ...known.stamps, [stampColumn]: stamp },
          tombstones: { ...known.tombstones, [stampColumn]: tombstone },
          awaited: awaited === 1,
        });
      }
      return named;
    },

    guard: (found) =>
      abortIf(sql`
        (SELECT coalesce(group_concat(${from.order}, ''), '') ${from.clauses})
        <> ${found.map(({ order }) => order).join("")}`),
  };
}

/** A row's tombstone, and whether an item waits for it. `key` is the JSON of its key. */
function tracesOf(table: TargetTable, key: SQL): { tombstone: SQL; awaited: SQL } {
  const prefix = table.rowIdPrefix;
  const id = sql`${prefix} || ${key} || ']'`;
  // Most tables have no tombstone and no waiter. SQLite asks that once, and then skips the lookups.
  const ofTable = (column: string): SQL =>
    sql`${sql.raw(column)} BETWEEN ${prefix} AND ${`${prefix}]`}`;
  const tombstone = sql`
    CASE WHEN EXISTS (SELECT 1 FROM sluice_tombstones WHERE ${ofTable("row_id")}) THEN (
      SELECT stamp FROM sluice_tombstones
      WHERE row_id = ${id} AND stamp_column = ${table.stamp?.name ?? ""}
    ) END`;
  const waiters = sql`SELECT 1 FROM sluice_items WHERE checked_at IS NOT NULL`;
  const awaited = sql`
    CASE WHEN EXISTS (${waiters} AND ${ofTable("waits_for")}) THEN (
      ${waiters} AND waits_for = ${id}
    ) END`;
  return { tombstone, awaited };
}

/** A condition on `json_each` rows that start with their key. */
export function wasRemovedOrAwaited(table: TargetTable, alias: string): SQL {
  const cells = table.key.map((_, at) => `(${alias}.value -> ${at})`).join(" || ',' || ");
  const { tombstone, awaited } = tracesOf(table, sql.raw(`'[' || ${cells} || ']'`));
  return sql`${tombstone} IS NOT NULL OR ${awaited}`;
}

function joinRows(table: TargetTable, keys: SQL): { order: SQL; clauses: SQL } {
  const { tombstone, awaited } = tracesOf(table, sql`wanted.value`);
  const present = sql`${stored(table.key[0]?.name ?? "")} IS NOT NULL`;
  const stamp = table.stamp ? stored(table.stamp.name) : sql`NULL`;
  return {
    order: sql`json_array(wanted.key, ${present}, ${stamp}, ${tombstone}, ${awaited})`,
    clauses: sql`
      FROM ${keys} AS wanted
      LEFT JOIN ${sql.identifier(table.name)} AS stored ON ${hasKey(table, "wanted")}
      WHERE ${present} OR ${tombstone} IS NOT NULL OR ${awaited}`,
  };
}

/** A cell, or the start of one that is sure to have more characters than `chars`. */
export function cut(cell: SQL, chars: SQL): SQL {
  return sql`iif(octet_length(${cell}) > 4 * ${chars}, substr(${cell}, 1, ${chars} + 1), ${cell})`;
}

/** JSON would print a real to 15 digits and refuse a blob. `quote` keeps every bit. */
export function cellsOf(values: readonly SQL[]): SQL {
  const cells = values.map(
    (cell) => sql`
      CASE typeof(${cell})
        WHEN 'real' THEN json(quote(${cell}))
        WHEN 'blob' THEN lower(hex(${cell}))
        ELSE ${cell}
      END`,
  );
  const arrays: SQL[] = [];
  for (let start = 0; start < cells.length; start += MAX_FUNCTION_ARGUMENTS) {
    const some = cells.slice(start, start + MAX_FUNCTION_ARGUMENTS);
    arrays.push(sql`json_array(${sql.join(some, sql`, `)})`);
  }
  return sql`json_array(${sql.join(arrays, sql`, `)})`;
}

/** Always qualified: SQLite reads a bare quoted name that is no column as text. */
export function stored(column: string, table = "stored"): SQL {
  return sql`${sql.identifier(table)}.${sql.identifier(column)}`;
}

/** The cell at a position of a `json_each` row, as its column stores it. */
export function cellAt(alias: string, position: number, isBlob = false): SQL {
  const cell = `${alias}.value ->> ${position}`;
  return sql.raw(isBlob ? `unhex(${cell})` : cell);
}

/** Matches the table aliased `stored` to `json_each` rows that start with their key. */
export function hasKey({ key }: KeyColumns, alias: string): SQL {
  const matches = key.map(
    ({ name, affinity }, at) => sql`${stored(name)} = ${cellAt(alias, at, affinity === "blob")}`,
  );
  return sql.join(matches, sql` AND `);
}

/** The positions of the rows that exist. All have one table and the same columns, which need not be a target's. */
export function selectPresent(rows: readonly RowName[]): Statement<{ position: number }> {
  const [{ table = "", columns = [] } = {}] = rows;
  // An id does not say whether a column holds blobs.
  const matches = columns.map(
    (name, at) => sql`${stored(name)} IN (${cellAt("wanted", at)}, ${cellAt("wanted", at, true)})`,
  );
  return sql`
    SELECT wanted.key AS position
    FROM ${each(rows.map(({ key }) => key))} AS wanted
    CROSS JOIN ${sql.identifier(table)} AS stored ON ${sql.join(matches, sql` AND `)}`;
}

/** The plan has compared stamps already, but cannot see two keys that a collation makes one. */
export function isNotNewer(table: TargetTable, stamp: SQL): SQL {
  const own = stored(table.stamp?.name ?? "");
  const newest = listsColumns(table)
    ? sql`substr(${stamp}, 1, instr((${stamp}) || ' ', ' ') - 1)`
    : stamp;
  // `~` sorts above the list of columns that may follow an equal stamp.
  return sql`(coalesce(${own}, '') <= (${newest}) || '~' OR ${own} GLOB ${sql.raw(`'${INSERTED}*'`)})`;
}
