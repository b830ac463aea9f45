import { type SQL, sql } from "drizzle-orm";
import type { WriteAction } from "../../define/actions.ts";
import type { TargetColumn, TargetTable } from "../../define/target-table.ts";
import type { Cell } from "../../formats/row-id.ts";
import { each, type Statement } from "../../platform/database.ts";
import {
  type Check,
  checksOf,
  type ForeignKey,
  isSameName,
  type TableRules,
} from "../rules/constraints.ts";
import { cellAt, hasKey, stored } from "./read-rows.ts";

/** Its lists are JSON. */
type RulesRow = Record<"name" | "definition" | "columns" | "links" | "indexes", string> & {
  hasTrigger: number;
};

/** The rules of these tables, and of all that have a foreign key, which may point to them. */
export function selectTableRules(names: readonly string[]): Statement<TableRules> {
  const statement = sql<TableRules>`
    SELECT
      listed.name, listed.sql AS definition,
      lower(listed.name) IN (SELECT lower(tbl_name) FROM sqlite_schema WHERE type = 'trigger') AS hasTrigger,
      (
        SELECT json_group_array(json_array(name, type, dflt_value IS NOT NULL OR pk, hidden, "notnull"))
        FROM pragma_table_xinfo(listed.name)
      ) AS columns,
      (
        SELECT json_group_array(json_array(link.id, link."table", link."from", coalesce(
          link."to",
          (SELECT name FROM pragma_table_info(link."table") WHERE pk = link.seq + 1)
        )))
        FROM pragma_foreign_key_list(listed.name) AS link
      ) AS links,
      (
        SELECT json_group_array(json_array(
          list.partial,
          json((SELECT json_group_array(name) FROM pragma_index_info(list.name)))
        ))
        FROM pragma_index_list(listed.name) AS list
        WHERE list."unique"
      ) AS indexes
    FROM sqlite_schema AS listed
    WHERE type = 'table' AND (
      lower(name) IN (SELECT lower(value) FROM ${each(names)}) OR sql LIKE '%references%'
    )`;
  return Object.assign(statement, { decode: (row: unknown) => rulesOf(row as RulesRow) });
}

function rulesOf(row: RulesRow): TableRules {
  const columns: [
    name: string,
    type: string,
    hasDefault: number,
    isGenerated: number,
    isNotNull: number,
  ][] = JSON.parse(row.columns);
  const links: [id: number, parent: string, column: string, parentColumn: string][] = JSON.parse(
    row.links,
  );
  const indexes: [isPartial: number, columns: (string | null)[]][] = JSON.parse(row.indexes);
  return {
    name: row.name,
    columns: columns.map(([name, type, hasDefault, , isNotNull]) => ({
      name,
      type,
      hasDefault: hasDefault > 0,
      isNotNull: isNotNull > 0,
    })),
    checks: checksOf(
      row.definition,
      columns.map(([name]) => name),
    ),
    foreignKeys: [...Map.groupBy(links, ([id]) => id).values()].map((parts) => ({
      parent: parts[0]?.[1] ?? "",
      columns: parts.map(([, , column]) => column),
      parentColumns: parts.map(([, , , column]) => column),
    })),
    uniqueIndexes: indexes.map(([isPartial, names]) => ({
      columns: names.filter((name) => name !== null),
      isPlain: !isPartial && !names.includes(null),
    })),
    hasTrigger: row.hasTrigger > 0,
    isOpaque:
      row.hasTrigger > 0 ||
      columns.some(([, , , isGenerated]) => isGenerated) ||
      /\bcollate\b/i.test(row.definition),
  };
}

type Positions = Statement<{ position: number }>;

/** Writes of one kind that set the same columns of one target. */
export type AlikeWrites = readonly [WriteAction, ...WriteAction[]];

/**
 * The positions of the writes that would break a CHECK, each taken alone against its stored row. A
 * write is passed over if it would make a row and leave a column of the CHECK to a default.
 */
export function selectBreakingCheck(
  check: Check,
  rules: TableRules,
  writes: AlikeWrites,
): Positions {
  const [{ kind, table, values }] = writes;
  const given = [
    ...table.key,
    ...Object.keys(values).flatMap((name) => table.columns.get(name) ?? []),
  ];
  const positionOf = (name: string): number => given.findIndex((own) => isSameName(own.name, name));
  const cells = check.columns.map((name) => {
    const position = positionOf(name);
    const column = given[position];
    if (!column) return sql`${stored(name)} AS ${sql.identifier(name)}`;
    const cell = cellAt("given", position);
    const value =
      kind === "add" && !column.isKey ? sql`coalesce(${stored(name)}, 0) + (${cell})` : cell;
    return sql`CAST(${value} AS ${affinityOf(column)}) AS ${sql.identifier(name)}`;
  });
  const hasDefault = (name: string): boolean =>
    rules.columns.some((column) => column.name === name && column.hasDefault) ||
    table.columns.values().some((own) => isSameName(own.name, name) && own.definition.hasDefault);
  const needsRow = check.columns.some((name) => positionOf(name) < 0 && hasDefault(name));
  return sql`
    SELECT sluice_position AS position
    FROM (
      SELECT given.key AS sluice_position, ${sql.join(cells, sql`, `)}
      FROM ${each(writes.map(({ key, values }) => key.concat(Object.values(values))))} AS given
      ${sql.raw(needsRow ? "CROSS" : "LEFT")} JOIN ${sql.identifier(table.name)} AS stored ON ${hasKey(table, "given")}
    ) AS ${sql.identifier(table.name)}
    WHERE NOT (
      ${sql.raw(check.expression)}
    )`;
}

function affinityOf({ affinity, isReal }: TargetColumn): SQL {
  return sql.raw(affinity === "text" ? "TEXT" : isReal ? "REAL" : "NUMERIC");
}

/** The positions of the references for which the parent table has no row. */
export function selectOrphans(
  { parent, parentColumns }: ForeignKey,
  references: readonly (readonly Cell[])[],
): Positions {
  return sql`
    SELECT wanted.key AS position
    FROM ${each(references)} AS wanted
    WHERE NOT EXISTS (SELECT 1 FROM ${sql.identifier(parent)} AS stored WHERE ${hasCells(parentColumns)})`;
}

/** The positions of the values that a stored row holds in these columns, other than a row with one of `keys`. */
export function selectTaken(
  table: TargetTable,
  columns: readonly string[],
  values: readonly (readonly Cell[])[],
  keys: readonly (readonly Cell[])[],
): Positions {
  const storedKey = sql.join(
    table.key.map(({ name }) => stored(name)),
    sql`, `,
  );
  const listedKey = sql.join(
    table.key.map(({ affinity }, at) => cellAt("listed", at, affinity === "blob")),
    sql`, `,
  );
  return sql`
    SELECT wanted.key AS position
    FROM ${each(values)} AS wanted
    CROSS JOIN ${sql.identifier(table.name)} AS stored ON ${hasCells(columns)}
    WHERE (${storedKey}) NOT IN (SELECT ${listedKey} FROM ${each(keys)} AS listed)`;
}

function hasCells(columns: readonly string[]): SQL {
  const matches = columns.map((name, at) => sql`${stored(name)} = ${cellAt("wanted", at)}`);
  return sql.join(matches, sql` AND `);
}
