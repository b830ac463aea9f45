import { getTableName } from "drizzle-orm";
import type { SQLiteTable } from "drizzle-orm/sqlite-core";
import { ItemError } from "../formats/outcomes.ts";
import { checkKeySize, type LookupCell } from "./actions.ts";
import {
  describeColumns,
  findColumn,
  findUniqueKey,
  keyColumns,
  type TargetColumn,
  type TargetTable,
  tenantColumnIn,
} from "./target-table.ts";
import { type Fields, keyCell } from "./to-cell.ts";

type RowOf<Table extends SQLiteTable> = Table["$inferSelect"];

interface Query {
  table: SQLiteTable;
  key: Fields;
  column: string;
  ifMissing: "wait" | "null";
}

const QUERY = Symbol("query");
declare const VALUE: unique symbol;

/** A column's value that Sluice reads from another table. Make one with `lookup`. */
export class Lookup<Value> {
  declare readonly [VALUE]: Value;
  readonly [QUERY]: Query;

  constructor(query: Query) {
    this[QUERY] = query;
  }

  /** Anywhere else it would be stored or sent as "{}" or "[object Object]". */
  toJSON(): never {
    const message = "A lookup can only be the whole value of a column, in a write to a target.";
    throw new ItemError("invalid_action", message);
  }

  [Symbol.toPrimitive](): never {
    return this.toJSON();
  }
}

/**
 * Takes a column's value from the row of `table` that has this unique key. Until there is such a
 * row the item waits, unless `ifMissing` is `"null"`.
 *
 * @example
 * lineRows.upsert({ orderId, lineId, productId: lookup(products, { sku }, "id") });
 */
export function lookup<
  Table extends SQLiteTable,
  const Column extends keyof RowOf<Table> & string,
  const IfMissing extends "wait" | "null" = "wait",
>(
  table: Table,
  key: { [Name in keyof RowOf<Table>]?: NonNullable<RowOf<Table>[Name]> },
  column: Column,
  options: { ifMissing?: IfMissing } = {},
): Lookup<RowOf<Table>[Column] | (NoInfer<IfMissing> extends "null" ? null : never)> {
  const { ifMissing = "wait" } = options;
  if (ifMissing === "wait" || ifMissing === "null") {
    return new Lookup({ table, key, column, ifMissing });
  }
  throw new ItemError("invalid_action", 'The ifMissing of a lookup must be "wait" or "null".');
}

type Shape = Pick<LookupCell, "from" | "take" | "tenant">;

/** By table, and then by casing and columns. Describing a table for each item would be slow. */
const shapes = new WeakMap<SQLiteTable, Map<string, Shape>>();

/** A lookup as the value of one column of a target, whose `casing` it shares. */
export function toLookupCell(
  reader: TargetTable,
  column: TargetColumn,
  { [QUERY]: query }: Lookup<unknown>,
): LookupCell {
  const known = shapes.get(query.table) ?? new Map<string, Shape>();
  const name = `${reader.casing} ${reader.tenant?.property} ${query.column} ${Object.keys(query.key)}`;
  const shape = known.get(name) ?? shapeOf(query, reader);
  shapes.set(query.table, known.set(name, shape));
  // Only a source without tenants has a use for the tenant that it gives.
  const key = shape.from.key.map((part) => {
    const value = query.key[part.property];
    return part === shape.tenant && value === undefined
      ? null
      : keyCell(shape.from.name, part, value);
  });
  checkKeySize(key, shape.from.name);
  return { ...shape, column, key, ifMissing: query.ifMissing };
}

function shapeOf({ table, key, column }: Query, reader: TargetTable): Shape {
  const name = getTableName(table);
  const all = describeColumns(table, reader.casing, Object.keys(key));
  const given = Object.keys(key).map((property) => findColumn(name, all, property));
  const tenant = tenantColumnIn(table, all, reader.tenant);
  const by = tenant && !given.includes(tenant) ? [tenant, ...given] : given;
  return {
    from: keyColumns(name, findUniqueKey(table, all, by)),
    take: findColumn(name, all, column),
    tenant,
  };
}
