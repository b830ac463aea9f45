import { ItemError } from "../formats/outcomes.ts";
import type { Cell } from "../formats/row-id.ts";
import type { EncodedVersion } from "../formats/version.ts";
import { checkKeySize, type LookupCell, type ReplaceAction, type WriteAction } from "./actions.ts";
import { Lookup, toLookupCell } from "./lookup.ts";
import { scopeProperties, type TargetColumn, type TargetTable } from "./target-table.ts";
import { type Fields, keyCell, toCell } from "./to-cell.ts";

/** A `replace` reads and writes its scope in one transaction. A larger scope needs a snapshot. */
export const MAX_SCOPE_ROWS = 10_000;

/** A handler's fields in the form that D1 stores. Only the key columns in `named` must have a value. */
export function writeOf(
  kind: WriteAction["kind"],
  table: TargetTable,
  keyFields: Fields,
  fields: Fields,
  { version, versionTimeMs }: EncodedVersion,
  named: readonly TargetColumn[] = table.key,
): WriteAction {
  const asked: LookupCell[] = [];
  const values: Record<string, Cell> = {};
  for (const column of table.columns.values()) {
    const value = fields[column.property];
    if (value === undefined) continue;
    if (value === null) checkNullable(column);
    values[column.name] =
      value instanceof Lookup ? askFor(asked, table, column, value) : toCell(column, value);
  }
  const key = table.key.map((column) => {
    if (column === table.tenant) return null;
    const value = keyFields[column.property];
    if (value instanceof Lookup) return askFor(asked, table, column, value);
    return named.includes(column) ? keyCell(table.name, column, value) : null;
  });
  checkKeySize(key, table.name);
  const lookups = asked.length > 0 ? asked : undefined;
  return { kind, table, key, values, version, versionTimeMs, lookups };
}

/**
 * Notes a lookup, whose cell is null until it is read. It stands outside `writeOf` since wrangler's
 * `keep_names` makes a named closure slow to create, and that runs for every row.
 */
function askFor(
  asked: LookupCell[],
  table: TargetTable,
  column: TargetColumn,
  value: Lookup<unknown>,
): null {
  asked.push(toLookupCell(table, column, value));
  return null;
}

export function checkNullable({ definition, isKey, label }: TargetColumn): void {
  if (definition.notNull || isKey)
    throw new ItemError("constraint", `NOT NULL constraint failed: ${label}`);
}

/** The cells of a scope, as a write that sets nothing else. */
export function scopeOf(table: TargetTable, given: Fields, version: EncodedVersion): WriteAction {
  const columns = table.scope?.key ?? [];
  const properties = scopeProperties(table);
  const isExact =
    Object.keys(given).filter((name) => name !== table.tenant?.property).length ===
      properties.length && properties.every((property) => (given[property] ?? null) !== null);
  if (!table.scope || !isExact) {
    const message = table.scope
      ? `A scope of ${table.name} needs a value for exactly these: [${properties.join(", ")}].`
      : `replace() needs to know the scope. Give the target of ${table.name} the option \`scope\`.`;
    throw new ItemError("invalid_action", message);
  }
  const scope = writeOf("upsert", table, given, given, version, columns);
  checkKeySize([...scope.key, ...Object.values(scope.values)], `a scope of ${table.name}`);
  return scope;
}

export function replaceOf(
  table: TargetTable,
  scopeFields: Fields,
  list: readonly Fields[],
  version: EncodedVersion,
): ReplaceAction {
  const scope = scopeOf(table, scopeFields, version);
  // A list that the sender left out must not pass for an empty one, which would empty the scope.
  if (!Array.isArray(list)) {
    throw new ItemError("invalid_action", `replace() needs a list of rows for ${table.name}.`);
  }
  if (list.length > MAX_SCOPE_ROWS) throw scopeTooLarge(table);
  const rows = list.map((own: Fields) => {
    const stray = table.scope?.key.find(
      (column) => column !== table.tenant && disagree(column, own, scopeFields),
    );
    if (stray) {
      const message = `A row of a replace() has another ${stray.property} than its scope.`;
      throw new ItemError("invalid_action", message);
    }
    const row = { ...own, ...scopeFields };
    return writeOf("upsert", table, row, row, version);
  });
  return { ...scope, kind: "replace", rows };
}

function disagree(column: TargetColumn, row: Fields, scope: Fields): boolean {
  const [own, wanted] = [row[column.property], scope[column.property]];
  return own !== undefined && own !== wanted && toCell(column, own) !== toCell(column, wanted);
}

export function scopeTooLarge({ name }: TargetTable): ItemError {
  const limit = MAX_SCOPE_ROWS.toLocaleString("en-US");
  const message = `An item may replace scopes of up to ${limit} rows of ${name}, before and after.`;
  return new ItemError("too_large", `${message} For more, make the source a snapshot.`);
}
