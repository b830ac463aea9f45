import { sql } from "drizzle-orm";
import type { Cell } from "../../formats/row-id.ts";
import { type Database, each, type Statement } from "../../platform/database.ts";
import { checksOf, type ForeignKey, type TableRules } from "../rules/constraints.ts";
import { cellAt, stored } from "./read-rows.ts";

interface RulesRow {
  name: string;
  definition: string;
  /** JSON: a list of names. */
  columns: string;
  /** JSON: for each column of each foreign key, its key's id, parent, own name and parent's. */
  links: string;
}

/** The rules of these tables, and of all that have a foreign key, which may point to them. */
export async function readTableRules(
  db: Database,
  names: readonly string[],
): Promise<TableRules[]> {
  const rows = await db.all(sql<RulesRow>`
    SELECT
      listed.name, listed.sql AS definition,
      (SELECT json_group_array(name) FROM pragma_table_xinfo(listed.name)) AS columns,
      (
        SELECT json_group_array(json_array(link.id, link."table", link."from", coalesce(
          link."to",
          (SELECT name FROM pragma_table_info(link."table") WHERE pk = link.seq + 1)
        )))
        FROM pragma_foreign_key_list(listed.name) AS link
      ) AS links
    FROM sqlite_schema AS listed
    WHERE type = 'table' AND (
      lower(name) IN (SELECT lower(value) FROM ${each(names)}) OR sql LIKE '%references%'
    )`);
  return rows.map(({ name, definition, columns, links }) => ({
    name,
    checks: checksOf(definition, JSON.parse(columns)),
    foreignKeys: foreignKeysOf(JSON.parse(links)),
  }));
}

function foreignKeysOf(links: [number, string, string, string][]): ForeignKey[] {
  return [...Map.groupBy(links, ([id]) => id).values()].map((parts) => ({
    parent: parts[0]?.[1] ?? "",
    columns: parts.map(([, , column]) => column),
    parentColumns: parts.map(([, , , column]) => column),
  }));
}

/** The positions of the references for which the parent table has no row. */
export function selectOrphans(
  { parent, parentColumns }: ForeignKey,
  references: readonly (readonly Cell[])[],
): Statement<{ position: number }> {
  const matches = parentColumns.map((name, at) => sql`${stored(name)} = ${cellAt("wanted", at)}`);
  return sql`
    SELECT wanted.key AS position
    FROM ${each(references)} AS wanted
    WHERE NOT EXISTS (
      SELECT 1 FROM ${sql.identifier(parent)} AS stored WHERE ${sql.join(matches, sql` AND `)}
    )`;
}
