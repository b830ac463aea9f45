import { ItemError } from "../formats/outcomes.ts";
import type { Cell } from "../formats/row-id.ts";
import { listWithTenant } from "../formats/tenant.ts";
import { type Action, type LookupCell, mapTableActions, type TableAction } from "./actions.ts";
import type { KeyColumns, TargetColumn } from "./target-table.ts";

/** Only one spelling of each number, or two tenants would share rows. */
const INTEGER = /^(0|[1-9]\d{0,14})$/;

/** Confines an item's actions to its tenant: their rows, scopes, lookups and business keys. */
export function forTenant(actions: readonly Action[], tenant: string): Action[] {
  return mapTableActions(actions, (action) => fillTenant(action, tenant)).map((action) =>
    withBusinessKeys(action, tenant),
  );
}

export function fillTenant<Some extends TableAction>(action: Some, tenant: string): Some {
  const { table } = action;
  if (!table.tenant && (table.holdsTenants || table.erase)) {
    const cause = table.erase ? "An erasure must know whose" : "Another target says whose";
    const message = `${cause} each row of ${table.name} is. Give this target \`tenant\` too.`;
    throw new ItemError("invalid_action", message);
  }
  const fill = (lookup: LookupCell): LookupCell => ({
    ...lookup,
    key: filled(lookup.from, lookup.key, lookup.tenant, tenant),
  });
  const key = filled(table, action.key, table.tenant, tenant);
  return { ...action, key, lookups: action.lookups?.map(fill) };
}

/** Rejects an action that needs a tenant, for an item that has none. */
export function checkNeedsNoTenant({ table, lookups }: TableAction): void {
  const column = table.tenant ?? lookups?.find(lacksTenant)?.tenant;
  if (!column) return;
  const remedy = "Give the source an `auth` with tenants, such as apiKeys().";
  throw new ItemError("invalid_action", `${column.label} needs a tenant. ${remedy}`);
}

function lacksTenant({ from, key, tenant }: LookupCell): boolean {
  return tenant !== undefined && key[from.key.indexOf(tenant)] === null;
}

function withBusinessKeys(action: Action, tenant: string): Action {
  if (action.kind !== "once") return action;
  const actions = action.actions.map((inner) => withBusinessKeys(inner, tenant));
  return { ...action, key: listWithTenant(action.key, tenant), actions };
}

function filled(
  { key: columns }: KeyColumns,
  cells: readonly Cell[],
  column: TargetColumn | undefined,
  tenant: string,
): readonly Cell[] {
  if (!column) return cells;
  if (column.isInteger && !INTEGER.test(tenant)) {
    throw new ItemError(
      "invalid_action",
      `${column.label} holds integers, and the tenant is none.`,
    );
  }
  return cells.with(columns.indexOf(column), column.isInteger ? Number(tenant) : tenant);
}
